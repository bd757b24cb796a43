package preset

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/secret"
)

func loadGo(ctx context.Context, a *Access) error {
	env, err := gotool.ReadEnv(ctx)
	if err != nil {
		return err
	}
	return a.AddGo(env)
}

// AddGo relays the module proxies and opens the checksum database of env.
// Version-control hosts stay closed, so "direct" is dropped from GOPROXY.
func (a *Access) AddGo(env gotool.Env) error {
	var goproxy strings.Builder
	for i, proxy := range env.Proxies {
		separator := ","
		if proxy.SkipOnError {
			separator = "|"
		}
		goproxy.WriteString(a.relay(fmt.Sprintf("go-%d", i+1), proxy.URL, proxy.Login) + separator)
		if proxy.URL.Scheme != "file" {
			if err := a.allow(proxy.URL, "go", true); err != nil {
				return fmt.Errorf("GOPROXY: %w", err)
			}
		}
	}
	// A last entry of "off" would hide the proxy's own answer in go's errors.
	proxies := strings.TrimRight(goproxy.String(), ",|")
	if proxies == "" {
		proxies = "off"
	}
	sumDB, err := a.addSumDB(env.SumDB)
	a.Env = append(slices.Clip(a.Env), "GOPROXY="+proxies, "GOSUMDB="+sumDB, "GONOSUMDB="+env.NoSumDB, "GONOPROXY="+env.NoProxy, "GOVCS=*:off")
	return err
}

// AddPrivateModules opens the git hosts that GOPRIVATE names, for fetches only,
// and reports whether modules need any. No sandbox that runs a repository's code may get them.
func (a *Access) AddPrivateModules(ctx context.Context, env gotool.Env, modules []string) (bool, error) {
	remotes, settings := env.Remotes(ctx, modules)
	if len(remotes) == 0 {
		return false, nil
	}
	for _, remote := range remotes {
		if err := a.allow(remote.URL, "go", true); err != nil {
			return false, fmt.Errorf("GOPRIVATE: %w", err)
		}
		a.Policy.Registries = append(slices.Clip(a.Policy.Registries), egress.Registry{
			URL: remote.URL, Credential: remote.Credential, Repositories: remote.Serves, Insecure: remote.Insecure, Advice: remote.Advice,
		})
	}
	a.Env = slices.Concat(a.Env, settings)
	a.Policy.Advice = "if it holds the repositories of private modules, add it to GOPRIVATE"
	return true, nil
}

func (a *Access) relay(name string, u *url.URL, login secret.Login) string {
	return a.addRelay(egress.Relay{Name: name, URL: u, Credential: login.Authorization(), Advice: gotool.ProxyLoginAdvice})
}

// addSumDB takes GOSUMDB, "NAME[+KEY] [URL]", and returns its value for the sandbox.
func (a *Access) addSumDB(setting string) (string, error) {
	fields := strings.Fields(setting)
	switch {
	case len(fields) == 0 || setting == "off":
		return setting, nil
	case len(fields) > 1:
		u, login, err := secret.SplitURL(fields[1])
		if err != nil {
			return "", fmt.Errorf("GOSUMDB is %w", err)
		}
		return fields[0] + " " + a.relay("go-sum", u, login), nil
	}
	name, _, _ := strings.Cut(setting, "+")
	return setting, a.allowConfigured("https://"+name, "go")
}
