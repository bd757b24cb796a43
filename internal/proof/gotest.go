package proof

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// Results maps "package" and "package Test/subtest" to how each ended.
type Results map[string]Status

const (
	maxResults   = 1_000_000
	maxPackages  = 10_000
	maxNameWidth = 500
)

func (r Results) record(pkg, test string, status Status) {
	if name := text.Shorten(strings.TrimSpace(pkg+" "+test), maxNameWidth); len(r) < maxResults && r[name] != Failed {
		r[name] = status
	}
}

// recordCommand makes one of several test commands count like a package.
func (r Results) recordCommand(line string, status int) {
	result := Passed
	if status != 0 {
		result = Failed
	}
	r.record("command:"+strings.Join(strings.Fields(line), "_"), "", result)
}

// testReader collects results from `go test` output, plain, -v or -json, and
// passes on what a person would have seen.
type testReader struct {
	results Results
	plain   io.Writer
	lines   text.Lines
	formats []format
	// pending holds plain output's tests until the line that names their package.
	pending Results
	// finished holds the packages whose test program printed its closing FAIL.
	finished map[string]bool
	// cutShort are the packages whose test program died, so that its later tests never ran.
	cutShort []string
	// unbuilt are the packages whose tests did not compile.
	unbuilt []string
}

type testEvent struct{ Action, Package, Test, Output, FailedBuild string }

func (t *testReader) Write(p []byte) (int, error) {
	t.lines.Feed(p, t.readLine)
	return len(p), nil
}

func (t *testReader) flush() {
	t.lines.Flush(t.readLine)
	t.settle("?")
}

func (t *testReader) readLine(line []byte) {
	var event testEvent
	if line[0] != '{' || json.Unmarshal(line, &event) != nil || event.Action == "" {
		_, _ = t.plain.Write(line)
		t.readPlain(strings.Fields(string(line)))
		t.readOtherFormats(line)
		return
	}
	_, _ = io.WriteString(t.plain, event.Output)
	if event.Output == "FAIL\n" {
		t.finish(event.Package)
	}
	if event.Action == "fail" && event.Test == "" {
		t.noteFailure(event.Package, event.FailedBuild == "", t.finished[event.Package])
	}
	if event.Action == "run" {
		t.results.record(event.Package, event.Test, Skipped) // until it ends; a panic may keep it from that
	} else if status := statusOfWord(event.Action); status != "" {
		t.results.record(event.Package, event.Test, status)
	}
}

func (t *testReader) finish(pkg string) {
	if t.finished == nil {
		t.finished = map[string]bool{}
	}
	if len(t.finished) < maxResults {
		t.finished[text.Shorten(pkg, maxNameWidth)] = true
	}
}

func (t *testReader) noteFailure(pkg string, built, finished bool) {
	switch pkg = text.Shorten(pkg, maxNameWidth); {
	case len(t.cutShort)+len(t.unbuilt) == maxPackages:
	case !built:
		t.unbuilt = append(t.unbuilt, pkg)
	case !finished:
		t.cutShort = append(t.cutShort, pkg)
	}
}

func statusOfWord(word string) Status {
	switch strings.ToLower(word) {
	case "pass", "ok":
		return Passed
	case "fail":
		return Failed
	case "skip":
		return Skipped
	}
	return ""
}

func (t *testReader) readPlain(fields []string) {
	switch {
	case len(fields) == 1 && fields[0] == "FAIL":
		t.finish("")
	case len(fields) < 3:
	case fields[0] == "---" && statusOfWord(strings.TrimSuffix(fields[1], ":")) != "":
		if t.pending == nil {
			t.pending = Results{}
		}
		t.pending.record("", fields[2], statusOfWord(strings.TrimSuffix(fields[1], ":")))
	case (fields[0] == "ok" || fields[0] == "FAIL") && (strings.ContainsAny(fields[2][:1], "[(") || isSeconds(fields[2])):
		t.results.record(fields[1], "", statusOfWord(fields[0]))
		if fields[0] == "FAIL" {
			t.noteFailure(fields[1], isSeconds(fields[2]), t.finished[""])
		}
		delete(t.finished, "")
		t.settle(fields[1])
	}
}

func isSeconds(word string) bool {
	return len(word) > 1 && strings.TrimLeft(word, "0123456789.") == "s"
}

func (t *testReader) settle(pkg string) {
	for test, status := range t.pending {
		t.results.record(pkg, test, status)
	}
	t.pending = nil
}
