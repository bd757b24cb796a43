package image

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/caulk-project/caulk/internal/fault"
)

const (
	maxListed = 500_000
	maxPages  = 10_000
)

// Tags lists a repository's tags. A tag or digest after its name is passed over.
func (r Registries) Tags(ctx context.Context, repository string) ([]string, error) {
	reference, err := parseReference(repository)
	if err != nil {
		return nil, err
	}
	s, err := r.connect(reference.Context())
	if err != nil {
		return nil, err
	}
	defer s.close()
	pages, err := s.Lister(ctx, s.repository)
	var tags []string
	if err == nil {
		tags, err = readPages(pages.HasNext, func() ([]string, error) {
			page, err := pages.Next(ctx)
			if err != nil {
				return nil, err
			}
			return page.Tags, nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("listing the tags of %s: %w", repository, explainPull(err))
	}
	return tags, nil
}

// Catalog lists a registry's repositories, without the registry's name.
func (r Registries) Catalog(ctx context.Context, registry string) ([]string, error) {
	parsed, err := name.NewRegistry(registry, name.StrictValidation)
	if err != nil {
		return nil, fault.Input("%.200q does not name a registry; write it as HOST or HOST:PORT", registry)
	}
	const anyRepository = "any/name"
	s, err := r.connect(parsed.Repo(anyRepository))
	if err != nil {
		return nil, err
	}
	defer s.close()
	pages, err := s.Catalogger(ctx, s.repository.Registry)
	var listed, own []string
	if err == nil {
		listed, err = readPages(pages.HasNext, func() ([]string, error) {
			page, err := pages.Next(ctx)
			if err != nil {
				return nil, err
			}
			return page.Repos, nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("listing the repositories of %s, which not every registry allows (then name them one by one): %w", registry, explainPull(err))
	}
	mirrorsPath := strings.TrimSuffix(s.repository.RepositoryStr(), anyRepository)
	for _, repository := range listed {
		if repository, ok := strings.CutPrefix(repository, mirrorsPath); ok {
			own = append(own, repository)
		}
	}
	return own, nil
}

func readPages(more func() bool, next func() ([]string, error)) ([]string, error) {
	var all []string
	for pages := 1; more(); pages++ {
		page, err := next()
		if err != nil {
			return nil, err
		}
		if all = append(all, page...); len(all) > maxListed || pages > maxPages {
			return nil, fmt.Errorf("the list exceeds the limit of %d names or %d pages", maxListed, maxPages)
		}
	}
	return all, nil
}
