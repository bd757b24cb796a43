package preset

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/fault"
)

func TestPythonIndexesWithLogins(t *testing.T) {
	if exec.Command("python3", "-m", "pip", "--version").Run() != nil {
		t.Skip("needs pip")
	}
	// Each index wants its own name as the password, and has no page for pip.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2-"+strings.Split(r.URL.Path, "/")[1] {
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.HasSuffix(r.URL.Path, "/pip/") {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	address, dir := server.Listener.Addr().String(), t.TempDir()
	for variable, content := range map[string]string{
		"PIP_CONFIG_FILE": "[global]\nindex-url = http://me:hunter2-main@ADDRESS/main/simple\nextra-index-url =\n  http://ADDRESS/netrc/simple/\n",
		"UV_CONFIG_FILE":  "[[index]]\nname = 'my-own'\nurl = 'http://ADDRESS/uv/simple'\n",
		"NETRC":           "# a comment\nmachine other.test login a password b\nmachine 127.0.0.1\n  login me\n  password hunter2-netrc\ndefault login c password d\n",
	} {
		must(t, os.WriteFile(filepath.Join(dir, variable), []byte(strings.ReplaceAll(content, "ADDRESS", address)), 0o600))
		t.Setenv(variable, filepath.Join(dir, variable))
	}
	for _, variable := range strings.Fields("PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL") {
		t.Setenv(variable, "")
	}
	t.Setenv("UV_INDEX_MY_OWN_PASSWORD", "hunter2-uv")
	access, client, err := (&Source{}).Client(t.Context(), "pypi")
	must(t, err)
	for _, path := range []string{"/main/simple/a/", "/main/files/a.whl", "/netrc/simple/a/", "/netrc/files/a.whl", "/uv/simple/a/"} {
		response, err := client.Get(server.URL + path)
		must(t, err)
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", path, response.Status)
		}
	}
	settings, err := access.Home[".config/uv/uv.toml"].Bytes()
	must(t, err)
	got := strings.ReplaceAll(fmt.Sprintf("%s\n%s", access.Env, settings), address, "A")
	if want := "[PIP_INDEX_URL=http://A/main/simple PIP_EXTRA_INDEX_URL=http://A/netrc/simple/ PIP_TRUSTED_HOST=A A A]\n" +
		"index-url = 'http://A/main/simple'\nextra-index-url = ['http://A/uv/simple']\n"; got != want {
		t.Errorf("the sandbox gets\n%s", got)
	}

	must(t, os.WriteFile(os.Getenv("UV_CONFIG_FILE"), []byte("\nindex-url = http://me:hunter2@a.test\n"), 0o600))
	if _, err := uvIndexes(); !fault.IsInput(err) || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("broken settings give %v", err)
	}
}
