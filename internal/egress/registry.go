package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// ErrLogin is in the error for a registry that wants a login, or refuses the one it got.
var ErrLogin = errors.New("status 401")

// Registry is a package registry that a sandbox reads at its real address, so
// that lockfiles name it as usual. The gate itself answers connections to that
// address, lets only reads through, and adds the credential to those below URL.
type Registry struct {
	URL        *url.URL
	Credential secret.Authorization
	// Immutable, if set, picks the paths below URL that may be kept in the policy's CacheDir.
	Immutable func(name string) bool
	// Repositories, if set, makes it a git host. The credential then goes only
	// to fetches of the repositories, such as /team/lib.git, that it picks.
	Repositories func(name string) bool
	// Insecure passes over the server's certificate.
	Insecure bool
	// Advice says where the login is set.
	Advice string
}

// LoginError explains status 401.
func (r Registry) LoginError() error {
	problem := "it wants a login, and none is set for it"
	if r.Credential.IsSet() {
		problem = "it refused the login"
	}
	return fmt.Errorf("%s (%w); %s", problem, ErrLogin, cmp.Or(r.Advice, "set a valid one in the package manager's own settings"))
}

func (r Registry) isAt(d Destination) bool {
	own, err := DestinationOf(r.URL)
	return err == nil && own == d
}

// Below returns the rest of u's path, if it is plain and lies below the registry's URL on the same origin.
func (r Registry) Below(u *url.URL) (name string, ok bool) {
	d, err := DestinationOf(u)
	if err != nil || !r.isAt(d) || u.Scheme != r.URL.Scheme || !isPlain(cmp.Or(strings.TrimSuffix(u.Path, "/"), "/")) {
		return "", false
	}
	base, asked := segments(strings.TrimSuffix(r.URL.EscapedPath(), "/")), segments(u.EscapedPath())
	if len(asked) < len(base) || !slices.Equal(asked[:len(base)], base) {
		return "", false
	}
	return "/" + strings.Join(asked[len(base):], "/"), true
}

// segments splits before it unescapes: to a server, %2F may or may not end a segment.
func segments(escaped string) []string {
	parts := strings.Split(escaped, "/")
	for i, part := range parts {
		parts[i], _ = url.PathUnescape(part) // EscapedPath gives only valid escapes
	}
	return parts
}

// isPlain reports whether every server takes an unescaped path for the same place.
func isPlain(name string) bool {
	return path.Clean(name) == name && !strings.ContainsAny(name, `\;%`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// covers reports whether a request is a read that the credential is meant for.
func (r Registry) covers(method string, u *url.URL) bool {
	name, ok := r.Below(u)
	switch {
	case !ok:
		return false
	case r.Repositories == nil:
		return isRead(method)
	}
	repository, ok := fetchedRepository(method, name, u.RawQuery)
	return ok && r.Repositories(repository)
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// fetchedRepository knows the requests of git's smart protocol, and the one by which go finds a repository.
func fetchedRepository(method, name, query string) (string, bool) {
	switch method + " " + query {
	case "GET go-get=1":
		return name, true
	case "GET service=git-upload-pack":
		return strings.CutSuffix(name, "/info/refs")
	case "POST ":
		return strings.CutSuffix(name, "/git-upload-pack")
	}
	return "", false
}

// registryAt returns the first registry at d.
func (p Policy) registryAt(d Destination) (Registry, bool) {
	i := slices.IndexFunc(p.Registries, func(r Registry) bool { return r.isAt(d) })
	if i < 0 {
		return Registry{}, false
	}
	return p.Registries[i], true
}

// RegistryFor returns the registry that a request reads: of those with the longest URL, the first.
func (p Policy) RegistryFor(method string, u *url.URL) (best Registry, found bool) {
	length := func(r Registry) int { return len(strings.TrimSuffix(r.URL.Path, "/")) }
	for _, r := range p.Registries {
		if r.covers(method, u) && (!found || length(r) > length(best)) {
			best, found = r, true
		}
	}
	return best, found
}

// serveRegistry answers a sandbox's request to origin, where there is a registry.
func (g *Gate) serveRegistry(w http.ResponseWriter, r *http.Request, origin *url.URL, d Destination) {
	target := &url.URL{Scheme: origin.Scheme, Host: origin.Host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	registry, covered := g.policy.RegistryFor(r.Method, target)
	if !covered && !isRead(r.Method) {
		writeFailure(w, g.refuse(d.String(), errors.New("a sandbox may only read a private registry")))
		return
	}
	if decision := g.policy.DecideRequest(r.Method, target); !decision.Allowed && isRead(r.Method) {
		g.record(decision)
		writeFailure(w, Refusal{decision})
		return
	}
	if err := g.withinQuota(d); err != nil {
		writeFailure(w, err)
		return
	}
	if !covered {
		neighbour, _ := g.policy.registryAt(d)
		registry = Registry{URL: &url.URL{Scheme: origin.Scheme, Host: origin.Host}, Advice: "the login for that host does not cover " + shortPath(target.Path)}
		if neighbour.Repositories != nil {
			registry.Advice += "; if that is a private module, add it to GOPRIVATE"
		}
	}
	// A sandbox follows the redirects that it can, since links in the page that it gets are relative to them.
	g.answer(w, r, read{Registry: registry, target: target, handsOver: func(next *url.URL) bool {
		d, err := DestinationOf(next)
		return !covered || err == nil && g.policy.Decide(d).Allowed && !registry.Credential.IsIn(next.String())
	}})
}

// authorise adds the credential of the registry that a request reads, and says so in decision.
func (p Policy) authorise(request *http.Request, decision *Decision) Registry {
	own := request.Header.Get("Authorization") != ""
	decision.WithLogin = own && p.anyPublic // no sandbox has such a policy
	registry, found := p.RegistryFor(request.Method, request.URL)
	if !found {
		return registry
	}
	name, _ := registry.Below(request.URL) // the rest may hold a token
	decision.Request = request.Method + " " + shortPath(name)
	if registry.Credential.IsSet() && !own {
		if request.Header == nil {
			request.Header = http.Header{}
		}
		request.Header.Set("Authorization", registry.Credential.Header())
		decision.WithLogin = true
	}
	return registry
}

func shortPath(name string) string { return text.Shorten(text.Line(name), 160) }
