package maven

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/maven"
	. "github.com/caulk-project/caulk/internal/scan/maven/maventest" //nolint:revive // POMs read better without the prefix
)

func serve(t testing.TB) {
	t.Helper()
	artifacts := map[string][]string{"twin 1.0": nil, "twin 1.2": nil, "lone 1.0": nil, "lib 2.0": nil, "stuck 1.0": {Needs(On("lib 1.0"))}, "stuck 2.0": {Needs(On("lib 1.2"))}}
	for minor := range 6 {
		v := fmt.Sprint("1.", minor)
		artifacts["lib "+v], artifacts["bom "+v], artifacts["user "+v] = nil, []string{Manages(On("lib " + v))}, []string{Needs(On("lib " + v))}
		artifacts["base 1.0."+v[2:]] = []string{Manages(On("lib " + v))}
		artifacts["boot "+v] = []string{Property("lib.version", v), Manages(On("lib ${lib.version}"))}
	}
	artifacts["nested 1.0"] = []string{Property("bom.version", "1.0"), Manages(Import("bom ${bom.version}"))}
	artifacts["jumpy 1.0"], artifacts["jumpy 1.1"], artifacts["jumpy 1.2-RC1"], artifacts["jumpy 1.3"] = artifacts["user 1.0"], artifacts["user 1.3"], artifacts["user 1.4"], artifacts["user 1.4"]
	artifacts["rigid 1.0"] = artifacts["user 1.0"]
	Serve(t, artifacts)
}

// raise takes lib from 1.0 to 1.2. Its version 1.3 has a flaw of its own.
func raise(t *testing.T, files map[string]string) (changed map[string]string, notes string, _ error) {
	t.Helper()
	r := &raiser{
		project: manifest.Project{File: "pom.xml"}, files: Tree(t, files), repository: maven.Reader{Presets: &preset.Source{}}.Open(),
		notef: func(format string, args ...any) { notes += fmt.Sprintf(format, args...) },
		findingsAt: func(_, version string) ([]finding.Finding, error) {
			return map[string][]finding.Finding{"1.3": {{ID: "NEW"}}}[version], nil
		},
	}
	err := r.raise(t.Context(), []fixer.Bump{{Package: Group + ":lib", From: "1.0", To: "1.2"}})
	changed = map[string]string{}
	for name := range files {
		data, _ := r.files.File(name).Bytes()
		changed[name] = string(data)
	}
	return changed, notes, err
}

const pinned = `  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>test.example</groupId>
        <artifactId>lib</artifactId>
        <version>1.2</version>
      </dependency>
    </dependencies>
  </dependencyManagement>
`

func TestAVersionIsChangedWhereItIsDefined(t *testing.T) {
	serve(t)
	lib, lone := Needs(On("lib")), Needs(On("lib ${v}"), On("lone ${v}"))
	for name, test := range map[string]struct {
		parts          []string
		old, new, note string
	}{
		"dependency":        {[]string{Needs(On("lib \n 1.0 <!-- why -->"))}, "1.0", "1.2", ""},
		"hard requirement":  {[]string{Needs(On("lib [1.0]"))}, "[1.0]", "[1.2]", ""},
		"property":          {[]string{Tag("properties", Tag("v", "${w}"), Tag("w", "1.0")), Needs(On("lib ${v}"), On("twin ${v}"))}, "<w>1.0", "<w>1.2", ""},
		"part of it":        {[]string{Property("v", "0"), Needs(On("lib 1.${v}"))}, "<v>0", "<v>2", ""},
		"sibling lacks it":  {[]string{Property("v", "1.0"), lone}, "${v}", "1.2", "no longer follows"},
		"own version":       {[]string{Needs(On("lib ${project.version}.0"))}, "${project.version}.0", "1.2", ""},
		"management":        {[]string{Manages(On("lib 1.0")), Needs(On("user 1.5"))}, "1.0", "1.2", ""},
		"BOM":               {[]string{Manages(Import("bom 1.0")), lib}, "1.0", "1.2", "bom goes to 1.2"},
		"parent":            {[]string{Parent("base 1.0.0"), lib}, "1.0.0", "1.0.2", "base goes to 1.0.2"},
		"parent's property": {[]string{Parent("boot 1.0"), "<properties/>", lib}, "<properties/>", "<properties>\n    <lib.version>1.2</lib.version>\n  </properties>", "overrides"},
		"among properties":  {[]string{Parent("boot 1.0"), "<properties>\n\t<a/>\n\n</properties>", lib}, "<a/>\n", "<a/>\n\t<lib.version>1.2</lib.version>\n", "overrides"},
		"overridden":        {[]string{Property("lib.version", "1.0"), Parent("boot 1.5"), lib}, "1.0", "1.2", ""},
		"parent's BOM":      {[]string{Parent("nested 1.0"), lib}, "  <dependencies>", "  <properties>\n    <bom.version>1.2</bom.version>\n  </properties>\n  <dependencies>", "overrides"},
		"transitive":        {[]string{Needs(On("user 1.0"))}, "1.0", "1.2", "user goes to 1.2"},
		"past a new flaw":   {[]string{Needs(On("jumpy 1.0"))}, "1.0", "1.3", "jumpy goes to 1.3"},
		"no near version":   {[]string{"<!-- ours -->", Needs(On("stuck 1.0"))}, "  <!-- ours", pinned + "  <!-- ours", "dependencyManagement"},
	} {
		t.Run(name, func(t *testing.T) {
			pom := POM("app 1", test.parts...)
			got, notes, err := raise(t, map[string]string{"pom.xml": pom})
			if diff := cmp.Diff(strings.Replace(pom, test.old, test.new, 1), got["pom.xml"]); diff != "" || err != nil || !strings.Contains(notes, test.note) || test.note == "" && notes != "" {
				t.Error(diff, notes, err)
			}
		})
	}
}

func TestAnotherModuleKeepsItsMajorVersion(t *testing.T) {
	serve(t)
	files := map[string]string{
		"pom.xml":   POM("top 1", Tag("modules", Tag("module", "a"), Tag("module", "b"))),
		"a/pom.xml": POM("a", Parent("top 1"), Needs(On("stuck 1.0"))),
		"b/pom.xml": POM("b", Parent("top 1"), Needs(On("user 1.5"))),
	}
	want := maps.Clone(files)
	want["a/pom.xml"] = strings.Replace(files["a/pom.xml"], "  <dependencies>", pinned+"  <dependencies>", 1)
	if got, _, err := raise(t, files); err != nil || !maps.Equal(got, want) {
		t.Error(err, cmp.Diff(want, got))
	}
	files["b/pom.xml"] = POM("b", Parent("top 1"), Needs(On("a 1")))
	want = maps.Clone(files)
	want["pom.xml"] = strings.Replace(files["pom.xml"], "</project>", pinned+"</project>", 1)
	if got, _, err := raise(t, files); err != nil || !maps.Equal(got, want) {
		t.Error(err, cmp.Diff(want, got))
	}
}

func TestWhatNoEditReachesIsRefused(t *testing.T) {
	serve(t)
	_, _, err := raise(t, map[string]string{"pom.xml": POM("app 1", Parent("rigid 1.0"))})
	if _, refused := errors.AsType[fixer.Refusal](err); !refused {
		t.Error(err)
	}
}

func TestAnEntryIsOnlyAddedWhateverTheLayout(t *testing.T) {
	serve(t)
	rapid.Check(t, func(r *rapid.T) {
		sections := []string{Needs(On("stuck 1.0")), "<!-- a\n<!- b -->", Tag("name", "x"), rapid.SampledFrom([]string{"", "<dependencyManagement />", Manages(), Manages(On("twin 1.0"))}).Draw(r, "management")}
		pom := ""
		for piece := range strings.SplitAfterSeq(POM("app 1", rapid.Permutation(sections).Draw(r, "order")...), ">") {
			pom += piece + rapid.SampledFrom([]string{"", "", "\n", "\n\t", "\n\n    "}).Draw(r, "space")
		}
		got, _, err := raise(t, map[string]string{"pom.xml": pom})
		rest := got["pom.xml"]
		for _, letter := range pom {
			var kept bool
			if _, rest, kept = strings.Cut(rest, string(letter)); !kept || err != nil {
				r.Fatalf("%v:\n%s", err, got["pom.xml"])
			}
		}
	})
}

func TestReleasesKeepTheirFlavour(t *testing.T) {
	versions := strings.Fields("20.0 31.1-android 31.1-jre 4.1.0.Final 9.4.51.v20230217 9.4.0.jre8 9.4.0.jre11 20040616")
	for current, want := range map[string]string{
		"30.0-jre": "31.1-jre", "30.0-android": "31.1-android", "9.2.0.jre8": "9.4.0.jre8", "3.0.RELEASE": "20.0 31.1-jre 4.1.0.Final 9.4.51.v20230217",
	} {
		if got := strings.Join(alike(versions, current), " "); got != want {
			t.Errorf("%s may become %s, want %s", current, got, want)
		}
	}
	early := strings.Fields("1.0-alpha-1 2.0.0.Beta2 5.0.0-M1 6.0.0.RC1 1.0-SNAPSHOT 2.9.0.pr3 2.0b4 6.0.0.CR1 23.0-rc1-jre")
	if got := slices.DeleteFunc(slices.Concat(early, versions), func(v string) bool { return !isPrerelease(v) }); !slices.Equal(got, early) {
		t.Errorf("the prereleases are %s", got)
	}
}

func TestAReleasesDateIsThatOfItsPOM(t *testing.T) {
	serve(t)
	for version, want := range map[string]string{"1.2": "2020-03-03", "9": "0001-01-01"} {
		at, err := Manager{Reader: maven.Reader{Presets: &preset.Source{}}}.Published(t.Context(), Group+":lib", version)
		if got := at.Format(time.DateOnly); got != want || err != nil {
			t.Errorf("%s: got %s, %v", version, got, err)
		}
	}
}
