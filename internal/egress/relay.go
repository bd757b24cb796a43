package egress

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/secret"
)

// Relay is a registry that a sandbox reads at an address of caulk's, over plain
// HTTP. The sandbox can only read paths below URL, never sees Credential, and
// never reaches the storage hosts that the registry redirects to.
type Relay struct {
	Name string
	// URL is http, https or file.
	URL *url.URL
	// Credential defaults to that of the policy's registry at URL.
	Credential secret.Authorization
	// Immutable and Advice are as for a Registry.
	Immutable func(name string) bool
	Advice    string
}

func (r Relay) host() string { return r.Name + ".relay.caulk.internal" }

// Address is the registry's URL inside a sandbox.
func (r Relay) Address() string { return "http://" + r.host() }

// relayAt returns the relay that has the address d.
func (p Policy) relayAt(d Destination) (Relay, bool) {
	i := slices.IndexFunc(p.Relays, func(r Relay) bool { return d.Port == portHTTP && strings.EqualFold(r.host(), d.Host.name) })
	if i < 0 {
		return Relay{}, false
	}
	return p.Relays[i], true
}

// forReads is the policy by which the host reads registries for a sandbox.
func (p Policy) forReads() Policy {
	reads := p.WithPublic()
	for _, relay := range p.Relays {
		if d, err := DestinationOf(relay.URL); err == nil {
			reads.Named = append(slices.Clip(reads.Named), d)
		}
	}
	return reads
}

func (g *Gate) serveRelay(w http.ResponseWriter, r *http.Request, relay Relay) {
	name := r.URL.Path
	if !isRead(r.Method) || !isPlain(name) {
		writeFailure(w, g.refuse(relay.host(), errors.New("a relayed registry takes only GET and HEAD requests for plain paths")))
		return
	}
	if relay.URL.Scheme == "file" {
		g.record(Decision{Destination: relay.host(), Allowed: true, Reason: "a configured registry on the host's disk"})
		serveRelayedFile(w, r, relay.URL.Path, strings.TrimPrefix(name, "/"))
		return
	}
	target := *relay.URL
	target.Path, target.RawPath = strings.TrimSuffix(target.Path, "/")+name, strings.TrimSuffix(target.EscapedPath(), "/")+r.URL.EscapedPath()
	if registry, found := g.policy.RegistryFor(r.Method, &target); found && !relay.Credential.IsSet() {
		relay.Credential = registry.Credential
	}
	g.answer(w, r, read{Registry: Registry{URL: relay.URL, Credential: relay.Credential, Immutable: relay.Immutable, Advice: relay.Advice}, target: &target})
}

func serveRelayedFile(w http.ResponseWriter, r *http.Request, dir, name string) {
	f, err := os.OpenInRoot(dir, name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		http.NotFound(w, r)
		return
	}
	_, _ = io.Copy(w, f)
}
