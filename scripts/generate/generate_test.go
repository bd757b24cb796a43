package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/xeipuuv/gojsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/config"
)

func read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../..", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTheDocsAreCurrent(t *testing.T) {
	files, err := generated()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if !bytes.Equal(read(t, "docs/"+name), want) {
			t.Errorf("docs/%s is stale; run `make docs`", name)
		}
	}
}

func TestTheSchemasAgreeWithCaulk(t *testing.T) {
	samples := [][]byte{
		read(t, "deploy/config.yaml"), read(t, "examples/range/app/caulk.yaml"),
		[]byte("tset: make"), []byte("fuzz: {biuld: make}"), []byte("services: [{run: a, reddy: b}]"), []byte("offline: perhaps"), []byte("test: {a: b}"), []byte("models: {a: {key: pasted}}"),
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range pages {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(read(t, "docs/"+filepath.Base(page)), -1) {
			samples = append(samples, block[1])
		}
	}
	valid := 0
	for _, sample := range samples {
		var document any
		if err := yaml.Unmarshal(sample, &document); err != nil {
			t.Errorf("%s: %v", sample, err)
		}
		for name, settings := range map[string]any{"caulk": &config.Repository{}, "config": &config.Operator{}} {
			result, err := gojsonschema.Validate(gojsonschema.NewBytesLoader(read(t, "docs/schema/"+name+".json")), gojsonschema.NewGoLoader(document))
			if err != nil {
				t.Fatal(err)
			}
			if refusal := config.Decode(name, sample, settings); result.Valid() != (refusal == nil) {
				t.Errorf("%s\nas %s.yaml, caulk says %v, and the schema %v", sample, name, refusal, result.Errors())
			} else if refusal == nil {
				valid++
			}
		}
	}
	if valid < 10 {
		t.Errorf("only %d samples are settings", valid)
	}
}

func TestAllThatWasReleasedIsStillThere(t *testing.T) {
	now := surface(read(t, "docs/api.md"))
	releases, _ := filepath.Glob("../../cmd/caulk/testdata/released/*/surface.txt")
	if len(releases) == 0 {
		t.Fatal("no release is kept")
	}
	for _, name := range releases {
		for line := range strings.SplitSeq(strings.TrimSpace(string(read(t, strings.TrimPrefix(name, "../../")))), "\n") {
			if !slices.Contains(now, line) {
				t.Errorf("%s is gone, and %s has it", line, name)
			}
		}
	}
}
