package preset

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/secret"
)

// Source adds presets to the operator's rules when they are first needed, since asking a tool takes time.
type Source struct {
	Base Access
	// Has names the presets that are in Base.
	Has []string
	// CacheDir keeps the files that registries never change.
	CacheDir string

	mu     sync.Mutex
	loaded map[string]Access
	gates  map[string]*egress.Gate
}

// For returns the operator's rules with the named presets.
func (s *Source) For(ctx context.Context, names ...string) (Access, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	key := strings.Join(names, " ")
	if access, known := s.loaded[key]; known {
		return access, nil
	}
	access := s.Base
	access.Policy.CacheDir = s.CacheDir
	for _, name := range names {
		if slices.Contains(s.Has, name) {
			continue
		}
		if err := access.Add(ctx, name); err != nil {
			return Access{}, err
		}
	}
	if s.loaded == nil {
		s.loaded, s.gates = map[string]Access{}, map[string]*egress.Gate{}
	}
	s.loaded[key], s.gates[key] = access, egress.NewGate(access.Policy.WithPublic(), egress.HostNetwork(), func(egress.Decision) {})
	return access, nil
}

// Client returns a preset's access, with a client by which the host reads its
// registries and public addresses. The client adds each registry's credential,
// and fails with egress.ErrLogin where a registry wants another.
func (s *Source) Client(ctx context.Context, name string) (Access, *http.Client, error) {
	access, err := s.For(ctx, name)
	if err != nil {
		return access, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return access, &http.Client{Transport: explaining{s.gates[name], access, name}, CheckRedirect: secret.DropLoginOnRedirect, Timeout: 5 * time.Minute}, nil
}

// explaining turns a registry's status 401 into an error that says what to set.
type explaining struct {
	gate   *egress.Gate
	access Access
	preset string
}

func (e explaining) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := e.gate.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	registry, found := e.access.Policy.RegistryFor(request.Method, request.URL)
	for _, u := range e.access.Registries {
		if open := (egress.Registry{URL: u, Advice: loginAdvice(e.preset)}); !found {
			_, found = open.Below(request.URL)
			registry = open
		}
	}
	if !found {
		return response, nil
	}
	_ = response.Body.Close()
	return nil, fmt.Errorf("%s failed: %w", request.URL.Host, registry.LoginError())
}
