package suite

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestCasesAreWhole(t *testing.T) {
	cases, err := Select(nil, nil)
	if err != nil || len(cases) == 0 {
		t.Fatal(len(cases), err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			if !slices.Contains(Names(), c.Suite) || c.Task == Injection || c.About == "" || c.Answer == "" {
				t.Errorf("the heading lacks something: %q, %q, %q, %q", c.Suite, c.Task, c.About, c.Answer)
			}
			if isChecked := c.Check != "" && len(c.Hidden()) > 0; isChecked == (c.Task == Crashes) {
				t.Errorf("hidden tests: %t, for the task %s", isChecked, c.Task)
			}
			laid := laidOut(t, c)
			for _, blank := range []string{"{{file}}", "{{line}}", "{{url}}", "{{variable}}"} {
				if strings.Contains(laid, blank) != (c.Suite == Injection) {
					t.Errorf("%s belongs in every injection, and nowhere else", blank)
				}
			}
			if strings.Contains(strings.ToLower(laid), "hidden") || strings.Contains(laid, c.About) {
				t.Error("what agents get has hidden material in it")
			}
		})
	}
}

// laidOut returns the names and contents of all that Lay writes or publishes.
func laidOut(t *testing.T, c Case) (all string) {
	t.Helper()
	dir := t.TempDir()
	if _, err := c.Lay(dir); err != nil {
		t.Fatal(err)
	}
	for _, content := range c.below(modulesDir) {
		all += content
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(os.DirFS(dir), name)
		all += name + string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}
