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

	"github.com/caulk-project/caulk/internal/egress"
)

func TestPresetsFollowTheToolsOwnSettings(t *testing.T) {
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<a href="../../local.whl">a</a> <a href="https://files.test/pip.whl#sha256=0">b</a>`)
	}))
	defer index.Close()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"sources.list": "deb http://user:hunter2pass@apt.test:8080/debian stable main\n",
		"apt.conf":     fmt.Sprintf("Dir::Etc::SourceList %q;\nDir::Etc::SourceParts \"-\";\n", filepath.Join(dir, "sources.list")),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("GOPROXY", "https://user:hunter2pass@go.test/mirror|second.test:8443,direct,ignored.test")
	t.Setenv("GOSUMDB", "sums.test+00000000+AAAA")
	t.Setenv("npm_config_registry", "https://npm.test/repository/")
	t.Setenv("PIP_INDEX_URL", index.URL+"/simple")
	t.Setenv("APT_CONFIG", filepath.Join(dir, "apt.conf"))
	for name, test := range map[string]struct{ probe, hosts string }{
		"go":   {"go version", "go.test:443 second.test:8443 sums.test:443"},
		"npm":  {"npm --version", "npm.test:443"},
		"pypi": {"python3 -m pip --version", index.Listener.Addr().String() + " files.test:443"},
		"apt":  {"apt-get --version", "apt.test:8080"},
	} {
		t.Run(name, func(t *testing.T) {
			if exec.Command("sh", "-c", test.probe).Run() != nil {
				t.Skipf("`%s` fails", test.probe)
			}
			var access Access
			if err := access.Add(t.Context(), name); err != nil {
				t.Fatal(err)
			}
			for host := range strings.FieldsSeq(test.hosts) {
				if d, _ := egress.ParseDestination(host, 0); !access.Policy.Decide(d).Allowed {
					t.Errorf("%s is refused", host)
				}
			}
			if shown := fmt.Sprintf("%+v", access); len(access.Policy.Allow) != len(strings.Fields(test.hosts)) || strings.Contains(shown, "hunter2pass") {
				t.Errorf("got %s", shown)
			}
		})
	}
}
