package pypi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/tree"
)

func projectOf(t *testing.T, namesAndContents ...string) (tree.Tree, manifest.Project) {
	t.Helper()
	edits := tree.Edits{}
	for i := 0; i < len(namesAndContents); i += 2 {
		edits[namesAndContents[i]] = newFile(namesAndContents[i+1])
	}
	files, _ := tree.Tree{}.With(edits)
	projects, problems, err := pypi.Reader{}.Read(t.Context(), files, ".")
	if err != nil || problems != nil || len(projects) != 1 {
		t.Fatal(projects, problems, err)
	}
	return files, projects[0]
}

func twoHashes(_, version string) ([]string, error) {
	return []string{"sha256:a" + version, "sha256:b" + version}, nil
}

func TestRewrite(t *testing.T) {
	news := []pypi.Entry{{Requirement: pep.Requirement{Name: "new", Constraint: "==5"}, File: "requirements.txt", Via: []string{"lib"}}}
	for before, want := range map[string]string{
		"Lib[x] == 1.0 ; os_name == 'nt'  # why\nlib==0.9 ; os_name != 'nt'\nzoo==1": "Lib[x] == 2.0 ; os_name == 'nt'  # why\nlib==0.9 ; os_name != 'nt'\nnew==5\nzoo==1",
		"lib==1 --hash sha256:0":                       "lib==2.0 --hash sha256:a2.0 --hash sha256:b2.0\nnew==5 --hash sha256:a5 --hash sha256:b5",
		"lib==1.0      # via app\n":                    "lib==2.0      # via app\nnew==5        # via lib\n",
		"lib==1.0 \\\n  --hash=x:0\n    # via app\n\n": "lib==2.0 \\\n  --hash=sha256:a2.0 \\\n  --hash=sha256:b2.0\n    # via app\nnew==5 \\\n  --hash=sha256:a5 \\\n  --hash=sha256:b5\n    # via lib\n\n",
	} {
		if got, err := rewriteList("requirements.txt", before, []limit{{"lib", "1.0", "2.0", "2.0"}}, news, twoHashes); err != nil || got != want {
			t.Errorf("%v\n%s", err, cmp.Diff(want, got))
		}
	}
}

func TestRewriteTouchesOnlyThePin(t *testing.T) {
	line := rapid.SampledFrom([]string{
		"lib==@\n", "LIB [a] == @ ; os_name=='nt'\n", "lib \\\n ==@\t# lib==1.5\n", "lib>=1\n", "lib2==1.5\n", "# lib==1.5\n", "\n", "-e ./lib\n", "other==1.5 \\\n --hash=a:b\n",
	})
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOf(line).Draw(t, "lines"), "")
		got, err := rewriteList("a.txt", strings.ReplaceAll(pattern, "@", "1.5"), []limit{{"lib", "1.5", "10.0.1", "10.0.1"}}, nil, twoHashes)
		if want := strings.ReplaceAll(pattern, "@", "10.0.1"); err != nil || got != want {
			t.Fatal(err, cmp.Diff(want, got))
		}
	})
}

func TestPyprojectGivesWayOnlyWhereItMust(t *testing.T) {
	const pattern = `[project]
description = "lib==1.0"
dependencies = ["lib>=1", 'Lib (>=1,<%s); os_name == "nt"', "lib<1; os_name == \"java\""]
[tool.uv]
override-dependencies = ["lib==%[2]s"]
[tool.poetry.group.a.dependencies]
lib = [{ version = "^%[2]s", python = "<3.9" }, { version = "*" }]
`
	got := filesUnder(map[string]string{pypi.PyprojectFile: fmt.Sprintf(pattern, "2", "1.0")}, []limit{{"lib", "1.0", "2.1", "2.1"}})
	if diff := cmp.Diff(fmt.Sprintf(pattern, "3", "2.1"), got[pypi.PyprojectFile]); diff != "" {
		t.Error(diff)
	}
}

func TestWithOverride(t *testing.T) {
	for _, content := range []string{"[project]", "[tool.uv.sources]\n", "[tool.uv] # mine\npackage = false\n", "[tool.uv]\noverride-dependencies = []\n", "[tool.uv]\noverride-dependencies = [\n  'a',\n]\n"} {
		parsed, problem := pypi.ParsePyproject("", withOverride(content, `"lib>=2"`))
		if problem != nil || !parsed.Overrides || parsed.Entries[0].Name != "lib" {
			t.Errorf("%q gives %+v, %v", content, parsed, problem)
		}
	}
}

const (
	htmlPage = `<a href="a/my.lib-1.0.tar.gz"></a> <a href="my_lib-1.1-py3-none-any.whl" data-yanked></a>
		<a href="my_lib-1.2-cp37-cp37m-manylinux1_x86_64.whl"></a> <a href="my_lib-1.3-py2.py3-none-any.whl"></a>
		<a href="My-Lib-1.4.zip" data-requires-python="&gt;=3.8.1"></a> <a href="my_lib-2.0rc1.tar.gz"></a>
		<a href="my_lib-2.0.tar.gz" data-requires-python="&gt;=3.9"></a> <a href="my_lib-2.1.win32.exe"></a> <a href="my-lib-extra-3.tar.gz"></a>`
	jsonPage = `{"files": [{"filename": "my_lib-1.5.tar.gz", "url": "x", "yanked": "a slip"}, {"filename": "my_lib-1.6.tar.gz", "url": "y", "yanked": false, "upload-time": "2025-01-02T03:04:05.678Z"}]}`
)

func TestObstacles(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{"/html/my-lib/": htmlPage, "/json/my-lib/": jsonPage}[r.URL.Path])
	}))
	defer server.Close()
	base, _ := url.Parse(server.URL)
	files, project := projectOf(t, "requirements.txt", "my-lib==1.0", "runtime.txt", "python-3.8.10")
	c := catalog{
		client: server.Client(), indexes: []*url.URL{base.JoinPath("html"), base.JoinPath("json")}, project: project, target: targetOf(files, project),
		entries: pypi.Entries("requirements.in", "my-lib!=1.6"), known: map[string][]release{},
	}
	releases, err := c.judge(t.Context(), "my-lib")
	var got []string
	for _, r := range releases {
		if got = append(got, fmt.Sprintf("{%s %v %s}", r.Version, r.Prerelease, r.Obstacle)); (r.Published.Year() == 2025) != (r.Version == "1.6") {
			t.Errorf("%s has the date %v", r.Version, r.Published)
		}
	}
	if want := "[{1.0 false } {1.1 false is yanked} {1.2 false has no wheel for Python 3.8} {1.3 false } {1.4 false } {1.5 false is yanked} " +
		"{1.6 false is excluded by requirements.in} {2.0rc1 true } {2.0 false needs Python 3.9, and runtime.txt names 3.8}]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v", releases, err)
	}
	if hashes, err := c.hashes(t.Context(), "my-lib", "1.0.0"); err != nil || len(hashes) != 1 || !strings.HasPrefix(hashes[0], "sha256:e3b0c442") {
		t.Errorf("an empty file without a listed hash gives %v, %v", hashes, err)
	}
	c.lock.Packages = []pypi.Locked{{Name: "my-lib", Version: "0.1", Index: "https://registry.example.com/private", Hashes: []string{"sha256:00"}}}
	if _, err := c.judge(t.Context(), "my-lib"); err == nil || !strings.Contains(err.Error(), "no configured index") {
		t.Errorf("a namesake of a private package gives %v", err)
	}
}

func TestTestCommand(t *testing.T) {
	const unit, plain = "class A(TestCase):\n def test_a(self): pass", "def test_a(): pass"
	for want, files := range map[string][]string{
		"":                                      {"testing.py", "import os"},
		"python3 -m unittest -v -b tests.py":    {"tests.py", unit},
		pytestCommand:                           {"a/test_a.py", unit, "a/test_b.py", plain},
		"python3 manage.py test --noinput -v 2": {"site/manage.py", "DJANGO_SETTINGS_MODULE", "site/app/tests.py", unit},
		"-o 'python_files=test*.py'":            {"tests.py", plain},
	} {
		got := testCommand(projectOf(t, append(files, "requirements.txt", "a==1")...))
		if !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzPage(f *testing.F) {
	f.Add(htmlPage)
	f.Add(jsonPage)
	f.Fuzz(func(t *testing.T, page string) {
		files, _ := parsePage(&url.URL{Scheme: "https", Host: "registry.example.com"}, []byte(page))
		for _, file := range files {
			file.fits("3.11")
			if version := file.version("my-lib"); strings.ContainsAny(version+file.Hashes.SHA256, " \n;/") {
				t.Errorf("%q and %q would be written to a file", version, file.Hashes.SHA256)
			}
		}
	})
}

func TestToolsKeepTheLockfilesFormat(t *testing.T) {
	for want, got := range map[string]string{
		"uv==0.5.8":     uvFor("0", `marker = "platform_system == 'Windows'"`, pypi.Pyproject{}),
		"uv==0.8.3":     uvFor("2", "", pypi.Pyproject{UV: ">=0.7"}),
		"uv>=0.9":       uvFor("2", "", pypi.Pyproject{UV: ">=0.9"}),
		"uv":            uvFor("9", "", pypi.Pyproject{}),
		lastPoetry1:     poetryFor("# By hand.\nlock-version = \"2.0\"\n"),
		"poetry==2.1.*": poetryFor("# Made by Poetry 2.1.3 alone.\nlock-version = \"2.1\"\n"),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
