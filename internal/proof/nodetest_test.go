package proof

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func nodeResults(output []byte) Results {
	reader := &testReader{results: Results{}, plain: io.Discard}
	_, _ = reader.Write(output)
	reader.flush()
	return reader.results
}

// runNodeTests runs a command among files, and compares what is read from its output.
func runNodeTests(t *testing.T, dir string, files map[string]string, want Results, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("node is not installed")
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CI=true")
	output, _ := cmd.CombinedOutput() // some of the tests fail
	if diff := cmp.Diff(want, nodeResults(output)); diff != "" {
		t.Errorf("%v:\n%s\n%s", args, diff, output)
	}
}

func TestNodesOwnRunner(t *testing.T) {
	files := map[string]string{"a.js": `const test = require('node:test')
test('good (really)', () => {})
test('bad', () => { throw new Error('see\nok 7 - not a test') })
test.skip('later', () => {})`}
	for _, reporter := range []string{"tap", "spec"} {
		want := Results{"test: good (really)": Passed, "test: bad": Failed, "test: later": Skipped}
		runNodeTests(t, t.TempDir(), files, want, "node", "--test-reporter="+reporter, "a.js")
	}
}

func TestNodeResultsHoldNothingThatVaries(t *testing.T) {
	got := nodeResults([]byte(`> vite build && vitest
✓ 34 modules transformed.
✓ built in 1.20s
 ✓ src/a.test.ts (3 tests) 912ms
   ✓ named only because it was slow 900ms
> jest
PASS src/b.test.js (5.2 s)
> mocha
    ✔ slow (52ms)
  1 passing (60ms)
ok  	example.com/go	0.1s
`))
	want := Results{"test: src|a.test.ts": Passed, "test: src|b.test.js": Passed, "test: slow": Passed, "example.com/go": Passed}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOneRedTestDoesNotHideItsFilesOthers(t *testing.T) {
	got := nodeResults([]byte(" ❯ a.test.ts  (12 tests | 1 failed) 9ms\n ❯ b.test.ts (2 tests | 1 failed | 1 skipped)\n ❯ c.test.ts (0 test)\n FAIL  a.test.ts > red\n"))
	want := Results{"test: a.test.ts": Passed, "test: a.test.ts > red": Failed, "test: b.test.ts": Failed, "test: c.test.ts": Failed}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFileThatIsRedInJestCanStillGetWorse(t *testing.T) {
	const red = "PASS a.test.js\n  ● Console\nFAIL b.test.js\n  ● Console\n  ● sums › old\n    ● quoted by it\n"
	outcome := func(output string) Outcome { return Outcome{Tests: nodeResults([]byte(output))} }
	if got := brokenTests(outcome(red), outcome(red+"  ● sums › new\n")); !cmp.Equal(got, []string{"test: b.test.js > sums › new"}) || len(outcome(red).Tests) != 3 {
		t.Errorf("broken are %q, of %v", got, outcome(red).Tests)
	}
}

func FuzzNodeTests(f *testing.F) {
	f.Add("TAP version 13\nnot ok 1 - a # TODO\n ❯ a.js (1 test)\n FAIL  a.js > b\n  1) c (1ms)\n")
	f.Fuzz(func(t *testing.T, line string) {
		new(nodeTests).read(line, func(_, test string, status Status) {
			if status == "" {
				t.Errorf("%q has no status", test)
			}
		})
	})
}
