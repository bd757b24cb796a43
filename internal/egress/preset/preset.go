// Package preset opens the registries of one ecosystem. It asks the operator's
// own tool where they are, so that mirrors work and no registry is named here.
package preset

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/tree"
)

// Access is a policy with the environment that makes tools use it.
type Access struct {
	Policy egress.Policy
	Env    []string
	// Home holds settings files for the sandbox's home directory.
	Home tree.Edits
	// Registries holds, for the host's own reading, where each preset's registry is:
	// under the preset's name, and under names such as "npm @scope" for further ones.
	Registries map[string]*url.URL
}

type loader func(context.Context, *Access) error

func loaders() map[string]loader {
	return map[string]loader{"go": loadGo, "npm": loadNPM, "pypi": loadPyPI, "cargo": loadCargo, "apt": loadAPT, "apk": loadAPK, "maven": loadMaven}
}

// Names lists the presets.
func Names() []string { return slices.Sorted(maps.Keys(loaders())) }

// Add widens the access by the named preset.
func (a *Access) Add(ctx context.Context, name string) error {
	load := loaders()[strings.ToLower(name)]
	if load == nil {
		return fault.Input("there is no preset %q; choose from %s", name, strings.Join(Names(), ", "))
	}
	if err := load(ctx, a); err != nil {
		return fmt.Errorf("preset %s: %w", name, err)
	}
	return nil
}

// allow opens a URL's host and port. A configured host may have a private
// address; one that a registry merely links to may not.
func (a *Access) allow(u *url.URL, preset string, configured bool) error {
	d, err := egress.DestinationOf(u)
	if err != nil {
		return err
	}
	// A rule for an address would name it, and so open a private one.
	if !configured && (d.Host.IsLocalhost() || !(egress.Policy{}).WithPublic().Decide(d).Allowed) {
		return nil
	}
	rule, err := egress.ParseAllow(d.String(), "preset "+preset)
	if rule = rule.ForReads(); err != nil || slices.Contains(a.Policy.Allow, rule) {
		return err
	}
	a.Policy.Allow = append(slices.Clip(a.Policy.Allow), rule)
	if configured {
		a.Policy.Named = append(slices.Clip(a.Policy.Named), d)
	}
	return nil
}

// allowConfigured opens a configured registry, and drops any login.
func (a *Access) allowConfigured(raw, preset string) error {
	u, _, err := secret.SplitURL(raw)
	if err != nil {
		return fmt.Errorf("the configured registry is %w", err)
	}
	return a.allow(u, preset, true)
}

// addRegistry opens a configured registry, and keeps it under name. A login in
// raw counts unless there is a credential. It returns the URL without that login.
func (a *Access) addRegistry(preset, name, raw string, credential secret.Authorization) (*url.URL, error) {
	u, login, err := secret.SplitURL(raw)
	if err != nil {
		return nil, fmt.Errorf("the configured registry is %w", err)
	}
	if !credential.IsSet() {
		credential = login.Authorization()
	}
	if credential.IsSet() {
		a.Policy.Registries = append(slices.Clip(a.Policy.Registries), egress.Registry{URL: u, Credential: credential, Advice: loginAdvice(preset)})
	}
	registries := map[string]*url.URL{name: u}
	maps.Copy(registries, a.Registries)
	a.Registries = registries
	return u, a.allow(u, preset, true)
}

// addRelay has the host read a registry for the sandbox, and returns its URL in there.
func (a *Access) addRelay(relay egress.Relay) string {
	relay.Advice = cmp.Or(relay.Advice, loginAdvice(strings.Split(relay.Name, "-")[0]))
	a.Policy.Relays = append(slices.Clip(a.Policy.Relays), relay)
	return relay.Address()
}

func loginAdvice(preset string) string {
	return map[string]string{
		"npm":   "set a valid one in ~/.npmrc, as //HOST/PATH/:_authToken=TOKEN",
		"pypi":  "put a valid one into the index's URL in pip's settings, or into ~/.netrc",
		"cargo": "set a valid token with `cargo login --registry NAME`, or in CARGO_REGISTRIES_NAME_TOKEN",
		"maven": "set a valid one in ~/.m2/settings.xml, as a <server> with the repository's id",
	}[preset]
}

// addHomeFile adds a settings file for the sandbox. It must hold no credential.
func (a *Access) addHomeFile(name string, content []byte) {
	home := tree.Edits{}
	maps.Copy(home, a.Home)
	home[name] = tree.NewFile(tree.Regular, content)
	a.Home = home
}

// ask runs a tool where no repository's settings can reach it.
func ask(ctx context.Context, env []string, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("asking %s for its registry failed; install it, or name the hosts with --allow: %w", program, err)
	}
	return strings.TrimSpace(string(out)), nil
}
