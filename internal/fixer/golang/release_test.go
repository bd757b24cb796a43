package golang

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

func TestRaisingGoChangesOnlyItsVersion(t *testing.T) {
	layouts := [][2]string{
		{"Dockerfile", "FROM golang:@\n"},
		{"Containerfile", "# golang:1.21.3\nfrom --platform=$P mirror.test:5000/library/golang:@-alpine3.19 as Build\nRUN echo golang:1.21.3\nFROM build"},
		{"ci/app.Dockerfile", "ARG OTHER=1.21.3\nARG V=@\nARG IMAGE=golang:${V}-bookworm\nFROM \\\n  $IMAGE\nRUN <<EOF\nFROM golang:1.10\nEOF\n"},
		{"Dockerfile.dev", "ARG IMAGE='golang:@'\nFROM ${IMAGE} AS golang\nFROM golang\n"},
		{"dockerfile", "ARG V\nFROM golang:${V:-@}\n"},
		{".go-version", "@\n"},
		{".tool-versions", "# golang 1.10\nnodejs 1.21.3\ngolang @\n"},
		{"mise.toml", "[tools]\nnode = \"1.21.3\"\ngo = { version = \"@\" }\n"},
	}
	rapid.Check(t, func(t *rapid.T) {
		layout := rapid.SampledFrom(layouts).Draw(t, "layout")
		releases := rapid.SampledFrom([][2]string{{"1.21.3", "1.24.10"}, {"1.21", "1.24"}, {"1.9", "1.24"}, {"1.24rc1", "1.24.10"}, {"1.24", "1.24"}, {"1.25.0", "1.25.0"}}).Draw(t, "releases")
		content := rapid.SampledFrom([]string{"", text.BOM}).Draw(t, "mark") + strings.ReplaceAll(layout[1], "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending"))
		files, err := tree.Tree{}.With(tree.Edits{
			"go.mod":  tree.NewFile(tree.Regular, []byte("module m\n")),
			layout[0]: tree.NewFile(tree.Regular, []byte(strings.Replace(content, "@", releases[0], 1))),
		})
		pins := gomod.Read(files, ".").Modules[0].Pins
		if err != nil || len(pins) != 1 {
			t.Fatalf("pins %+v, error %v", pins, err)
		}
		edits, err := raisePins(files, []raise{{pins[0], "1.24.10"}, {pins[0], "1.22.0"}})
		if err != nil {
			t.Fatal(err)
		}
		files, _ = files.With(edits)
		if got, _ := files.Read(layout[0], 1000); string(got) != strings.Replace(content, "@", releases[1], 1) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestCandidates(t *testing.T) {
	published, fixed := []string{"v1.10.0", "v1.2.0", "v1.3.0-rc.1", "v1.0.0"}, []string{"1.1.1-0.20240101000000-aaaaaaaaaaaa", "1.2.0", "2.0.0", "junk"}
	for current, want := range map[string]string{
		"v1.1.0":      "[v1.2.0 v1.10.0 v2.0.0+incompatible v1.1.1-0.20240101000000-aaaaaaaaaaaa]",
		"v1.1.0-rc.1": "[v1.1.1-0.20240101000000-aaaaaaaaaaaa v1.2.0 v1.3.0-rc.1 v1.10.0 v2.0.0+incompatible]",
	} {
		if got := fmt.Sprint(candidates("example.com/m", current, published, fixed)); got != want {
			t.Errorf("from %s: %s", current, got)
		}
	}
}
