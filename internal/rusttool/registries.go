package rusttool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// Registry is a sparse registry that the operator's cargo knows by name.
type Registry struct {
	// Variable starts the names of its environment variables.
	Variable string
	// Index may hold a login.
	Index string
	Token secret.Authorization
}

type registrySettings struct{ Index, Token string }

const registryPrefix = "CARGO_REGISTRIES_"

// Registries returns the alternative registries in cargo's settings and the
// environment. No credential provider is run, and git indexes are left out.
func Registries(ctx context.Context) ([]Registry, error) {
	configured, err := setting[map[string]registrySettings](ctx, "registries")
	if err != nil {
		return nil, err
	}
	saved, err := savedTokens()
	if err != nil {
		return nil, err
	}
	merged := map[string]registrySettings{}
	for _, layer := range []map[string]registrySettings{configured, saved} {
		for name, r := range layer {
			variable := registryPrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			merged[variable] = registrySettings{cmp.Or(r.Index, merged[variable].Index), cmp.Or(r.Token, merged[variable].Token)}
		}
	}
	for _, entry := range os.Environ() {
		name, index, _ := strings.Cut(entry, "=")
		if variable, isIndex := strings.CutSuffix(name, "_INDEX"); isIndex && strings.HasPrefix(name, registryPrefix) {
			merged[variable] = registrySettings{index, merged[variable].Token}
		}
	}
	var registries []Registry
	for _, variable := range slices.Sorted(maps.Keys(merged)) {
		if index, isSparse := strings.CutPrefix(merged[variable].Index, "sparse+"); isSparse {
			registry := Registry{Variable: variable, Index: index}
			if token := cmp.Or(os.Getenv(variable+"_TOKEN"), merged[variable].Token); token != "" {
				registry.Token = secret.NewAuthorization(token)
			}
			registries = append(registries, registry)
		}
	}
	return registries, nil
}

// savedTokens reads what `cargo login` wrote.
func savedTokens() (map[string]registrySettings, error) {
	home, _ := os.UserHomeDir()
	if home = cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(home, ".cargo")); !filepath.IsAbs(home) {
		return nil, nil
	}
	for _, name := range []string{"credentials", "credentials.toml"} {
		data, err := os.ReadFile(filepath.Join(home, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		var file struct{ Registries map[string]registrySettings }
		if toml.Unmarshal(text.Decode(data), &file) != nil { // the error could quote a token
			return nil, fmt.Errorf("%s is not valid TOML; mend it", filepath.Join(home, name))
		}
		return file.Registries, nil
	}
	return nil, nil
}
