package cargo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/tree"
)

const source = "registry+https://registry.example.com/index"

func locked(name, version, source string, needs ...string) string {
	entry := fmt.Sprintf("[[package]]\nname = %q\nversion = %q\n", name, version)
	if source != "" {
		entry += fmt.Sprintf("source = %q\n", source)
	}
	if needs != nil {
		entry += `dependencies = ["` + strings.Join(needs, `", "`) + "\"]\n"
	}
	return entry
}

func describe(t *testing.T, files map[string]string) (lines []string) {
	t.Helper()
	edits := tree.Edits{}
	for name, content := range files {
		edits[name] = tree.NewFile(tree.Regular, []byte(content))
	}
	made, err := tree.Tree{}.With(edits)
	if err != nil {
		t.Fatal(err)
	}
	projects, problems, err := Reader{}.Read(t.Context(), made, ".")
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range projects {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %v %.20s", p.File, p.Inputs, p.Caveat)))
		for _, d := range p.Dependencies {
			lines = append(lines, fmt.Sprintf("%s %s :%d %v dev=%t", d.Name, d.Version, d.Line, d.Via, d.Dev))
		}
	}
	for _, p := range problems {
		lines = append(lines, p.File+" "+p.String())
	}
	return lines
}

func workspaceFiles() map[string]string {
	return map[string]string{
		"Cargo.toml":            "[workspace]\nmembers = ['crates/*']\nexclude = ['crates/apart']\n[workspace.dependencies]\nold = { package = 'lib', version = '1' }\n",
		"crates/app/Cargo.toml": "package.name = 'app'\n[dependencies]\nlib = '2'\nforked.git = 'https://git.example.com/f'\n[target.'cfg(unix)'.dev-dependencies]\nold.workspace = true\n",
		"crates/app/Cargo.lock": locked("stale", "1.0.0", source),
		"Cargo.lock": "version = 4\n" + locked("app", "0.1.0", "", "forked", "lib 1.0.0", "lib 2.0.0 ("+source+")") + locked("deep", "0.1.0+x", source) +
			locked("forked", "1.0.0", "git+https://git.example.com/f#abc", "deep") + locked("lib", "1.0.0", source, "deep") + locked("lib", "2.0.0", source),
		"crates/apart/Cargo.toml":          "[package]\nname = 'apart'\n[dependencies.lib]\nversion = '1'\n",
		"third/lib/Cargo.toml":             "[",
		"third/lib/.cargo-checksum.json":   "{}",
		"crates/app/testdata/a/Cargo.lock": "[",
	}
}

func TestAWorkspaceIsOneProjectHoweverItWasSaved(t *testing.T) {
	want := []string{
		"Cargo.lock [Cargo.toml crates/app/Cargo.toml Cargo.lock]",
		"deep 0.1.0+x :8 [app forked deep] dev=false", "lib 1.0.0 :17 [app lib] dev=true", "lib 2.0.0 :22 [app lib] dev=false",
		"crates/apart/Cargo.toml [crates/apart/Cargo.toml] it has no Cargo.lock",
	}
	files := workspaceFiles()
	for range 2 {
		if diff := cmp.Diff(want, describe(t, files)); diff != "" {
			t.Error(diff)
		}
		for name, content := range files {
			files[name] = "\xef\xbb\xbf" + strings.ReplaceAll(content, "\n", "\r\n")
		}
	}
}

func TestBadFilesAreNamedWithTheirLine(t *testing.T) {
	good := locked("lib", "1.0.0", source)
	for _, test := range [][3]string{
		{"Cargo.lock", good + "<<<<<<< HEAD\n", "Cargo.lock line 5: it is not valid TOML"},
		{"Cargo.lock", "\nversion = 9\n", "Cargo.lock line 2: caulk reads formats 1 to 4"},
		{"Cargo.lock", locked("lib", "1.0.0", source, "gone"), `Cargo.lock line 5: lib needs "gone"`},
		{"Cargo.lock", good + "[[package]]\nname = 'cut'\n", "Cargo.lock line 5: a package lacks"},
		{"Cargo.lock", "", "Cargo.lock it lists no package"},
		{"Cargo.lock", good, "Cargo.lock lacks the"},
		{"Cargo.lock", "a = " + strings.Repeat("{a = ", 1000) + "1" + strings.Repeat("}", 1000), "more than 64 parts"},
		{"crates/app/Cargo.toml", "[package]\nname = app\n", "crates/app/Cargo.toml line 2: it is not valid TOML"},
	} {
		files := workspaceFiles()
		files[test[0]] = test[1]
		if got := strings.Join(describe(t, files), "\n"); !strings.Contains(got, test[2]) || !strings.Contains(got, "crates/apart") {
			t.Errorf("got\n%s\nwant %s", got, test[2])
		}
	}
}

func TestAccepts(t *testing.T) {
	for requirement, versions := range map[string][2]string{
		"1.2": {"1.2.0 1.9.9+b", "1.1.9 2.0.0 1.3.0-rc.1"}, "^0.2.3": {"0.2.9", "0.2.2 0.3.0"}, "0.0.3": {"0.0.3", "0.0.4"}, "0": {"0.9.0", "1.0.0"}, "0.0": {"0.0.7", "0.1.0"},
		"~1.2.3": {"1.2.9", "1.3.0"}, "~1": {"1.9.0", "2.0.0"}, "= 1.2": {"1.2.7", "1.3.0"}, "*": {"7.0.0", "7.0.0-a"}, "1.2.*": {"1.2.5", "1.3.0"},
		">1.2, <=2": {"1.3.0 2.9.0", "1.2.9 3.0.0"}, ">=1, <1.5": {"1.4.9", "1.5.0"}, "1.0.0-rc.1": {"1.0.0-rc.2 1.1.0", "1.0.0-beta 1.1.0-rc.1"},
	} {
		for i, list := range versions {
			for version := range strings.FieldsSeq(list) {
				if Accepts(requirement, version) != (i == 0) {
					t.Errorf("Accepts(%q, %q) = %t", requirement, version, i != 0)
				}
			}
		}
	}
}

func TestOperatorsNarrowEachOther(t *testing.T) {
	version := rapid.StringMatching(`[0-2]\.[0-2]\.[0-2]`)
	rapid.Check(t, func(t *rapid.T) {
		bound, v := version.Draw(t, "bound"), version.Draw(t, "version")
		accepted := v == bound
		for _, operator := range []string{"=", "^", ">="} {
			if accepted && !Accepts(operator+bound, v) {
				t.Fatalf("%s%s refuses %s", operator, bound, v)
			}
			accepted = Accepts(operator+bound, v)
		}
		if accepted == Accepts("<"+bound, v) {
			t.Fatalf("%s is on both sides of %s, or neither", v, bound)
		}
	})
}

func FuzzRead(f *testing.F) {
	files := workspaceFiles()
	f.Add(files["crates/app/Cargo.toml"], files["Cargo.lock"])
	f.Add(files["Cargo.toml"], "")
	f.Fuzz(func(t *testing.T, manifest, lock string) {
		if len(describe(t, map[string]string{"Cargo.toml": manifest, "Cargo.lock": lock})) == 0 {
			t.Fatal("neither a project nor a problem")
		}
	})
}
