package image

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
)

// Naming returns Registries that may reach an image's registry at a private
// address too. It is for what the operator typed, never for a repository's text.
func (r Registries) Naming(image string) Registries {
	if reference, err := parseReference(image); err == nil {
		r.Policy = naming(r.Policy, reference.Context().Registry)
	}
	return r
}

func naming(policy egress.Policy, registry name.Registry) egress.Policy {
	for _, port := range []uint16{443, 80} {
		if d, err := egress.ParseDestination(registry.RegistryStr(), port); err == nil {
			policy.Named = append(slices.Clip(policy.Named), d)
		}
	}
	return policy
}

// route returns where a repository is read, and the policy for that.
func (r Registries) route(repository name.Repository) (name.Repository, egress.Policy, error) {
	for _, key := range slices.Sorted(maps.Keys(r.Mirrors)) {
		written := strings.ToLower(key)
		if written == "default" { // the registry of names that have none
			written = name.DefaultRegistry
		}
		if from, err := name.NewRegistry(written); err != nil || !strings.EqualFold(from.Name(), repository.RegistryStr()) {
			continue
		}
		var options []name.Option
		address, isPlain := strings.CutPrefix(strings.TrimPrefix(r.Mirrors[key], "https://"), "http://")
		if isPlain {
			options = append(options, name.Insecure)
		}
		host, prefix, _ := strings.Cut(address, "/")
		mirror, err := name.NewRegistry(host, options...)
		if err != nil || host == "" {
			return repository, r.Policy, fault.Input("images.mirrors: the mirror of %s is not HOST[:PORT][/PATH]; correct it, and leave its login to `docker login`", key)
		}
		return mirror.Repo(path.Join(prefix, repository.RepositoryStr())), naming(r.Policy, mirror), nil
	}
	return repository, r.Policy, nil
}
