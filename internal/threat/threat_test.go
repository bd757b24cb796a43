package threat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/tree"
)

func source(t testing.TB) Source {
	edits := tree.Edits{}
	for _, name := range []string{"lib/net/wire.c", "lib/conf.c", "lib/my file.c", "lib/threat_model.md", "top.c"} {
		edits[name] = tree.NewFile(tree.Regular, []byte("1\n2\n3\n"))
	}
	files, err := tree.Tree{}.With(edits)
	if err != nil {
		t.Fatal(err)
	}
	return Source{files, "lib"}
}

const model = `---
surfaces:
  - {name: the wire, input: Remote, files: net/}
  - {name: settings, input: trusted, files: [conf.c, gone.c]}
  - {name: files, input: local, harness: Disk}
---
Words.
`

func TestTheMostExposedSurfaceOnTheStackMovesTheSeverity(t *testing.T) {
	m, missing, err := source(t).ParseModel("m", []byte("\ufeff"+strings.ReplaceAll(model, "\n", "\r\n")))
	if err != nil || m.Words != "Words." || fmt.Sprint(missing) != "[gone.c]" || source(t).FindModel() != "lib/threat_model.md" {
		t.Fatalf("got %+v, %v, %v", m, missing, err)
	}
	for stack, want := range map[string]finding.Severity{
		"h lib/conf.c": finding.Medium, "h lib/conf.c lib/net/wire.c": finding.Critical, "disk lib/conf.c": finding.High, "h top.c": finding.High,
	} {
		c, words := crash.Crash{Severity: finding.High}, strings.Fields(stack)
		for _, file := range words[1:] {
			c.Path = append(c.Path, crash.Frame{File: file})
		}
		if got := m.Rate(c, words[0]); got.Severity != want || strings.Contains(got.Reason, "threat model") == (want == finding.High) {
			t.Errorf("%s: got %s, as %s", stack, got.Severity, got.Reason)
		}
	}
}

const sarif = `{"version": "2.1.0", "runs": [{
	"tool": {"driver": {"name": "T", "rules": [{"id": "r0", "properties": {"security-severity": "9.1"}}, {"id": "r1", "defaultConfiguration": {"level": "note"}}]}},
	"artifacts": [{"location": {"uri": "top.c"}}],
	"results": [
		{"ruleId": "r1", "message": {"text": "mild"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "file:///ci/work/lib/my%20file.c"}, "region": {"startLine": 2}}}]},
		{"ruleIndex": 0, "message": {"text": "grave\nand why"}, "locations": [{"physicalLocation": {"artifactLocation": {"index": 0}, "region": {"startLine": 1, "endLine": 3}}}]},
		{"message": {"text": "windows"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "lib\\conf.c"}}}]},
		{"message": {"text": "waved through"}, "suppressions": [{"kind": "inSource"}], "locations": [{"physicalLocation": {"artifactLocation": {"uri": "top.c"}}}]},
		{"message": {"text": "fine"}, "kind": "pass", "locations": [{"physicalLocation": {"artifactLocation": {"uri": "top.c"}}}]},
		{"message": {"text": "past the end"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "top.c"}, "region": {"startLine": 4}}}]},
		{"message": {"text": "elsewhere"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "other/top.c"}}}]},
		{"message": {"text": "a namesake"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "/opt/x/top.c"}}}]},
		{"message": {"text": "nowhere"}}]}]}`

func TestSARIFBecomesUnconfirmedSuspects(t *testing.T) {
	suspects, missing, err := source(t).ParseSuspects("s", []byte(sarif))
	var got []string
	for _, s := range Rank(append(suspects, suspects...)) {
		got = append(got, fmt.Sprint(s.Status, " ", s.Severity, " ", s.Place(), " ", s.Title, " ", s.By))
	}
	want := []string{"unconfirmed critical top.c:1 grave T r0", "unconfirmed medium lib/conf.c windows T", "unconfirmed low lib/my file.c:2 mild T r1"}
	if diff := cmp.Diff(want, got); diff != "" || err != nil || fmt.Sprint(missing) != "[top.c:4 other/top.c /opt/x/top.c]" {
		t.Error(diff, missing, err)
	}
}

func TestOnlyACrashAtItsPlaceConfirmsASuspect(t *testing.T) {
	c := crash.Crash{File: "a.c", Line: 10, Function: "ns::read", Report: crash.Report{Freed: []crash.Frame{{File: "asan"}, {File: "b.c", Line: 3}, {File: "b.c", Line: 9}}}}
	for suspect, want := range map[Suspect]bool{
		{File: "a.c", Line: 10}: true, {File: "a.c", Line: 8, EndLine: 10}: true, {File: "a.c", Function: "read"}: true, {File: "b.c", Line: 3}: true,
		{File: "a.c", Line: 9, Function: "read"}: false, {File: "a.c"}: false, {File: "b.c", Line: 9}: false, {File: "c.c", Line: 10}: false,
	} {
		if suspect.Explains(c) != want {
			t.Errorf("%+v: want %t", suspect, want)
		}
	}
}

func TestBadFilesSayWhatToDo(t *testing.T) {
	for content, want := range map[string]string{
		"suspects: [{title: a, file: top.c, status: confirmed}]": `unknown setting "status"`, "suspects: [{title: a}]": "needs a title and a file", "version: 2": "upgrade caulk",
		`{"runs": 1}`: "is not SARIF", `{"version": "1.0.0", "runs": []}`: "write 2.1.0", "suspects:\n" + strings.Repeat("- {title: a, file: b}\n", 5001): "limit of 5000",
		"---\nsurfaces: []\n": "never end", "---\n\nsurface: []\n---\n": `line 3: unknown setting "surface"`, "---\nsurfaces: [{name: a, files: b, input: net}]\n---": "remote, local or trusted",
	} {
		_, _, err := source(t).ParseSuspects("f", []byte(content))
		if strings.HasPrefix(content, "---") {
			_, _, err = source(t).ParseModel("f", []byte(content))
		}
		if !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", content, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{model, sarif, "suspects: [{title: a, file: ../top.c, line: 2}]"} {
		f.Add([]byte(seed))
	}
	s := source(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, _ = s.ParseModel("f", data)
		suspects, _, _ := s.ParseSuspects("f", data)
		for _, suspect := range suspects {
			if s.Files.File(suspect.File) == nil || suspect.Status != Unconfirmed {
				t.Errorf("got %+v", suspect)
			}
		}
	})
}
