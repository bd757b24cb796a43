package gomod

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

func read(namesAndContents ...string) Inventory {
	edits := tree.Edits{}
	for i := 0; i < len(namesAndContents); i += 2 {
		edits[namesAndContents[i]] = tree.NewFile(tree.Regular, []byte(namesAndContents[i+1]))
	}
	files, _ := tree.Tree{}.With(edits)
	return Read(files, ".")
}

func TestVersionsInEffect(t *testing.T) {
	const sums = "x.test/a v1.0.0 h1:=\nx.test/b v1.1.0 h1:=\nx.test/b v1.2.0 h1:=\nx.test/b v1.3.0/go.mod h1:=\n"
	for want, files := range map[string][]string{
		"x.test/a@v1.0.0 x.test/b@v1.2.0": {"go.mod", "module m\ngo 1.16\nrequire x.test/a v1.0.0", "go.sum", sums},
		"x.test/a@v1.0.0":                 {"go.mod", "module m\ngo 1.17\nrequire x.test/a v1.0.0", "go.sum", sums},
		"x.test/a@v1.1.0":                 {"go.mod", "module m\nrequire x.test/a v1.0.0\nreplace x.test/a => x.test/a v1.2.0\nreplace x.test/a v1.0.0 => x.test/a v1.1.0"},
		"x.test/a@v1.5.0":                 {"go.mod", "module m\nrequire x.test/a v1.5.0\nreplace x.test/a v1.0.0 => x.test/a v1.1.0"},
		"x.test/a@v1.3.0":                 {"go.mod", "module m\nrequire x.test/a v1.0.0\nreplace x.test/a => x.test/a v1.2.0", "go.work", "use .\nreplace x.test/a => x.test/a v1.3.0"},
		"":                                {"go.mod", "module m\nrequire x.test/a v1.0.0\nreplace x.test/a => ../a"},
	} {
		var got []string
		for _, d := range read(files...).Modules[0].Dependencies {
			got = append(got, d.InEffect.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", files, got, want)
		}
	}
}

func TestGoInEffect(t *testing.T) {
	for want, files := range map[string][]string{
		"1.26.8 a/go.mod":     {"a/go.mod", "module m\ngo 1.22.0"},
		"1.30.0 a/go.mod":     {"a/go.mod", "module m\ngo 1.30"},
		"1.22.3 a/go.mod":     {"a/go.mod", "module m\ngo 1.22.3"},
		"1.23.1 a/go.mod":     {"a/go.mod", "module m\ngo 1.22.3\ntoolchain go1.23.1 // pinned"},
		"1.22 Dockerfile":     {"a/go.mod", "module m\ntoolchain go1.23.1", "Dockerfile", "FROM golang:1.22"},
		"latest a/Dockerfile": {"a/go.mod", "module m\ngo 1.22", "a/Dockerfile", "FROM golang:1-alpine"},
		"1.21.3 a/go.mod":     {"a/go.mod", "module m\ngo 1.21.3", "a/Dockerfile", "FROM golang", "a/.devcontainer/Dockerfile", "FROM golang:1.25"},
		"1.24 a/.go-version":  {"a/go.mod", "module m", ".go-version", "1.20", "a/.go-version", "1.24"},
	} {
		if effect := read(files...).Modules[0].GoInEffect("1.26.8"); fmt.Sprint(effect.Release, " ", effect.File) != want {
			t.Errorf("%q: got %+v, want %s", files, effect, want)
		}
	}
}

func TestAPastedFromLineIsAProblem(t *testing.T) {
	for _, line := range []string{"FROM\u00a0golang:1.22", "FROM golang:1.22\u00a0AS a", "\x1b[1mFROM golang:1.22",
		"ARG\u00a0V=1.22\nFROM golang:$V", "ARG V=1.22\rFROM golang:$V\r\n"} {
		if problems := read("go.mod", "module m", "Dockerfile", line).Problems; len(problems) != 1 {
			t.Errorf("%q: %v", line, problems)
		}
	}
}

// Whatever a file holds, a pin points at the text of its release.
func FuzzPins(f *testing.F) {
	f.Add("ARG V=1.22.1\nFROM golang:${V}-alpine AS a\nFROM a")
	f.Add("module m\ngo 1.22.1\ntoolchain go1.23.0")
	f.Add("golang 1.22\ngo = '1.21.0'")
	f.Fuzz(func(t *testing.T, content string) {
		decoded := string(text.DecodeLines([]byte(content)))
		for _, name := range []string{"go.mod", "Dockerfile", ".go-version", ".tool-versions", "mise.toml"} {
			for _, m := range read("go.mod", "module m", name, content).Modules {
				for _, pin := range m.Pins {
					if pin.Release != Latest && pin.Frozen == "" && !strings.HasPrefix(strings.ToLower(decoded[pin.Offset:]), string(pin.Release)) {
						t.Errorf("%s: %+v points at %q", name, pin, decoded[pin.Offset:])
					}
				}
			}
		}
	})
}
