package proof

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	unittestSample = `import unittest, warnings
class T(unittest.TestCase):
    def test_ok(self): pass
    def test_described(self):
        "It has a docstring ... of a kind."
    def test_noisy(self): warnings.warn("careful")
    def test_red(self): self.fail("no - never")
    def test_parts(self):
        for i in range(2):
            with self.subTest(i=i): self.assertEqual(i, 0)
    @unittest.skip("later")
    def test_skipped(self): pass
`
	pytestSample = `import pytest
@pytest.mark.parametrize("word", ["a - b", "x PASSED/y"])
def test_word(word): assert word == "a - b", "not - so"
@pytest.mark.skip(reason="[later] PASSED")
def test_skipped(): pass
class TestGroup:
    def test_ok(self): pass
`
)

func TestPythonRunners(t *testing.T) {
	fromPytest := Results{
		"test_b.py test_word[a - b]": Passed, "test_b.py test_word[x PASSED|y]": Failed,
		"test_b.py test_skipped": Skipped, "test_b.py TestGroup::test_ok": Passed, "test_c.py": Failed,
	}
	for _, test := range []struct {
		args []string
		want Results
	}{
		{[]string{"unittest", "-v", "test_a"}, Results{
			"test_a.T test_ok": Passed, "test_a.T test_described": Passed, "test_a.T test_noisy": Passed,
			"test_a.T test_red": Failed, "test_a.T test_parts": Failed, "test_a.T test_skipped": Skipped,
		}},
		{[]string{"pytest", "-v", "-rpfE", "--color=yes", "--continue-on-collection-errors", "test_b.py", "test_c.py"}, fromPytest},
	} {
		t.Run(test.args[0], func(t *testing.T) {
			if exec.Command("python3", "-c", "import "+test.args[0]).Run() != nil {
				t.Skip("needs python3 with " + test.args[0])
			}
			cmd := exec.Command("python3", append([]string{"-m"}, test.args...)...)
			cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
			for name, content := range map[string]string{"test_a.py": unittestSample, "test_b.py": pytestSample, "test_c.py": "import missing\n"} {
				if err := os.WriteFile(filepath.Join(cmd.Dir, name), []byte(content), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			output, _ := cmd.CombinedOutput()
			if diff := cmp.Diff(test.want, readPythonResults(output)); diff != "" {
				t.Errorf("%s\n%s", diff, output)
			}
		})
	}
}

func readPythonResults(output []byte) Results {
	reader := &testReader{results: Results{}, plain: io.Discard}
	_, _ = reader.Write(output)
	reader.flush()
	return reader.results
}

func TestOtherFormsOfPythonResults(t *testing.T) {
	got := readPythonResults([]byte("[gw1] [ 50%] PASSED a/test_x.py::test_a \ntest_old (a.B) ... ok\nERROR: no such file a.py\nok\n"))
	if got["a/test_x.py test_a"] != Passed || got["a.B test_old"] != Passed || len(got.counted(Failed)) > 0 {
		t.Errorf("got %v", got)
	}
}

func FuzzPythonResults(f *testing.F) {
	f.Add("[gw0] PASSED a.py::b[c] - d")
	f.Add("test_a (b.C) ... ok")
	f.Fuzz(func(t *testing.T, line string) {
		(&pythonTests{}).read(line, func(group, _ string, status Status) {
			if group == "" || status == "" {
				t.Errorf("%q gives a result without a group or status", line)
			}
		})
	})
}
