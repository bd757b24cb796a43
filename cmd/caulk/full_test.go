//go:build full

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestWithRealModules runs the scripts that use this machine's own module proxy.
func TestWithRealModules(t *testing.T) {
	out, err := exec.Command("go", "env", "GOPROXY", "GOSUMDB").Output()
	example, absErr := filepath.Abs("../../examples/greeter")
	if err != nil || absErr != nil {
		t.Fatal(err, absErr)
	}
	settings := strings.Split(string(out), "\n")
	runScripts(t, "testdata/full", "GOPROXY="+settings[0], "GOSUMDB="+settings[1], "EXAMPLE="+example)
}
