//go:build full

package main

import (
	"bytes"
	"cmp"
	"io"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/agent/modeltest"
	"github.com/caulk-project/caulk/internal/sandbox/docker/dockertest"
	"github.com/caulk-project/caulk/internal/sandbox/vm"
)

// TestWithRealModules runs the scripts that use this machine's own module proxy.
func TestWithRealModules(t *testing.T) {
	out, err := exec.Command("go", "env", "GOPROXY", "GOSUMDB").Output()
	example, absErr := filepath.Abs("../../examples/greeter")
	if err != nil || absErr != nil {
		t.Fatal(err, absErr)
	}
	advisories, err := filepath.Abs(cmp.Or(os.Getenv("ADVISORIES"), "../../../shared/advisories"))
	if err != nil {
		t.Fatal(err)
	}
	settings := strings.Split(string(out), "\n")
	runScripts(t, "testdata/full", "GOPROXY="+settings[0], "GOSUMDB="+settings[1], "EXAMPLE="+example, "ADVISORIES="+advisories)
}

// TestWithLocalModel has a real model, far too small for the work, drive runs to their end.
func TestWithLocalModel(t *testing.T) {
	address := modeltest.StartLocal(t, 8192)
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	// Left to itself it hardly calls a tool. Made to, it sends whatever fits the schemas.
	forcing := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		body, _ := io.ReadAll(r.In.Body)
		if bytes.Contains(body, []byte(`"tools":`)) && !bytes.Contains(body, []byte(`"tool_choice":`)) {
			body = append([]byte(`{"tool_choice":"required",`), body[1:]...)
		}
		r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}})
	defer forcing.Close()
	t.Run("scripts", func(t *testing.T) { runScripts(t, "testdata/local", "LOCAL="+address, "FORCING="+forcing.URL) })
}

// TestWithProvidersSwapped gives each role of the agents' scripts the other wire protocol.
func TestWithProvidersSwapped(t *testing.T) {
	runScripts(t, copyScripts(t, "slow/agents_hunt.txtar", "agents_patch.txtar", "slow/agents_fix.txtar"), "PROVIDER=openai", "OTHER_PROVIDER=anthropic")
}

// TestSlowScripts runs those that need nothing more than time.
func TestSlowScripts(t *testing.T) { runScripts(t, "testdata/slow") }

// TestFleetAtScale plays the fleet's story again, with two workers on PostgreSQL and S3.
func TestFleetAtScale(t *testing.T) { runScripts(t, copyScripts(t, "fleet.txtar"), "SCALE=yes") }

// TestInVirtualMachines assembles them from this machine's own apt sources.
func TestInVirtualMachines(t *testing.T) {
	if _, err := exec.LookPath(vm.QEMUProgram); err != nil {
		t.Skip(err)
	}
	runScripts(t, "testdata/vm")
}

// TestWithDocker is for a machine that has nothing else.
func TestWithDocker(t *testing.T) {
	dockertest.Start(t, 0)
	t.Run("scripts", func(t *testing.T) { runScripts(t, "testdata/docker", "DOCKER_HOST="+os.Getenv("DOCKER_HOST")) })
}

// TestKeepRelease writes to the directory that $RELEASE names, if any, and opens what it wrote.
func TestKeepRelease(t *testing.T) {
	release := "RELEASE=" + cmp.Or(os.Getenv("RELEASE"), t.TempDir())
	for _, script := range []string{"keep", "open"} {
		t.Run(script, func(t *testing.T) { runScripts(t, copyScripts(t, "release/"+script+".txtar"), release) })
	}
}
