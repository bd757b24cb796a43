package pypi

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// The summary names each test too, whatever verbosity the project sets.
const pytestCommand = "python3 -m pytest -v -rpfE --maxfail=0 --continue-on-collection-errors"

// testCommand returns the runner that the project's tests are written for, or "" if it has none.
func testCommand(files tree.Tree, project manifest.Project) string {
	var tests, managers []string
	needsPytest := declares(files, project, "pytest")
	for _, name := range files.Paths() {
		if !tree.Within(name, project.Dir) || manifest.IsSample(name, project.Dir) {
			continue
		}
		switch base, relative := path.Base(name), tree.Relative(project.Dir, name); {
		case strings.HasPrefix(relative, "."):
		case base == "conftest.py" || base == "pytest.ini":
			needsPytest = true
		case base == "manage.py" && strings.Count(relative, "/") <= 1 && holds(files, name, "DJANGO_SETTINGS_MODULE"):
			managers = append(managers, relative)
		case path.Ext(base) == ".py" && (strings.HasPrefix(base, "test") || isFoundByPytest(base)) && holds(files, name, "def test"):
			tests = append(tests, relative)
			needsPytest = needsPytest || !holds(files, name, "TestCase") || holds(files, name, "import pytest")
		}
	}
	switch {
	case tests == nil:
		return ""
	case len(managers) == 1 && !declares(files, project, "pytest-django"):
		return "cd " + text.ShellWord("./"+path.Dir(managers[0])) + "; python3 manage.py test --noinput -v 2"
	case !needsPytest && !slices.ContainsFunc(tests, func(name string) bool { return strings.Count(name, ".") > 1 || name[0] == '-' }):
		return "python3 -m unittest -v -b " + text.ShellCommand(tests)
	case !slices.ContainsFunc(tests, func(name string) bool { return isFoundByPytest(path.Base(name)) }):
		return pytestCommand + " -o 'python_files=test*.py'"
	}
	return pytestCommand
}

func isFoundByPytest(base string) bool {
	return strings.HasPrefix(base, "test_") || strings.HasSuffix(base, "_test.py")
}

func holds(files tree.Tree, name, words string) bool {
	content, _ := pypi.Text(files, name)
	return strings.Contains(content, words)
}

func declares(files tree.Tree, project manifest.Project, dependency string) bool {
	return slices.ContainsFunc(project.Inputs, func(name string) bool {
		content, _ := pypi.Text(files, name)
		return slices.ContainsFunc(pypi.Entries(name, content), func(e pypi.Entry) bool { return e.Name == dependency })
	})
}
