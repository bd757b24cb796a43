package gotool

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func withGitSettings(t *testing.T, settings, netrc string) {
	for name, content := range map[string]string{"GIT_CONFIG_GLOBAL": settings, "NETRC": netrc} {
		t.Setenv(name, filepath.Join(t.TempDir(), "file"))
		if err := os.WriteFile(os.Getenv(name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CONFIG_COUNT", "0")
	t.Setenv("GIT_ASKPASS", "")
}

// treatment says how a repository's URL is fetched: with which login, "anonymous", or "closed".
func treatment(remotes []Remote, address string) string {
	for _, remote := range remotes {
		repository, ok := strings.CutPrefix(address, remote.URL.String()+"/")
		if !ok || !remote.Serves("/"+repository) {
			continue
		}
		login := "anonymous"
		if remote.Credential.IsSet() {
			login = remote.Credential.Header()
			if plain, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(login, "Basic ")); err == nil {
				login = string(plain)
			}
		}
		return login + map[bool]string{true: " insecure"}[remote.Insecure]
	}
	return "closed"
}

func TestOnlyWhatGOPRIVATENamesGetsALogin(t *testing.T) {
	withGitSettings(t, `
[credential "https://helped.test/team"]
	helper = "!echo username=helper; echo password=2; :"
[url "https://rule:hunter2pass@ruled.test"]
	insteadOf = https://ruled.test
[url "http://moved:hunter2pass@127.0.0.1:3000/mirror/"]
	insteadOf = https://ruled.test/old/
[url "https://unused:5@other.test/"]
	insteadOf = https://other.test/
[http "https://header.test/"]
	extraHeader = AUTHORIZATION: Bearer 6
`, "machine git.test login net password 1\nmachine a.corp.test login corp password 7\nmachine other.test login other password 8\n")
	env := Env{
		NoProxy:  "git.test/acme,git.test/lab-*/x,git.test/one/lib/v2,helped.test/team/*,ruled.test/,header.test,*.corp.test,*,*.test,open.test",
		Insecure: "git.test/acme/old",
	}
	remotes, settings := env.Remotes(t.Context(), []string{"a.corp.test/lib", "other.test/lib", "127.0.0.1/lib"})
	for address, want := range map[string]string{
		"https://git.test/acme/lib": "net:1", "https://git.test/acme/lib.git": "net:1", "https://git.test/lab-1/x.git": "net:1", "https://git.test/one/lib": "net:1",
		"https://git.test/acme-other/lib": "closed", "https://git.test/lab-1/y": "closed", "https://git.test/one/other": "closed", "http://git.test/acme/lib": "closed",
		"https://git.test/acme/old": "net:1 insecure", "http://git.test/acme/old": "net:1 insecure",
		"https://helped.test/team/lib": "helper:2", "https://header.test/lib": "Bearer 6", "https://open.test/lib": "anonymous",
		"https://ruled.test/lib": "rule:hunter2pass", "http://127.0.0.1:3000/mirror/lib": "moved:hunter2pass", "http://127.0.0.1:3000/lib": "closed",
		"https://a.corp.test/lib": "corp:7", "https://b.corp.test/lib": "closed", "https://other.test/lib": "closed", "https://127.0.0.1/lib": "closed",
	} {
		if got := treatment(remotes, address); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
	if shown := fmt.Sprintf("%v %+v", settings, remotes); strings.Contains(shown, "hunter2pass") || !slices.Contains(settings, "GIT_CONFIG_KEY_0=url.http://127.0.0.1:3000/mirror/.insteadOf") {
		t.Errorf("the sandbox gets %s", shown)
	}
	if !env.NamesHostOf("a.corp.test/lib") || env.NamesHostOf("other.test/lib") {
		t.Error("a domain names its hosts, and a wider pattern none")
	}
	if remotes, _ := (Env{NoProxy: "git.test"}).Remotes(t.Context(), []string{"example.com/lib"}); remotes != nil {
		t.Errorf("public modules opened %v", remotes)
	}
}
