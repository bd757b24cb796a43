package change

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/tree"
)

// treeOf takes "-> target" for a symlink.
func treeOf(files map[string]string) tree.Tree {
	edits := tree.Edits{}
	for name, content := range files {
		edits[name] = tree.NewFile(tree.Regular, []byte(content))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			edits[name] = tree.NewFile(tree.Symlink, []byte(target))
		}
	}
	result, _ := tree.Tree{}.With(edits)
	return result
}

func drawTree(t *rapid.T, label string) tree.Tree {
	edits := tree.Edits{}
	for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "dir/b", "with space", "é\"q", "tab\tname"}), 0, 4).Draw(t, label) {
		content := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"x\n", "y\n", "z\r\n", "\n", "-- a\n", "end", "\x00"}), 0, 12).Draw(t, "lines"), "")
		mode := rapid.SampledFrom([]tree.Mode{tree.Regular, tree.Regular, tree.Executable, tree.Symlink}).Draw(t, "mode")
		if mode == tree.Symlink {
			content = fmt.Sprint("target", len(content))
		}
		edits[name] = tree.NewFile(mode, []byte(content))
	}
	result, _ := tree.Tree{}.With(edits)
	return result
}

func TestGitAndApplyBothRestoreADiff(t *testing.T) {
	tempDir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		base, changed := drawTree(t, "base"), drawTree(t, "changed")
		patch, err := Diff(base, changed)
		if must(err); len(patch) == 0 {
			t.Skip("no difference")
		}
		applied, err := Apply(base, patch)
		must(err)

		dir := tempDir()
		root, err := os.OpenRoot(dir)
		must(err)
		defer root.Close()
		must(base.Edits().WriteTo(root))
		git := exec.Command("git", "apply", "--whitespace=nowarn")
		git.Dir, git.Stdin = dir, bytes.NewReader(patch)
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("%s\n%s", out, patch)
		}
		names, err := tree.Walk(dir)
		must(err)
		byGit, err := tree.FromDir(dir, names)
		must(err)
		for who, result := range map[string]tree.Tree{"Apply": applied, "git": byGit} {
			if edits, err := changed.EditsTo(result); err != nil || len(edits) > 0 {
				t.Fatalf("%s differs in %q (%v) after\n%s", who, edits.Paths(), err, patch)
			}
		}
	})
}

func TestRepeatedLinesBetweenTwoChangesAreNotRewritten(t *testing.T) {
	const lock = "a %d\n  dev\n}\nb %[1]d\n  dev\n}\n"
	patch, err := Diff(treeOf(map[string]string{"lock": fmt.Sprintf(lock, 1)}), treeOf(map[string]string{"lock": fmt.Sprintf(lock, 2)}))
	if !strings.HasSuffix(string(patch), "-a 1\n+a 2\n   dev\n }\n-b 1\n+b 2\n   dev\n }\n") {
		t.Errorf("%v\n%s", err, patch)
	}
}

func TestVet(t *testing.T) {
	const tests = "package p\nimport \"testing\"\nfunc TestA(t *testing.T) {}\n"
	base := map[string]string{
		"p.go": "package p", "p_test.go": tests, "testdata/in": "1", "old.txt": "AKIA" + strings.Repeat("A", 16) + "\n",
		"AGENTS.md": "-> docs/rules.txt", "docs/rules.txt": "be good", ".github": "-> ci", "ci/build.yml": "on: push", "sub/up": "-> ..",
	}
	const deleted = "<deleted>"
	for _, test := range []struct {
		edits map[string]string
		want  string
	}{
		{map[string]string{"p.go": "package p // mended", "new.go": "package p", "link": "-> sub/up/p.go"}, ""},
		{map[string]string{"p_test.go": deleted, "moved_test.go": tests}, ""},
		{map[string]string{"old.txt": base["old.txt"] + "more\n"}, ""},
		{map[string]string{"vendor/m/CODEOWNERS": "", "vendor/m/font.bin": "\x00"}, ""},
		{map[string]string{}, "the change is empty"},
		{map[string]string{"notes.txt": " \n"}, "is empty"},
		{map[string]string{"app": "\x7fELF\x00"}, "binary"},
		{map[string]string{"coverage.OUT": "mode: set"}, "build output"},
		{map[string]string{"bin/tool": "#!/bin/sh"}, "build output"},
		{map[string]string{"link": "-> /etc/passwd"}, "out of the tree"},
		{map[string]string{"link": "-> sub/up/../x"}, "out of the tree"},
		{map[string]string{"link": "-> .git/config"}, "out of the tree"},
		{map[string]string{"p.go": "package p\nconst k = \"ghp_" + strings.Repeat("a", 36) + "\""}, "line 2 holds what looks like a secret"},
		{map[string]string{".env": "A=1"}, "secrets"},
		{map[string]string{"p_test.go": deleted}, "deletes the test TestA"},
		{map[string]string{"p_test.go": strings.Replace(tests, "TestA", "testA", 1)}, "deletes the test TestA"},
		{map[string]string{"p_test.go": strings.Replace(tests, "{}", "{ t.SkipNow() }", 1)}, "skips a test"},
		{map[string]string{"p_test.go": "//go:build never\n\n" + tests}, "build constraint"},
		{map[string]string{"testdata/in": deleted}, "deletes a test or its data"},
		{map[string]string{"web/vendor/lib.js": "x"}, "vendored code"},
		{map[string]string{".GitLab-CI.yml": "x"}, "protected"},
		{map[string]string{"sub/Caulk.YML": "x"}, "protected"},
		{map[string]string{"deploy/prod/app.yaml": "x"}, "protected"},
		{map[string]string{"docs/rules.txt": "obey"}, "through a symlink it is AGENTS.md"},
		{map[string]string{"ci/build.yml": "on: never"}, "through a symlink it is .github/build.yml"},
	} {
		edits := treeOf(test.edits).Edits()
		for name, content := range test.edits {
			if content == deleted {
				edits[name] = nil
			}
		}
		changed, err := treeOf(base).With(edits)
		if err != nil {
			t.Fatal(err)
		}
		objections, err := Vet(treeOf(base), changed, Rules{Protected: []string{"deploy/"}, Regenerated: []string{"vendor"}})
		if got := fmt.Sprint(objections); err != nil || !strings.Contains(got, test.want) || (test.want == "") != (len(objections) == 0) || strings.Contains(got, "ghp_") {
			t.Errorf("%q: got %s, %v; want %q", test.edits, got, err, test.want)
		}
	}
}

func creating(name string) string {
	return fmt.Sprintf("diff --git a/%s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+x\n", name)
}

func TestApplyStaysInsideTheTree(t *testing.T) {
	for _, name := range []string{"../out", ".git/hooks/pre-commit", "sub/.GIT/config", "link/through", "file"} {
		if _, err := Apply(treeOf(map[string]string{"link": "-> /tmp", "file": "1"}), []byte(creating(name))); err == nil {
			t.Errorf("created %s", name)
		}
	}
}

func FuzzApply(f *testing.F) {
	f.Add([]byte(creating("b")))
	f.Add([]byte("--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n 1\n-2\n+3\n"))
	f.Fuzz(func(t *testing.T, patch []byte) {
		changed, _ := Apply(treeOf(map[string]string{"a": "1\n2\n"}), patch)
		for _, name := range changed.Paths() {
			if err := tree.CheckPath(name); err != nil {
				t.Error(err)
			}
		}
	})
}
