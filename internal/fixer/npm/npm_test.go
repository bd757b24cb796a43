package npm

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/tree"
)

// project takes names and contents in turn. The first is the lockfile.
func project(t *testing.T, pairs ...string) (tree.Tree, *npm.Lock) {
	t.Helper()
	edits := tree.Edits{}
	for pair := range slices.Chunk(pairs, 2) {
		edits[pair[0]] = tree.NewFile(tree.Regular, []byte(pair[1]))
	}
	files, err := tree.Tree{}.With(edits)
	if err != nil {
		t.Fatal(err)
	}
	lock, err := npm.Load(files, pairs[0])
	if err != nil {
		t.Fatal(err)
	}
	return files, lock
}

// published takes releases as "VERSION", or "VERSION NAME RANGE" with a dependency.
func published(releases ...string) []release {
	for i, r := range releases {
		words, needs := strings.Fields(r), ""
		if len(words) == 3 {
			needs = fmt.Sprintf("%q: %q", words[1], words[2])
		}
		releases[i] = fmt.Sprintf(`%q: {"dependencies": {%s}}`, words[0], needs)
	}
	return parseReleases(`{"versions": {` + strings.Join(releases, ",") + `}}`)
}

func TestPlanTakesTheSmallestMove(t *testing.T) {
	for name, test := range map[string]struct {
		asked, to, root string
		mid, top        []string
		want            string
	}{
		"in range":            {asked: "^1.0.0", want: "leaf 1.0.1"},
		"a later range":       {asked: "1.0.0 || ^2", want: "leaf 2.0.0"},
		"the lowest parent":   {mid: []string{"1.0.1 leaf 1.0.0", "1.0.2 leaf 1.0.1", "1.0.3 leaf 1.0.1"}, want: "mid 1.0.2"},
		"a parent drops it":   {mid: []string{"1.0.1"}, want: "mid 1.0.1"},
		"no flawed parent":    {mid: []string{"1.0.6 leaf 1.0.1", "1.0.7 leaf 1.0.1"}, want: "mid 1.0.7"},
		"no prerelease":       {mid: []string{"1.0.1-rc.1 leaf 1.0.1"}, want: "leaf 1.0.1 forced"},
		"the grandparent":     {mid: []string{"2.0.0 leaf 1.0.1"}, top: []string{"1.1.0 mid ^2", "2.0.0 mid ^2"}, want: "top 1.1.0"},
		"no major for a fix":  {mid: []string{"2.0.0 leaf 1.0.1"}, top: []string{"2.0.0 mid ^2"}, want: "leaf 1.0.1 forced"},
		"a major for a major": {to: "2.0.0", mid: []string{"2.0.0 leaf 2.0.0"}, top: []string{"2.0.0 mid ^2"}, want: "top 2.0.0"},
		"its override":        {root: `, "overrides": {"top": {"leaf@1": "1.0.0"}}`, want: "leaf 1.0.1 [overrides top leaf@1]"},
		"another's override":  {root: `, "overrides": {"other": {"leaf": "1.0.0"}, "leaf@3": "1.0.0"}`, want: "leaf 1.0.1 forced"},
	} {
		t.Run(name, func(t *testing.T) {
			if test.asked == "" {
				test.asked = "1.0.0"
			}
			if test.to == "" {
				test.to = "1.0.1"
			}
			_, lock := project(t, npm.PackageLock, `{"lockfileVersion": 3, "packages": {
				"node_modules/top": {"version": "1.0.0", "dependencies": {"mid": "~1.0.0"}},
				"node_modules/mid": {"version": "1.0.0", "dependencies": {"leaf": "`+test.asked+`"}},
				"node_modules/leaf": {"version": "1.0.0"}}}`, npm.PackageJSON, `{"dependencies": {"top": "^1.0.0"}`+test.root+`}`)
			known := map[string][]release{"leaf": published("1.0.1", "1.0.2", "2.0.0"), "mid": published(test.mid...), "top": published(test.top...)}
			p := planner{lock: lock, registry: &registry{known: known}, findingsAt: func(_, version string) ([]finding.Finding, error) {
				if version == "1.0.6" {
					return []finding.Finding{{ID: "NEW"}}, nil
				}
				return nil, nil
			}}
			moves, err := p.plan(t.Context(), p.left([]fixer.Bump{{Package: "leaf", From: "1.0.0", To: test.to}}))
			if err != nil || len(moves) != 1 {
				t.Fatalf("got %v, %v", moves, err)
			}
			m := moves[0]
			got := m.edge.Alias + " " + m.to
			if m.forced {
				got += " forced"
			} else if m.written != nil && m.written[0].isOverride {
				got += fmt.Sprint(" ", m.written[0].site.Path)
			}
			if got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestOnlyBrokenReleasesArePassedOver(t *testing.T) {
	for packument, want := range map[string]string{
		`"1.0.0": {"deprecated": "Use v2"}, "1.0.1": {"deprecated": "Published by accident"}, "2.0.0": {}, "x": {}`: "1.0.1",
		`"1.0.0": {"deprecated": "Do not use"}, "1.0.1": {"deprecated": "Do not use"}`:                              "",
		`"1.0.10": {"deprecated": "Broken build"}, "1.0.9": {"deprecated": false, "dependencies": []}`:              "1.0.10",
	} {
		got := ""
		for _, r := range parseReleases(`{"versions": {` + packument + `}}`) {
			if r.Obstacle != "" {
				got += r.Version
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", packument, got, want)
		}
	}
}

func TestTidyKeepsTheLockfilesOwnForm(t *testing.T) {
	const own, theirs = "https://mirror.example.com/npm", "https://registry.example.com"
	for name, test := range map[string]struct {
		file           string
		tidy           func(old, now *npm.Lock, style addressStyle) (string, error)
		old, now, want string
	}{
		"npm, elsewhere": {npm.PackageLock, tidyNPM,
			"{\n\t\"name\": \"app\",\n\t\"packages\": {\n\t\t\"node_modules/a\": {\"version\": \"1.0.0\", \"resolved\": \"THEIRS/a/-/a-1.0.0.tgz\"}\n\t}\n}",
			"{\n  \"name\": \"work\",\n  \"packages\": {\n    \"node_modules/a\": {\"version\": \"1.0.0\", \"license\": \"MIT\"},\n    \"node_modules/@s/b\": {\"version\": \"1.0.0\", \"resolved\": \"OWN/@s/b/-/b-1.0.0.tgz\"}\n  }\n}\n",
			"{\n\t\"name\": \"app\",\n\t\"packages\": {\n\t\t\"node_modules/a\": {\"version\": \"1.0.0\", \"resolved\": \"THEIRS/a/-/a-1.0.0.tgz\"},\n\t\t\"node_modules/@s/b\": {\"version\": \"1.0.0\", \"resolved\": \"THEIRS/@s/b/-/b-1.0.0.tgz\"}\n\t}\n}"},
		"npm, nowhere": {npm.PackageLock, tidyNPM,
			`{"dependencies": {"a": {"version": "1.0.0", "integrity": "x"}}}`,
			`{"dependencies": {"a": {"version": "1.0.1", "resolved": "OWN/a/-/a-1.0.1.tgz", "integrity": "y"}}}`,
			`{"dependencies": {"a": {"version": "1.0.1", "integrity": "y"}}}`},
		"pnpm": {npm.PNPMLock, tidyPNPM,
			"lockfileVersion: '6.0'\npackages:\n  /a@1.0.0:\n    resolution: {integrity: x}\n",
			"lockfileVersion: '6.0'\npackages:\n  /a@1.0.0:\n    resolution: {integrity: x}\n    deprecated: old\n\n  /b@1.0.0:\n    resolution: {integrity: y, tarball: OWN/b/-/b-1.0.0.tgz}\n",
			"lockfileVersion: '6.0'\npackages:\n  /a@1.0.0:\n    resolution: {integrity: x}\n\n  /b@1.0.0:\n    resolution: {integrity: y}\n"},
		"yarn": {npm.YarnLock, tidyYarn,
			"a@1:\n  version \"1.0.0\"\n  resolved \"THEIRS/a/-/a-1.0.0.tgz#x\"\n",
			"a@1, a@^1:\n  version \"1.0.0\"\n  resolved \"OWN/a/-/a-1.0.0.tgz#x\"\n  integrity x\n\nb@1:\n  version \"1.0.0\"\n  resolved \"OWN/b/-/b-1.0.0.tgz#y\"\n",
			"a@1, a@^1:\n  version \"1.0.0\"\n  resolved \"THEIRS/a/-/a-1.0.0.tgz#x\"\n\nb@1:\n  version \"1.0.0\"\n  resolved \"THEIRS/b/-/b-1.0.0.tgz#y\"\n"},
	} {
		fill := strings.NewReplacer("OWN", own, "THEIRS", theirs).Replace
		_, old := project(t, test.file, fill(test.old))
		_, now := project(t, test.file, fill(test.now))
		if got, err := test.tidy(old, now, addressStyle{registry: &registry{addresses: map[string]*url.URL{}}}); err != nil || got != fill(test.want) {
			t.Errorf("%s: got %v\n%s", name, err, got)
		}
	}
}

func TestChecks(t *testing.T) {
	const v3, unmetPeer = `{"lockfileVersion": 3, "packages": {}}`, `{"lockfileVersion": 3, "packages": {"node_modules/a": {"version": "1.0.0", "peerDependencies": {"b": "1"}}}}`
	for name, test := range map[string]struct {
		files                []string
		install, build, test string
	}{
		"no tests":     {[]string{npm.PackageLock, v3, npm.PackageJSON, `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}, "npm ci --ignore-scripts", "", ""},
		"watching":     {[]string{npm.PackageLock, v3, npm.PackageJSON, `{"scripts": {"test": "jest --watchAll"}}`}, "npm ci", "", "npm run test -- --watchAll=false"},
		"node-tap":     {[]string{npm.PackageLock, v3, npm.PackageJSON, `{"scripts": {"test": "lint && tap -R terse"}}`}, "npm ci", "", "npm run test -- --reporter=tap"},
		"legacy peers": {[]string{npm.PackageLock, unmetPeer}, "--legacy-peer-deps", "", ""},
		"npm 6":        {[]string{npm.PackageLock, `{"lockfileVersion": 1}`}, "npm@6", "", ""},
		"implied":      {[]string{npm.PNPMLock, "lockfileVersion: '6.0'"}, "pnpm@8", "", ""},
		"named":        {[]string{npm.PNPMLock, "lockfileVersion: '9.0'", npm.PackageJSON, `{"packageManager": "pnpm@9.1.0+sha512.00"}`}, "pnpm@9.1.0 ", "", ""},
		"too early":    {[]string{npm.PNPMLock, "lockfileVersion: 5.4", npm.PackageJSON, `{"packageManager": "pnpm@7.29.1"}`}, "pnpm@7.33.7 ", "", ""},
		"no URL":       {[]string{npm.YarnLock, "__metadata:\n  version: 6\n", npm.PackageJSON, `{"packageManager": "yarn@https://example.com/yarn.js"}`}, "cli-dist@3", "", ""},
		"own Yarn":     {[]string{npm.YarnLock, "__metadata:\n  version: 8\n", npm.YarnSettings, "yarnPath: y.cjs", "y.cjs", ""}, "yarn@1 && yarn install --immutable", "", ""},
		"workspaces": {[]string{npm.YarnLock, "", npm.PackageJSON, `{"workspaces": ["*"]}`,
			"a b/package.json", `{"scripts": {"build": "x", "test": "x"}, "dependencies": {"z": "*"}}`, "z/package.json", `{"name": "z", "scripts": {"build": "x", "test": "x"}}`},
			"--frozen-lockfile", "(cd ./z && yarn run build) && (cd './a b' && yarn run build)", "(cd ./z && yarn run test) || failed=1; (cd './a b'"},
	} {
		files, _ := project(t, test.files...)
		got := Manager{}.Checks(files, manifest.Project{File: test.files[0]})
		for _, pair := range [][2]string{{got.Install, test.install}, {got.Build, test.build}, {got.Test, test.test}} {
			if !strings.Contains(pair[0], pair[1]) || pair[1] == "" && pair[0] != "" {
				t.Errorf("%s: got %q, want %q in it", name, pair[0], pair[1])
			}
		}
	}
}
