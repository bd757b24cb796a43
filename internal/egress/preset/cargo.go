package preset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/rusttool"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

const maxIndexSettingsBytes = 64 << 10

// sampleInPath finds where the path of the sample crate starts to differ from that of others.
var sampleInPath = text.Pattern(`/(cf/g-/|cfg-if)`)

// loadCargo opens the indexes and the hosts that serve their crates. A sandbox
// with Rust already has cargo pointed at the same main index.
func loadCargo(ctx context.Context, a *Access) error {
	main, err := rusttool.Index(ctx)
	if err != nil {
		return err
	}
	registries, err := rusttool.Registries(ctx)
	if err != nil {
		return err
	}
	for _, registry := range registries {
		index, err := a.addRegistry("cargo", "cargo "+registry.Variable, registry.Index, registry.Token)
		if err != nil {
			return err
		}
		// Cargo will not ask a private registry without some token. The host puts in the real one.
		a.Env = append(slices.Clip(a.Env), registry.Variable+"_INDEX=sparse+"+index.String(), registry.Variable+"_TOKEN=added-by-the-host",
			"CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token")
		// A registry that is down must not hold up the projects that do not use it.
		_ = a.allowCrates(ctx, index, registry.Token)
	}
	if _, err := a.addRegistry("cargo", "cargo", main.String(), secret.Authorization{}); err != nil {
		return err
	}
	return a.allowCrates(ctx, main, secret.Authorization{})
}

// allowCrates opens the hosts from which an index has its crates downloaded.
func (a *Access) allowCrates(ctx context.Context, index *url.URL, token secret.Authorization) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	gate := egress.NewGate(a.Policy.WithPublic(), egress.HostNetwork(), func(egress.Decision) {})
	defer gate.Close()
	var visited []*url.URL
	client := &http.Client{Transport: gate, CheckRedirect: func(next *http.Request, previous []*http.Request) error {
		visited = append(visited, next.URL)
		return secret.DropLoginOnRedirect(next, previous)
	}}
	crate, err := sampleCrate(ctx, client, index)
	if err != nil {
		return fmt.Errorf("asking %s where it keeps its crates: %w", index.Host, err)
	}
	if token.IsSet() && crate.Scheme == index.Scheme && crate.Host == index.Host {
		folder := sampleInPath().Split(crate.Path, 2)[0]
		a.Policy.Registries = append(slices.Clip(a.Policy.Registries), egress.Registry{URL: index.ResolveReference(&url.URL{Path: folder + "/"}), Credential: token})
	}
	// Only its redirects matter: a registry need not have this crate.
	if response, err := get(ctx, client, crate); err == nil {
		_ = response.Body.Close()
	}
	for _, u := range append(visited, crate) {
		if err := a.allow(u, "cargo", false); err != nil {
			return err
		}
	}
	return nil
}

// sampleCrate returns where an index would have one small, common crate.
func sampleCrate(ctx context.Context, client *http.Client, index *url.URL) (*url.URL, error) {
	response, err := get(ctx, client, index.JoinPath("config.json"))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("status %d", response.StatusCode)
	}
	var settings struct {
		Download string `json:"dl"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxIndexSettingsBytes)).Decode(&settings); err != nil {
		return nil, fmt.Errorf("reading its config.json: %w", err)
	}
	if !strings.Contains(settings.Download, "{") {
		settings.Download += "/{crate}/{version}/download"
	}
	markers := strings.NewReplacer("{crate}", "cfg-if", "{version}", "1.0.0", "{prefix}", "cf/g-", "{lowerprefix}", "cf/g-", "{sha256-checksum}", "0")
	crate, _, err := secret.SplitURL(markers.Replace(settings.Download))
	if err != nil || crate.Host == "" {
		return nil, errors.New("its config.json has no URL under `dl`")
	}
	return crate, nil
}

func get(ctx context.Context, client *http.Client, u *url.URL) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	return response, secret.WithoutURL(err)
}
