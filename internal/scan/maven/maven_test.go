package maven

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	. "github.com/caulk-project/caulk/internal/scan/maven/maventest" //nolint:revive // POMs read better without the prefix
)

func scoped(artifact, scope string) string { return On(artifact, Tag("scope", scope)) }

func profile(activation, content string) string {
	return Tag("profile", Tag("id", activation[1:4]), Tag("activation", activation), content)
}

func published() map[string][]string {
	return map[string][]string{
		"lib 1": nil, "lib 2": nil, "lib 3": nil, "extra 1": nil,
		"uses1 1":  {Needs(On("lib 1"))},
		"uses2 1":  {Needs(On("lib 2"))},
		"far 1":    {Needs(On("uses2 1"))},
		"ranged 1": {Needs(On("lib [2,3)"))},
		"fussy 1":  {Needs(scoped("lib 1", "test"), scoped("uses1 1", "provided"), On("uses2 1", Tag("optional", "true")), scoped("extra 1", "runtime"))},
		"bossy 1":  {Manages(On("lib 3")), Needs(On("uses1 1"))},
		"old 1":    {Tag("distributionManagement", Tag("relocation", Tag("artifactId", "uses1")))},
		"bom 1":    {Property("v", "2"), Manages(On("lib ${v}"))},
		"bom3 1":   {Manages(On("lib 3"), On("extra ${project.version}"))},
		"base 1":   {Property("v", "1"), Manages(On("lib ${v}")), Needs(On("extra 1"))},
		"loop 1":   {Needs(On("pool 1"))},
		"pool 1":   {Needs(On("loop 1"))},
	}
}

// mediation holds POMs, and what Maven makes of them. A star marks what only tests use.
func mediation() map[string][]string {
	byDefault := profile(Tag("activeByDefault", "true"), Needs(On("lib 1")))
	return map[string][]string{
		"nearest":     {"far 1, lib 1, uses1 1, uses2 1", Needs(On("far 1"), On("uses1 1"))},
		"first":       {"lib 2, uses1 1, uses2 1", Needs(On("uses2 1"), On("uses1 1"))},
		"managed":     {"lib 3, uses1 1", Manages(On("lib 3")), Needs(On("uses1 1"))},
		"declared":    {"lib 1", Manages(On("lib 3")), Needs(On("lib 1"))},
		"foreign":     {"bossy 1, lib 1, uses1 1", Needs(On("bossy 1"))},
		"scopes":      {"extra 1, fussy 1", Needs(On("fussy 1"))},
		"tests":       {"lib 1*, uses1 1*", Needs(scoped("uses1 1", "test"))},
		"widest":      {"far 1, lib 1, uses1 1*, uses2 1", Needs(scoped("uses1 1", "test"), On("far 1"))},
		"ownscope":    {"lib 3*, uses1 1", Needs(scoped("lib 3", "test"), On("uses1 1"))},
		"excluded":    {"far 1, uses2 1", Needs(On("far 1", Without("lib")))},
		"wildcard":    {"far 1", Manages(On("far 1", Without("*"))), Needs(On("far"))},
		"range":       {"lib 2", Needs(On("lib [1,3)"))},
		"hardrange":   {"lib 2, ranged 1, uses1 1", Needs(On("uses1 1"), On("ranged 1"))},
		"relocated":   {"lib 1, uses1 1", Needs(On("old 1"))},
		"imports":     {"extra 1, lib 2", Property("v", "1"), Manages(Import("bom 1"), Import("bom3 1")), Needs(On("lib"), On("extra"))},
		"inherited":   {"extra 1, lib 3", Parent("base 1"), Property("v", "3"), Needs(On("lib"))},
		"parentfirst": {"extra 1, lib 1", Parent("base 1"), Manages(Import("bom 1")), Needs(On("lib"))},
		"bydefault":   {"lib 1", Tag("profiles", byDefault, profile(Tag("property", Tag("name", "unset")), Needs(On("extra 1"))))},
		"activated":   {"lib 2", Tag("profiles", byDefault, profile(Tag("jdk", "[1.8,)"), Needs(On("lib 2"))))},
		"sibling":     {"lib 3, uses1 1", Needs(On("declared2 1"), On("uses1 1"))},
		"declared2":   {"lib 3", Needs(On("lib ${given}"))},
		"circle":      {"loop 1, pool 1", Needs(On("loop 1"))},
	}
}

func buildOf(cases map[string][]string) map[string]string {
	files, modules := map[string]string{".mvn/maven.config": "-Dgiven=3\n"}, ""
	for name, c := range cases {
		files[name+"/pom.xml"], modules = POM(name+" 1", c[1:]...), modules+Tag("module", name)
	}
	files["pom.xml"] = POM("top 1", Tag("modules", modules))
	return files
}

func listing(m Module) string {
	var listed []string
	for _, n := range m.Nodes {
		if !n.InBuild {
			listed = append(listed, strings.TrimPrefix(n.String(), Group+":")+map[bool]string{false: "*"}[n.Shipped])
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(listed))), ", ")
}

func TestVersionsAreMediatedAsByMaven(t *testing.T) {
	Serve(t, published())
	cases := mediation()
	build, err := Reader{Presets: &preset.Source{}}.Open().Resolve(t.Context(), Tree(t, buildOf(cases)), "pom.xml")
	if err != nil || len(build.Problems) > 0 || len(build.Modules) != len(cases)+1 {
		t.Fatal(err, build.Problems, len(build.Modules))
	}
	for _, m := range build.Modules[1:] {
		if got, want := listing(m), cases[strings.TrimPrefix(m.Name, Group+":")][0]; got != want {
			t.Errorf("%s has %s, want %s", m.Name, got, want)
		}
	}
}

func read(t *testing.T, r Reader, files map[string]string) (dependencies []string, problems string) {
	t.Helper()
	projects, found, err := r.Read(t.Context(), Tree(t, files), ".")
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range projects {
		for _, d := range p.Dependencies {
			dependencies = append(dependencies, strings.ReplaceAll(fmt.Sprintf("%s: %s %s at %s:%d %v", p.File, d.Name, d.Version, d.File, d.Line, d.Via), Group+":", ""))
		}
	}
	for _, p := range found {
		problems += p.File + " " + p.String() + "\n"
	}
	return dependencies, problems
}

func TestADependencyPointsToWhereItsVersionIsDefined(t *testing.T) {
	Serve(t, published())
	got, problems := read(t, Reader{Presets: &preset.Source{}}, map[string]string{
		"pom.xml":             "\xef\xbb\xbf" + strings.ReplaceAll(POM("top ${revision}", Tag("modules", Tag("module", "app")), Tag("properties", Tag("revision", "1"), Tag("u", "1"))), "\n", "\r\n"),
		"app/pom.xml":         `<?xml version="1.0" encoding="ISO-8859-1"?>` + POM("app", Parent("top ${revision}"), Tag("name", "caf\xe9&nbsp;"), Manages(Import("bom3 1")), Needs(On("uses1 ${u}"))),
		"app/src/it/pom.xml":  POM("sample 1", Needs(On("lib 1"))),
		"tools/other/pom.xml": POM("other 1", Parent("base 1"), Needs(On("lib"))),
	})
	want := []string{
		"pom.xml: uses1 1 at pom.xml:3 [app uses1]", "pom.xml: lib 3 at app/pom.xml:4 [app uses1 lib]",
		"tools/other/pom.xml: lib 1 at tools/other/pom.xml:2 [other lib]", "tools/other/pom.xml: extra 1 at tools/other/pom.xml:2 [other extra]",
	}
	if diff := cmp.Diff(want, got); diff != "" || problems != "" {
		t.Error(diff, problems)
	}
}

func TestWhatCannotBeReadIsAProblem(t *testing.T) {
	artifacts := published()
	artifacts["broken 1"], artifacts["ring 1"] = []string{Needs(On("gone 1"))}, []string{Manages(Import("ring 1"))}
	Serve(t, artifacts)
	for pom, want := range map[string]string{
		POM("a 1", "", "<name></nome>"):                              "line 3: it is not valid XML",
		POM("a 1", strings.Repeat("<a>", 1e5)):                       "nest more than",
		POM("a 1", "", Needs(On("broken 1"))):                        "line 3: the POM of test.example:gone 1",
		POM("a 1", Parent("gone 1"), Needs(On("lib"))):               "line 2: the POM of test.example:gone 1",
		POM("a 1", Needs(On("lib"))):                                 "version is missing",
		POM("a 1", Needs(On("lib ../../x"))):                         "version is missing",
		POM("a 1", Property("v", "${v}${v}"), Needs(On("lib ${v}"))): "not defined",
		POM("a 1", Needs(On("lib [7,)"))):                            "no published version",
		POM("a 1", Manages(Import("ring 1"))):                        "circle",
		POM("a 1", Parent("a 1")):                                    "circle",
		POM("a 1", Tag("modules", Tag("module", "../../x"))):         "has no POM here",
	} {
		if _, problems := read(t, Reader{Presets: &preset.Source{}}, map[string]string{"pom.xml": pom}); !strings.Contains(problems, want) || strings.Count(problems, "\n") != 1 {
			t.Errorf("%.300s gives %q, want %q", pom, problems, want)
		}
	}
}

func TestOnlyCachedPOMsAreKnownWithoutTheRepository(t *testing.T) {
	server, cache := Serve(t, published()), t.TempDir()
	files := map[string]string{"pom.xml": POM("a 1", Needs(On("far 1"), On("extra 1")))}
	online, _ := read(t, Reader{&preset.Source{}, cache}, files)
	server.Close()
	if got, problems := read(t, Reader{&preset.Source{}, cache}, files); len(got) != 4 || !slices.Equal(got, online) || problems != "" {
		t.Errorf("with a full cache: %q, %q", got, problems)
	}
	if _, problems := read(t, Reader{&preset.Source{}, t.TempDir()}, files); !strings.Contains(problems, "check the network") {
		t.Errorf("with a repository that is down: %q", problems)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range mediation() {
		f.Add(POM("a 1", c[1:]...))
	}
	Serve(f, nil)
	presets := &preset.Source{}
	f.Fuzz(func(t *testing.T, pom string) {
		projects, problems, err := Reader{Presets: presets}.Read(t.Context(), Tree(t, map[string]string{"pom.xml": pom}), ".")
		if err != nil || len(projects)+len(problems) == 0 || slices.ContainsFunc(problems, func(p manifest.Problem) bool { return p.File != "pom.xml" }) {
			t.Fatal(projects, problems, err)
		}
	})
}
