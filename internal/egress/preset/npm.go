package preset

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// loadNPM opens the default registry and those of scopes, and points npm, pnpm and Yarn at them.
func loadNPM(ctx context.Context, a *Access) error {
	settings, err := readNPMSettings(ctx)
	if err != nil {
		return err
	}
	registry, err := settings.open(a, "npm", "registry")
	if err != nil {
		return err
	}
	npmrc, scopes, hosts := "", map[string]map[string]string{}, []string{registry.Hostname()}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		scope, isRegistry := strings.CutSuffix(key, ":registry")
		if !isRegistry || !strings.HasPrefix(scope, "@") {
			continue
		}
		scoped, err := settings.open(a, "npm "+scope, key)
		if err != nil {
			return err
		}
		npmrc += key + "=" + scoped.String() + "\n"
		scopes[scope[1:]], hosts = map[string]string{"npmRegistryServer": scoped.String()}, append(hosts, scoped.Hostname())
	}
	// JSON is YAML. The list only lets Yarn use those of the hosts that are configured without TLS.
	yarnrc, err := json.Marshal(struct {
		Scopes map[string]map[string]string `json:"npmScopes"`
		Hosts  []string                     `json:"unsafeHttpWhitelist"`
	}{scopes, hosts})
	a.addHomeFile(".npmrc", []byte(npmrc))
	a.addHomeFile(".yarnrc.yml", yarnrc)
	a.Env = append(slices.Clip(a.Env), "npm_config_registry="+registry.String(), "pnpm_config_registry="+registry.String(), "YARN_NPM_REGISTRY_SERVER="+registry.String())
	return err
}

// npmSettings holds the operator's own settings, logins included.
type npmSettings map[string]string

// readNPMSettings asks npm only for its default and its files, since it shows no login.
func readNPMSettings(ctx context.Context) (npmSettings, error) {
	listing, err := ask(ctx, []string{"npm_config_update_notifier=false"}, "npm", "config", "list", "--json")
	if err != nil {
		return nil, err
	}
	var said struct{ Registry, Globalconfig, Userconfig string }
	if json.Unmarshal([]byte(listing), &said) != nil {
		return nil, errors.New("npm did not say which registry it uses; name the hosts with --allow")
	}
	settings := npmSettings{"registry": said.Registry}
	for _, name := range []string{said.Globalconfig, said.Userconfig} {
		data, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("reading npm's settings: %w", err)
		}
		settings.addFile(string(text.Decode(data)))
	}
	for _, variable := range os.Environ() {
		const prefix = "npm_config_"
		if key, value, _ := strings.Cut(variable, "="); strings.HasPrefix(strings.ToLower(key), prefix) && value != "" {
			if key = key[len(prefix):]; strings.EqualFold(key, "registry") {
				key = "registry"
			}
			settings[key] = value
		}
	}
	return settings, nil
}

func (s npmSettings) addFile(content string) {
	for line := range strings.Lines(content) {
		key, value, isSetting := strings.Cut(strings.TrimSpace(line), "=")
		if !isSetting || strings.HasPrefix(key, "#") || strings.HasPrefix(key, ";") {
			continue
		}
		if value = strings.TrimSpace(value); len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && value[0] == value[len(value)-1] {
			value = value[1 : len(value)-1]
		} else if at := strings.IndexAny(value, ";#"); at >= 0 {
			value = strings.TrimSpace(value[:at])
		}
		s[expandBraces(strings.Trim(key, "\"' \t"))] = expandBraces(value)
	}
}

// expandBraces replaces ${NAME} and ${NAME?}. A bare $ is part of the value.
func expandBraces(s string) string {
	before, rest, _ := strings.Cut(s, "${")
	name, after, closed := strings.Cut(rest, "}")
	if !closed {
		return s
	}
	return before + os.Getenv(strings.TrimSuffix(name, "?")) + expandBraces(after)
}

// open adds the registry of a setting, with each login that is set for its host.
// A login's path may be wider than the registry's, and archives may lie there.
func (s npmSettings) open(a *Access, name, setting string) (*url.URL, error) {
	registry, _, err := secret.SplitURL(s[setting])
	if err != nil || registry.Host == "" {
		return nil, fault.Input("npm's setting %s is no URL; mend it in your .npmrc", setting)
	}
	var nearest secret.Authorization
	if setting == "registry" {
		nearest = s.login("")
	}
	for _, key := range slices.SortedFunc(maps.Keys(s), byPathLength) {
		at := strings.LastIndex(key, ":")
		if !strings.HasPrefix(key, "//") || at < 0 {
			continue
		}
		place, login := registry.Scheme+":"+strings.TrimSuffix(key[:at], "/")+"/", s.login(key[:at+1])
		if _, added := a.Registries["npm "+place]; login.IsSet() && strings.HasPrefix(place, registry.Scheme+"://"+registry.Host+"/") && !added {
			if _, err := a.addRegistry("npm", "npm "+place, place, login); err != nil {
				return nil, err
			}
		}
		if login.IsSet() && strings.HasPrefix(strings.TrimSuffix(registry.String(), "/")+"/", place) {
			nearest = login
		}
	}
	return a.addRegistry("npm", name, s[setting], nearest)
}

func byPathLength(a, b string) int {
	return cmp.Or(strings.LastIndex(a, ":")-strings.LastIndex(b, ":"), strings.Compare(a, b))
}

func (s npmSettings) login(prefix string) secret.Authorization {
	password, err := base64.StdEncoding.DecodeString(s[prefix+"_password"])
	switch {
	case s[prefix+"_authToken"] != "":
		return secret.NewAuthorization("Bearer " + s[prefix+"_authToken"])
	case s[prefix+"_auth"] != "":
		return secret.NewAuthorization("Basic " + s[prefix+"_auth"])
	case s[prefix+"username"] != "" && len(password) > 0 && err == nil:
		return secret.NewLogin(s[prefix+"username"], string(password)).Authorization()
	}
	return secret.Authorization{}
}
