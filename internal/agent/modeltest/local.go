//go:build full

package modeltest

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// StartLocal runs llama.cpp's server, with tool calling on, around the small
// model that scripts/local-model.sh installs. It returns the server's loopback
// URL, and stops it when the test ends. Later flags override earlier ones.
func StartLocal(t testing.TB, contextSize int, flags ...string) string {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	here := filepath.Dir(source)
	weights := filepath.Join(here, "../../../.tools/local-model/model.gguf")
	if _, err := os.Stat(weights); err != nil {
		t.Fatalf("%v; run scripts/local-model.sh", err)
	}
	port := freePort(t)
	server := exec.CommandContext(t.Context(), "llama-server", append([]string{
		"--model", weights, "--host", "127.0.0.1", "--port", port, "--ctx-size", fmt.Sprint(contextSize), "--parallel", "1",
		"--jinja", "--chat-template-file", filepath.Join(here, "local.jinja"), "--temp", "0",
		// More threads than idle cores make it many times slower.
		"--threads", "1",
	}, flags...)...)
	var log bytes.Buffer
	server.Stdout, server.Stderr = &log, &log
	if err := server.Start(); err != nil {
		t.Fatalf("%v; run scripts/local-model.sh, and put .tools/data/bin on PATH", err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = server.Wait()
	}()
	t.Cleanup(func() {
		if <-ended; t.Failed() {
			t.Logf("the end of llama-server's log:\n%s", log.Bytes()[max(log.Len()-4000, 0):])
		}
	})
	url := "http://127.0.0.1:" + port
	for !isHealthy(t, url) {
		select {
		case <-ended:
			t.Fatal("llama-server ended before it was ready")
		case <-time.After(100 * time.Millisecond):
		}
	}
	return url
}

func freePort(t testing.TB) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

func isHealthy(t testing.TB, url string) bool {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/health", nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
