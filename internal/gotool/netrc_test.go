package gotool

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/caulk-project/caulk/internal/secret"
)

func TestAProxyGetsOnlyItsOwnNetrcLogin(t *testing.T) {
	t.Setenv("NETRC", filepath.Join(t.TempDir(), "netrc"))
	const netrc = "machine a.test login a password 1\r\n# machine c.test\nmachine b.test\n login b\n password 2\nmachine c.test\ndefault\nlogin any password 3\n"
	if err := os.WriteFile(os.Getenv("NETRC"), []byte(netrc), 0o600); err != nil {
		t.Fatal(err)
	}
	proxies, err := parseProxies("a.test,https://b.test/go,https://own:4@a.test,http://a.test,c.test,a.test:8443")
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []secret.Login{secret.NewLogin("a", "1"), secret.NewLogin("b", "2"), secret.NewLogin("own", "4"), {}, {}, {}} {
		if got := proxies[i].Login; got.IsSet() != want.IsSet() || got.IsSet() && got.BasicAuth() != want.BasicAuth() {
			t.Errorf("%s has the wrong login", proxies[i].URL)
		}
	}
}
