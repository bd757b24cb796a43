package git

import (
	"context"
	"net/url"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/text"
)

var shortSSH = text.Pattern(`^(?:[^/@]+@)?(\[[^/]+\]|[^/:]+):`)

// admit judges a remote by the policy for caulk's own connections, which git makes by itself.
func admit(ctx context.Context, remote string) error {
	host, port := "", uint16(22)
	if u, err := url.Parse(remote); err == nil && (u.Host != "" || u.Scheme == "file") {
		host, port = u.Host, map[string]uint16{"http": 80, "https": 443, "git": 9418, "ssh": 22, "git+ssh": 22}[u.Scheme]
	} else if match := shortSSH().FindStringSubmatch(remote); match != nil {
		host = match[1]
	}
	if host == "" || !egress.HasPerimeter() {
		return nil
	}
	d, err := egress.ParseDestination(host, port)
	if err != nil {
		return err
	}
	return egress.CheckOwn(ctx, d)
}
