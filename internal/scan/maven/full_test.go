//go:build full

package maven

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/caulk-project/caulk/internal/egress/preset"
	. "github.com/caulk-project/caulk/internal/scan/maven/maventest" //nolint:revive // POMs read better without the prefix
)

func realArtifact(coordinates string, more ...string) string {
	parts := strings.Split(coordinates, ":")
	if len(parts) > 2 {
		more = append(more, Tag("version", parts[2]))
	}
	return Tag("groupId", parts[0]) + Tag("artifactId", parts[1]) + strings.Join(more, "")
}

func TestMavenAgrees(t *testing.T) {
	if _, err := exec.LookPath("mvn"); err != nil {
		t.Skip("needs mvn")
	}
	repository := Tag("repositories", Tag("repository", Tag("id", "test"), Tag("url", Serve(t, published()).URL)))
	UseSettings(t, Tag("profiles", Tag("profile", Tag("id", "test"), repository)), Tag("activeProfiles", Tag("activeProfile", "test")))
	on := func(coordinates string, more ...string) string {
		return Tag("dependency", realArtifact(coordinates, more...))
	}
	const boot = "org.springframework.boot:spring-boot-starter-"
	cases := mediation()
	cases["boot"] = []string{"", Tag("parent", realArtifact(boot+"parent:3.2.0")), Needs(on(boot+"web"), on(boot+"data-jpa"), on(boot+"test", Tag("scope", "test")))}
	cases["hadoop"] = []string{"", Needs(on("org.apache.hadoop:hadoop-client:3.3.6"), on("org.apache.poi:poi-ooxml:5.2.3"))}
	files, dir := buildOf(cases), t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	build, err := Reader{Presets: &preset.Source{}}.Open().Resolve(t.Context(), Tree(t, files), "pom.xml")
	if err != nil || len(build.Problems) > 0 {
		t.Fatal(err, build.Problems)
	}
	mvn := exec.Command("mvn", "-B", "-q", "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:tree", "-DoutputFile=tree")
	mvn.Dir, mvn.Env = dir, append(os.Environ(), "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -Duser.home="+os.Getenv("HOME"))
	if out, err := mvn.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, m := range build.Modules[1:] {
		tree, err := os.ReadFile(filepath.Join(dir, filepath.Dir(m.POMs[0].File), "tree"))
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for word := range strings.FieldsSeq(string(tree)) {
			if parts := strings.Split(word, ":"); len(parts) >= 5 && cases[parts[1]] == nil {
				want = append(want, strings.TrimPrefix(parts[0]+":"+parts[1], Group+":")+" "+parts[len(parts)-2]+map[string]string{"test": "*"}[parts[len(parts)-1]])
			}
		}
		if diff := cmp.Diff(slices.Compact(slices.Sorted(slices.Values(want))), strings.Split(listing(m), ", ")); diff != "" {
			t.Errorf("%s (-Maven +caulk):\n%s", m.Name, diff)
		}
	}
}
