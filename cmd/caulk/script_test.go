package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs the real binary through the sessions in testdata. Each has a
// module proxy, an advisory server and a model's server of its own on loopback.
func TestScripts(t *testing.T) { runScripts(t, "testdata") }

func runScripts(t *testing.T, dir string, variables ...string) {
	t.Helper()
	bin := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-w", "-o", bin, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building caulk: %v\n%s", err, out)
	}
	cache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	tools, err := filepath.Abs("../../.tools")
	if err != nil {
		t.Fatal(err)
	}
	// A script has a home of its own, and the compilers keep things in the real one.
	home, _ := os.UserHomeDir()
	variables = append(variables, "TOOLS="+tools, "HOSTHOME="+home, "PYENV_ROOT="+cmp.Or(os.Getenv("PYENV_ROOT"), filepath.Join(home, ".pyenv")), "HOSTCACHE="+strings.TrimSpace(string(cache)),
		"RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")), "CARGO_HOME="+cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(home, ".cargo")))
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			err := setUp(env, bin)
			env.Vars = append(env.Vars, variables...)
			return err
		},
		Cmds: withMethods(map[string]command{
			"publish": publish, "advisory": addAdvisory, "serve": setServerMode, "requests": countRequests,
			"status": expectStatus, "json": expectJSON, "await": awaitText, "crlf": saveWithCRLF,
			"model": useModel, "asked": countAsked, "billed": readBill, "freeport": chooseFreePort,
		}),
		Condition: func(name string) (bool, error) {
			if pattern, ok := strings.CutPrefix(name, "glob:"); ok {
				found, err := filepath.Glob(pattern)
				return len(found) > 0, err
			}
			if variable, ok := strings.CutPrefix(name, "with:"); ok {
				return slices.ContainsFunc(variables, func(v string) bool { return strings.HasPrefix(v, variable+"=") }), nil
			}
			return false, fmt.Errorf("unknown condition %q", name)
		},
	})
}

type command = func(*testscript.TestScript, bool, []string)

// commands has a method for each further command, which scripts name in lower case.
type commands struct{}

func withMethods(named map[string]command) map[string]command {
	for method, value := range reflect.ValueOf(commands{}).Methods() {
		named[strings.ToLower(method.Name)] = value.Interface().(command)
	}
	return named
}

func setUp(env *testscript.Env, bin string) error {
	server := startServer(env)
	startModel(env)
	home := filepath.Join(env.WorkDir, ".home")
	for _, name := range []string{"SSL_CERT_FILE", "HTTPS_PROXY", "NO_PROXY"} {
		env.Setenv(name, os.Getenv(name))
	}
	for name, value := range map[string]string{
		"PATH": bin + string(filepath.ListSeparator) + env.Getenv("PATH"), "HOME": home, "CAULK_HOME": filepath.Join(home, "caulk"),
		"SERVER": server, "ADDRESS": strings.TrimPrefix(server, "http://"), "OSV": filepath.Join(env.WorkDir, ".osv"),
		"GOPROXY": server + "/proxy", "GOSUMDB": "off", "GOFLAGS": "-modcacherw -buildvcs=false", "GOTOOLCHAIN": "local", "GOTELEMETRY": "off",
		"GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com", "GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com",
	} {
		env.Setenv(name, value)
	}
	// Even the default source of advisories, and the default image registry, are this script's server.
	settings := fmt.Sprintf("images:\n  mirrors:\n    default: %s\nadvisories:\n  url: %s/osv\n", env.Getenv("ADDRESS"), server)
	return errors.Join(writeFile(filepath.Join(home, "caulk", "config.yaml"), []byte(settings)),
		writeFile(filepath.Join(home, ".config", "go", "telemetry", "mode"), []byte("off")))
}

func writeFile(name string, data []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, data, 0o644))
}

// status CODE PROGRAM ARG... runs a program that must exit with exactly CODE.
func expectStatus(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// json [-f FILE] PATH VALUE... compares part of stdout. In PATH, * takes every
// element of an array and # its length.
func expectJSON(ts *testscript.TestScript, _ bool, args []string) {
	file := "stdout"
	if args[0] == "-f" {
		file, args = args[1], args[2:]
	}
	got := selectJSON(ts, []byte(ts.ReadFile(file)), strings.Split(args[0], "."))
	if !slices.Equal(got, args[1:]) {
		ts.Fatalf("%s is %q, want %q", args[0], got, args[1:])
	}
}

func selectJSON(ts *testscript.TestScript, value json.RawMessage, path []string) []string {
	if len(path) == 0 {
		var word string
		if json.Unmarshal(value, &word) != nil || string(value) == "null" {
			word = string(value)
		}
		return []string{word}
	}
	if !bytes.HasPrefix(value, []byte("[")) {
		var object map[string]json.RawMessage
		ts.Check(json.Unmarshal(value, &object))
		if object[path[0]] == nil {
			ts.Fatalf("no field %q in %s", path[0], value)
		}
		return selectJSON(ts, object[path[0]], path[1:])
	}
	var array []json.RawMessage
	ts.Check(json.Unmarshal(value, &array))
	if path[0] == "#" {
		return []string{strconv.Itoa(len(array))}
	}
	var found []string
	for i, element := range array {
		if path[0] == "*" || path[0] == strconv.Itoa(i) {
			found = append(found, selectJSON(ts, element, path[1:])...)
		}
	}
	return found
}

// await TEXT FILE waits until a background command has written TEXT to FILE.
func awaitText(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if data, _ := os.ReadFile(ts.MkAbs(args[1])); strings.Contains(string(data), args[0]) {
			return
		}
	}
	ts.Fatalf("%s never held %q", args[1], args[0])
}

// crlf [-bom] FILE... saves files again as Windows editors do.
func saveWithCRLF(ts *testscript.TestScript, _ bool, args []string) {
	mark := ""
	if args[0] == "-bom" {
		mark, args = "\xef\xbb\xbf", args[1:]
	}
	for _, name := range args {
		ts.Check(writeFile(ts.MkAbs(name), []byte(mark+strings.ReplaceAll(ts.ReadFile(name), "\n", "\r\n"))))
	}
}

// Expand FILE fills in the variables that a file names.
func (commands) Expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(writeFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv))))
}
