package egress

import (
	"net/url"

	"github.com/caulk-project/caulk/internal/secret"
)

// Registry is a package registry that a sandbox reads at its real address, so
// that lockfiles name it as usual. The host adds the credential to reads below URL.
type Registry struct {
	URL        *url.URL
	Credential secret.Authorization
}
