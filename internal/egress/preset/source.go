package preset

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/secret"
)

// ErrOffline is the answer of a Source that may not use the network.
var ErrOffline = errors.New("--offline allows no download")

// Source adds presets to the operator's rules when they are first needed, since asking a tool takes time.
type Source struct {
	Base Access
	// Has names the presets that are in Base.
	Has     []string
	Offline bool

	mu     sync.Mutex
	loaded map[string]Access
	gates  map[string]*egress.Gate
}

// For returns the operator's rules with the named presets.
func (s *Source) For(ctx context.Context, names ...string) (Access, error) {
	if s.Offline {
		return Access{}, ErrOffline
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	key := strings.Join(names, " ")
	if access, known := s.loaded[key]; known {
		return access, nil
	}
	access := s.Base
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
// registries and public addresses. The client adds each registry's credential.
func (s *Source) Client(ctx context.Context, name string) (Access, *http.Client, error) {
	access, err := s.For(ctx, name)
	if err != nil {
		return access, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return access, &http.Client{Transport: s.gates[name], CheckRedirect: secret.DropLoginOnRedirect, Timeout: 5 * time.Minute}, nil
}
