// Package maventest writes POMs briefly, and serves them as a repository.
package maventest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/tree"
)

// Group is the group of every artifact.
const Group = "test.example"

func coordinates(artifact string) string {
	name, version, _ := strings.Cut(artifact, " ")
	if version != "" {
		version = Tag("version", version)
	}
	return Tag("groupId", Group) + Tag("artifactId", name) + version
}

// Tag returns an element.
func Tag(name string, content ...string) string {
	return "<" + name + ">" + strings.Join(content, "") + "</" + name + ">"
}

// POM returns the POM of "NAME VERSION", each part on a line of its own from the second on.
func POM(artifact string, parts ...string) string {
	head := "<project>" + Tag("modelVersion", "4.0.0") + coordinates(artifact) + Tag("packaging", "pom")
	return strings.Join(append([]string{head}, parts...), "\n  ") + "\n</project>\n"
}

// Parent names a parent.
func Parent(artifact string) string { return Tag("parent", coordinates(artifact)) }

// On is a dependency on "NAME" or "NAME VERSION".
func On(artifact string, more ...string) string {
	return Tag("dependency", coordinates(artifact), strings.Join(more, ""))
}

// Import is a managed dependency that imports a BOM.
func Import(artifact string) string { return On(artifact, Tag("type", "pom"), Tag("scope", "import")) }

// Without excludes an artifact from a dependency.
func Without(name string) string { return Tag("exclusions", Tag("exclusion", coordinates(name))) }

// Needs lists dependencies.
func Needs(dependencies ...string) string { return Tag("dependencies", dependencies...) }

// Manages lists managed dependencies.
func Manages(dependencies ...string) string {
	return Tag("dependencyManagement", Needs(dependencies...))
}

// Property defines one property.
func Property(name, value string) string { return Tag("properties", Tag(name, value)) }

// Serve publishes artifacts, given by "NAME VERSION" and the parts of their POMs,
// and makes the server the mirror in the settings of a new home directory.
func Serve(t testing.TB, artifacts map[string][]string) *httptest.Server {
	t.Helper()
	files, versions := map[string]string{}, map[string]string{}
	for artifact, parts := range artifacts {
		name, version, _ := strings.Cut(artifact, " ")
		dir := "/" + strings.ReplaceAll(Group, ".", "/") + "/" + name
		versions[dir] += Tag("version", version)
		files[dir+"/maven-metadata.xml"] = Tag("metadata", Tag("versioning", Tag("versions", versions[dir])))
		files[fmt.Sprintf("%s/%s/%s-%[2]s.pom", dir, version, name)] = POM(artifact, parts...)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if content, served := files[r.URL.Path]; served {
			w.Header().Set("Last-Modified", "Tue, 03 Mar 2020 00:00:00 GMT")
			fmt.Fprint(w, content)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	UseSettings(t, Tag("mirrors", Tag("mirror", Tag("id", "test"), Tag("mirrorOf", "*"), Tag("url", server.URL))))
	return server
}

// UseSettings gives the test a home directory with a settings.xml.
func UseSettings(t testing.TB, parts ...string) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	if err := os.Mkdir(filepath.Join(home, ".m2"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(home, ".m2", "settings.xml"), []byte(Tag("settings", parts...)), 0o600); err != nil {
		t.Fatal(err)
	}
}

// Tree returns a tree of files.
func Tree(t testing.TB, files map[string]string) tree.Tree {
	t.Helper()
	edits := tree.Edits{}
	for name, content := range files {
		edits[name] = tree.NewFile(tree.Regular, []byte(content))
	}
	made, err := tree.Tree{}.With(edits)
	if err != nil {
		t.Fatal(err)
	}
	return made
}
