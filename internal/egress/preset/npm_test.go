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
)

func TestNPMLoginsStayOnTheHost(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil {
		t.Skip("npm is not installed")
	}
	seen := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header.Get("Authorization") }))
	defer server.Close()
	npmrc := filepath.Join(t.TempDir(), "npmrc")
	settings := strings.ReplaceAll(`; logins
registry = "http://HOST/all/"
@a:registry=http://HOST/1/a
@b:registry=http://HOST/b/ # a comment
@c:registry=http://HOST/c/
//HOST/all/:_authToken=${TEST_TOKEN}
//HOST/1/:_auth=aHVudGVyMjph
//HOST/b/:username=b
//HOST/b/:_password=aHVudGVyMg==
//unused.test/:_authToken=hunter2
`, "HOST", server.Listener.Addr().String())
	if err := os.WriteFile(npmrc, []byte(strings.ReplaceAll(settings, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("npm_config_userconfig", npmrc)
	t.Setenv("npm_config_registry", "")
	t.Setenv("NPM_CONFIG_REGISTRY", "")
	t.Setenv("TEST_TOKEN", "hunter2$x")
	access, client, err := new(Source).Client(t.Context(), "npm")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"/all/x": "Bearer hunter2$x", "/1/a/x": "Basic aHVudGVyMjph", "/1/files/x": "Basic aHVudGVyMjph", "/b/x": "Basic YjpodW50ZXIy", "/c/x": "",
	} {
		response, err := client.Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); <-seen != want {
			t.Errorf("%s was not sent %q", path, want)
		}
	}
	inside := fmt.Sprintf("%+v", access)
	for _, file := range access.Home {
		data, _ := file.Bytes()
		inside += string(data)
	}
	if strings.Contains(inside, "hunter2") || strings.Contains(inside, "aHVudGVyM") || strings.Contains(inside, "unused.test") || !strings.Contains(inside, "@b:registry="+server.URL+"/b/\n") {
		t.Errorf("the sandbox gets %s", inside)
	}
}
