package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/tools/txtar"

	"github.com/caulk-project/caulk/internal/fleet/fleettest"
)

// TestReleasedStateOpens gives today's caulk what each release has stored. `make keep-release` adds one.
func TestReleasedStateOpens(t *testing.T) {
	releases, _ := filepath.Glob("testdata/released/*/state.tar.gz")
	if len(releases) == 0 {
		t.Fatal("no release is kept")
	}
	for _, archive := range releases {
		dir, err := filepath.Abs(filepath.Dir(archive))
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(dir), func(t *testing.T) { runScripts(t, copyScripts(t, "release/open.txtar"), "RELEASE="+dir) })
	}
}

func copyScripts(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		script, err := os.ReadFile(filepath.Join("testdata", name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, filepath.Base(name)), script, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// answerTo runs a command line, and returns its JSON with the same paths wherever the kept state lies.
func answerTo(ts *testscript.TestScript, line string) []byte {
	_ = ts.Exec("sh", "-c", "caulk "+line+" --format json") // findings give a status of 1, and an error no JSON
	return []byte(strings.ReplaceAll(ts.ReadFile("stdout"), ts.MkAbs("kept"), "kept"))
}

// Record LINES FILE writes the answers to some command lines.
func (commands) Record(ts *testscript.TestScript, _ bool, args []string) {
	var answers txtar.Archive
	for line := range strings.SplitSeq(strings.TrimSpace(ts.ReadFile(args[0])), "\n") {
		answer := answerTo(ts, line)
		if !json.Valid(answer) {
			ts.Fatalf("%s: %s", line, ts.ReadFile("stderr"))
		}
		answers.Files = append(answers.Files, txtar.File{Name: line, Data: answer})
	}
	ts.Check(writeFile(ts.MkAbs(args[1]), txtar.Format(&answers)))
}

// Answers FILE checks that each recorded line still gets all of its answer. Fields may have been added.
func (commands) Answers(ts *testscript.TestScript, _ bool, args []string) {
	for _, recorded := range txtar.Parse([]byte(ts.ReadFile(args[0]))).Files {
		if lost := firstLost(recorded.Data, answerTo(ts, recorded.Name)); lost != "" {
			ts.Fatalf("caulk %s: %s\n%s", recorded.Name, lost, ts.ReadFile("stderr"))
		}
	}
}

func firstLost(was, now json.RawMessage) string {
	var wasFields, nowFields map[string]json.RawMessage
	var wasItems, nowItems []json.RawMessage
	switch {
	case json.Unmarshal(was, &wasFields) == nil && json.Unmarshal(now, &nowFields) == nil && wasFields != nil:
		for name, value := range wasFields {
			if lost := firstLost(value, nowFields[name]); lost != "" {
				return "." + name + lost
			}
		}
	case json.Unmarshal(was, &wasItems) == nil && json.Unmarshal(now, &nowItems) == nil && len(wasItems) == len(nowItems):
		for i, value := range wasItems {
			if lost := firstLost(value, nowItems[i]); lost != "" {
				return fmt.Sprint(".", i, lost)
			}
		}
	case string(was) != string(now):
		return fmt.Sprintf(" was %.200s, and is %.200s", was, now)
	}
	return ""
}

func TestWhatCountsAsLost(t *testing.T) {
	for now, isLost := range map[string]bool{`{"a":[{"b":1,"c":2}],"d":3}`: false, `{"a":[{"b":2}]}`: true, `{"a":[{}]}`: true, `{"a":[]}`: true, `{}`: true, ``: true} {
		if lost := firstLost([]byte(`{"a":[{"b":1}]}`), []byte(now)); (lost != "") != isLost {
			t.Errorf("%s: %q", now, lost)
		}
	}
}

// Postgresql starts a server at $DATABASE.
func (commands) Postgresql(ts *testscript.TestScript, _ bool, _ []string) {
	server, err := fleettest.StartPostgreSQL(context.Background())
	ts.Check(err)
	ts.Defer(server.Close)
	ts.Setenv("DATABASE", server.URL)
}
