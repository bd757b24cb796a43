package pypi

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

func describe(t *testing.T, edits tree.Edits) string {
	files, err := tree.Tree{}.With(edits)
	if err != nil {
		t.Fatal(err)
	}
	projects, problems, err := Reader{}.Read(t.Context(), files, ".")
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for _, project := range projects {
		fmt.Fprintf(&out, "%s in %s: %s %v\n", project.Tool, project.Dir, project.File, project.Inputs)
		if project.Caveat != "" {
			fmt.Fprintf(&out, "  caveat: %s\n", project.Caveat)
		}
		if project.Tool == Pip {
			for _, set := range Sets(files, project) {
				fmt.Fprintf(&out, "  set: %s\n", set.File)
			}
		}
		for _, d := range project.Dependencies {
			fmt.Fprintf(&out, "  %s %s %s:%d %v%s\n", d.Name, d.Version, d.File, d.Line, d.Via, map[bool]string{true: " dev"}[d.Dev])
		}
	}
	for _, problem := range problems {
		fmt.Fprintf(&out, "%s: %s\n", problem.File, problem)
	}
	return out.String()
}

// Each archive in testdata is headed by what its files must read as, however they are saved.
func TestRead(t *testing.T) {
	names, _ := filepath.Glob("testdata/*.txtar")
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			archive, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			plain, windows := tree.Edits{}, tree.Edits{}
			for _, file := range archive.Files {
				plain[file.Name] = tree.NewFile(tree.Regular, file.Data)
				windows[file.Name] = tree.NewFile(tree.Regular, []byte(text.BOM+strings.ReplaceAll(string(file.Data), "\n", "\r\n")))
			}
			for _, edits := range []tree.Edits{plain, windows} {
				if got := describe(t, edits); got != string(archive.Comment) {
					t.Fatalf("%s\n%s", cmp.Diff(string(archive.Comment), got), got)
				}
			}
		})
	}
}

func FuzzFiles(f *testing.F) {
	names, _ := filepath.Glob("testdata/*.txtar")
	for _, name := range names {
		archive, _ := txtar.ParseFile(name)
		for _, file := range archive.Files {
			f.Add(string(file.Data))
		}
	}
	f.Fuzz(func(t *testing.T, content string) {
		edits := tree.Edits{}
		for _, name := range []string{"requirements.txt", PyprojectFile, "a/uv.lock", "b/poetry.lock", "c/Pipfile.lock", "d/pdm.lock", "e/pylock.toml"} {
			edits[name] = tree.NewFile(tree.Regular, []byte(content))
			for _, entry := range Entries(name, content) {
				if got := content[entry.At:][:len(entry.Constraint)]; strings.Join(strings.Fields(strings.ReplaceAll(got, `\`, " ")), " ") != strings.Join(strings.Fields(string(entry.Constraint)), " ") {
					t.Errorf("%s: %q stands where %q should", name, got, entry.Constraint)
				}
				for _, hash := range entry.Hashes {
					if !strings.HasPrefix(content[hash.At:], hash.Value) {
						t.Errorf("%q is not at %d", hash.Value, hash.At)
					}
				}
			}
		}
		describe(t, edits)
	})
}
