package npm

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

func describe(t *testing.T, files map[string]string) string {
	t.Helper()
	edits := tree.Edits{}
	for name, content := range files {
		edits[name] = tree.NewFile(tree.Regular, []byte(content))
	}
	all, err := tree.Tree{}.With(edits)
	if err != nil {
		t.Fatal(err)
	}
	projects, problems, err := Reader{}.Read(t.Context(), all, ".")
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for _, p := range projects {
		fmt.Fprintln(&out, strings.TrimSpace(fmt.Sprint(p.Tool, " ", p.Inputs, " ", p.Caveat)))
		for _, d := range p.Dependencies {
			fmt.Fprintf(&out, "  %s\n", strings.TrimSpace(fmt.Sprintf("%s %s :%d %v %s%s", d.Name, d.Version, d.Line, d.Via, map[bool]string{true: "dev"}[d.Dev], d.Note)))
		}
	}
	for _, p := range problems {
		fmt.Fprintf(&out, "%s: %s\n", p.File, p)
	}
	return out.String()
}

func samples(t testing.TB) map[string]*txtar.Archive {
	names, _ := filepath.Glob("testdata/*.txtar")
	archives := map[string]*txtar.Archive{}
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		archives[name] = archive
	}
	return archives
}

// Each sample is headed by what must be read from it.
func TestSamples(t *testing.T) {
	for name, archive := range samples(t) {
		clean, windows := map[string]string{}, map[string]string{}
		for _, file := range archive.Files {
			clean[file.Name], windows[file.Name] = string(file.Data), text.BOM+strings.ReplaceAll(string(file.Data), "\n", "\r\n")
		}
		for _, files := range []map[string]string{clean, windows} {
			if diff := cmp.Diff(string(archive.Comment), describe(t, files)); diff != "" {
				t.Errorf("%s:\n%s", name, diff)
				break
			}
		}
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	deep := strings.Repeat(`{"dependencies": {"a": `, 1000) + "{}" + strings.Repeat("}}", 1000)
	if got := describe(t, map[string]string{PackageLock: deep}); !strings.Contains(got, "nested more than 64 deep") {
		t.Errorf("got %s", got)
	}
}

func FuzzRead(f *testing.F) {
	for _, archive := range samples(f) {
		for _, file := range archive.Files {
			f.Add(`{"dependencies": {"a": "^1.0.0"}}`, string(file.Data))
			f.Add(string(file.Data), "")
		}
	}
	f.Fuzz(func(t *testing.T, manifest, lock string) {
		if describe(t, map[string]string{PackageJSON: manifest, PackageLock: lock, PNPMLock: lock, PNPMWorkspace: lock, YarnLock: lock}) == "" {
			t.Error("lockfiles gave neither a project nor a problem")
		}
	})
}
