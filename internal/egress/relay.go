package egress

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/caulk-project/caulk/internal/secret"
)

const maxErrorBodyBytes = 16 << 10

// Relay is a registry that the host reads for a sandbox. The sandbox can only
// GET paths below URL, never sees Login, and never reaches the storage hosts
// that the registry redirects to.
type Relay struct {
	Name string
	// URL is http, https or file.
	URL   *url.URL
	Login secret.Login
}

func (r Relay) host() string { return r.Name + ".relay.caulk.internal" }

// Address is the registry's URL inside a sandbox.
func (r Relay) Address() string { return "http://" + r.host() }

func (p Policy) forRelays() Policy {
	relays := Policy{Allow: p.Allow, Deny: p.Deny, anyPublic: true}
	for _, relay := range p.Relays {
		if d, err := DestinationOf(relay.URL); err == nil {
			relays.Named = append(relays.Named, d)
		}
	}
	return relays
}

func (g *Gate) serveRelay(w http.ResponseWriter, r *http.Request, relay Relay) {
	name := r.URL.Path
	if r.Method != http.MethodGet || path.Clean(name) != name || strings.ContainsAny(name, `\;%`) {
		decision := Decision{Destination: relay.host(), Reason: "a relayed registry takes only GET requests for plain paths"}
		g.record(decision)
		writeFailure(w, Refusal{decision})
		return
	}
	if relay.URL.Scheme == "file" {
		g.record(Decision{Destination: relay.host(), Allowed: true, Reason: "a configured registry on the host's disk"})
		serveRelayedFile(w, r, relay.URL.Path, strings.TrimPrefix(name, "/"))
		return
	}
	response, err := g.fetch(r, relay, name)
	if err != nil {
		g.noteFailure(r.Context(), relay.URL.Host, err)
		writeFailure(w, err)
		return
	}
	defer response.Body.Close()
	if status := response.StatusCode; status != http.StatusOK {
		if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusUnauthorized {
			g.noteFailure(r.Context(), relay.URL.Host, fmt.Errorf("status %d", status))
		}
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
		message := relay.Login.Scrub(string(body))
		if base := strings.Trim(relay.URL.Path, "/"); base != "" { // some registries take a token there
			message = strings.ReplaceAll(message, "/"+base+"/", "/")
		}
		http.Error(w, message, status)
		return
	}
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	if _, err := io.Copy(w, response.Body); err != nil {
		g.noteFailure(r.Context(), relay.URL.Host, err)
		panic(http.ErrAbortHandler) // a cut download must not look whole
	}
}

func (g *Gate) fetch(r *http.Request, relay Relay, name string) (*http.Response, error) {
	target := *relay.URL
	target.Path, target.RawPath = strings.TrimSuffix(target.Path, "/")+name, strings.TrimSuffix(target.EscapedPath(), "/")+r.URL.EscapedPath()
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	if relay.Login.IsSet() {
		request.Header.Set("Authorization", relay.Login.BasicAuth())
	}
	client := http.Client{Transport: g.relayGate, CheckRedirect: secret.DropLoginOnRedirect}
	response, err := client.Do(request)
	return response, secret.WithoutURL(err)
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
