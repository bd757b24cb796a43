package config

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

func load(name, content string) (Repository, error) {
	files, _ := tree.Tree{}.With(tree.Edits{name: tree.NewFile(tree.Regular, []byte(content))})
	return LoadRepository(files, ".")
}

const sample = "test: make check\nenv: {Port: 80}\nservices: redis-server\nignore:\n  - {id: GO-1, reason: why, expires: 2027-01-31}\nprojects:\n  ./api/: {lint: [a, b]}\n"

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	want := Repository{
		Project: Project{
			Test: []string{"make check"}, Env: map[string]string{"Port": "80"}, Services: []Service{{Run: "redis-server"}},
			Ignore: []Ignore{{ID: "GO-1", Reason: "why", Expires: "2027-01-31"}},
		},
		Projects: map[string]Project{"api": {Lint: []string{"a", "b"}, Env: map[string]string{}}},
	}
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for name, content := range map[string]string{
		"caulk.yaml": sample, "caulk.yml": text.BOM + strings.ReplaceAll(sample, "\n", "\r\n"), "CAULK.YAML": wide,
		"Caulk.yaml": "---\n" + strings.NewReplacer("test:", "Test:", "id:", "ID:", "2027-01-31", "2027/1/31").Replace(sample) + "---\n",
	} {
		got, err := load(name, content)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestErrorsNameTheLineAndTheNextStep(t *testing.T) {
	bomb := "projects:\n  a: &a {test: &t [" + strings.Repeat("x,", 1000) + "]}\n"
	for i := range 300 {
		bomb += fmt.Sprintf("  p%d: *a\n", i)
	}
	for content, want := range map[string]string{
		"\ntets: x":                  `line 2: unknown setting "tets"; did you mean "test"?`,
		"limits: {memory: 1TiB}":     `a repository cannot set "limits"`,
		"test: {run: x}":             "line 1: expected a single value",
		"env: [A=1]":                 "line 1: expected `key: value`",
		"projects: {../x: {}}":       "does not lie inside the project",
		"services: [{ready: x}]":     "a service needs `run:`",
		"version: 2\nlater: 1":       "upgrade caulk",
		"test: a\n---\ntest: b":      "a second YAML document",
		"test: a\nTEST: b":           "already defined",
		"projects: &a {x: *a}":       "caulk.yaml",
		bomb:                         "more than the limit",
		strings.Repeat("#", 1<<20+1): "the limit",
		"ignore: [{id: a, reason: b, expires: 01/02/2027}]": "write it year first",
	} {
		if _, err := load("caulk.yaml", content); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: %v, want %q", content, err, want)
		}
	}
}

func FuzzRepositorySettings(f *testing.F) {
	f.Add(sample)
	f.Add("<<: &a {<<: *a}")
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := load("caulk.yaml", content); err != nil && !fault.IsInput(err) {
			t.Errorf("not the input's fault: %v", err)
		}
	})
}
