package pypi

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/tree"
)

// target is what a project says of its Python.
type target struct {
	// stated is the minor version that it runs on.
	stated, statedIn string
	// supported are those that it must stay installable on.
	supported   pep.Constraint
	supportedIn string
}

func targetOf(files tree.Tree, project manifest.Project) (t target) {
	find := func(name, pattern string) string {
		content, _ := pypi.Text(files, name)
		if match := regexp.MustCompile(pattern).FindStringSubmatch(content); match != nil {
			return match[1]
		}
		return ""
	}
	const minor = `([23]\.\d{1,2})\b`
	in := func(name string) string { return path.Join(project.Dir, name) }
	for _, place := range [][2]string{
		{in(".python-version"), `(?m)^\s*` + minor},
		{in("runtime.txt"), `python-` + minor},
		{in(".tool-versions"), `(?m)^python\s+` + minor},
		{in("Dockerfile"), `(?mi)^\s*FROM\s.*?\bpython:` + minor},
		{project.File, `(?m)^#.*(?:with [Pp]ython |--python-version[ =])` + minor},
		{".python-version", `(?m)^\s*` + minor},
	} {
		if t.stated = find(place[0], place[1]); t.stated != "" {
			t.statedIn = place[0]
			break
		}
	}
	t.supported, t.supportedIn = pypi.PyprojectIn(files, project.Dir).Python, in(pypi.PyprojectFile)
	if project.Tool == pypi.UV { // the lockfile has the range that all members share
		t.supported = cmp.Or(pep.Constraint(find(project.File, `(?m)^requires-python = "(.*)"`)), t.supported)
	}
	if t.stated != "" && !t.supports(t.stated) {
		t.stated = ""
	}
	return t
}

func (t target) supports(minor string) bool {
	return t.supported.Allows(minor+".99") || pep.Minor(t.supported.Floor()) == minor
}

// python is an interpreter on the host.
type python struct{ minor, program, prefix string }

const (
	oldestPython = "3.7"
	// toolsPython is the oldest that runs every Poetry.
	toolsPython = "3.10"
)

// choosePythons returns the interpreter for a project, and that for its tools.
// Both are the operator's python3 where that will do.
func choosePythons(ctx context.Context, t target) (own, forTools python, err error) {
	ask := exec.CommandContext(ctx, "python3", "-I", "-S", "-c",
		`import os, sys; print("%d.%d" % sys.version_info[:2], os.path.realpath(sys.executable), sep="\n")`)
	ask.Dir = "/" // a version manager must not see the repository
	answer, err := ask.Output()
	minor, program, ok := strings.Cut(strings.TrimSpace(string(answer)), "\n")
	if err != nil || !ok {
		return own, forTools, fault.Input("fixing a Python project needs python3 on PATH; install it")
	}
	usual := python{minor, program, filepath.Dir(filepath.Dir(program))}
	all := append([]python{usual}, otherPythons()...)
	// Pins that today's Python cannot take tend to want an older one.
	slices.SortStableFunc(all, func(a, b python) int {
		if aNewer, bNewer := pep.Compare(a.minor, minor) > 0, pep.Compare(b.minor, minor) > 0; aNewer || bNewer {
			return pep.Compare(a.minor, b.minor)
		}
		return pep.Compare(b.minor, a.minor)
	})
	first := func(fits func(minor string) bool) python {
		if at := slices.IndexFunc(all, func(p python) bool { return fits(p.minor) }); at >= 0 {
			return all[at]
		}
		return python{}
	}
	own = cmp.Or(first(func(minor string) bool { return minor == t.stated }), first(t.supports), usual)
	return own, cmp.Or(first(func(minor string) bool { return pep.Compare(minor, toolsPython) >= 0 }), usual), nil
}

// otherPythons finds those of the system and of the usual version managers, by their names alone.
func otherPythons() (found []python) {
	home, _ := os.UserHomeDir()
	data := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share"))
	for _, prefixes := range []string{
		cmp.Or(os.Getenv("PYENV_ROOT"), filepath.Join(home, ".pyenv")) + "/versions/3.*", data + "/uv/python/cpython-3.*",
		data + "/mise/installs/python/3.*", home + "/.asdf/installs/python/3.*", "/usr/local", "/usr",
	} {
		programs, _ := filepath.Glob(prefixes + "/bin/python3.*[0-9]")
		for _, program := range programs {
			minor := strings.TrimPrefix(filepath.Base(program), "python")
			if program, err := filepath.EvalSymlinks(program); err == nil && pep.IsVersion(minor) && pep.Compare(minor, oldestPython) >= 0 {
				found = append(found, python{minor, program, filepath.Dir(filepath.Dir(program))})
			}
		}
	}
	return found
}
