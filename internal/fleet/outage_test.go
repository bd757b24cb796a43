package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/fleet/fleettest"
	"github.com/caulk-project/caulk/internal/fleet/shelf"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/image/imagetest"
)

// shakyShelf refuses its first write and its first read.
type shakyShelf struct {
	shelf.Backend
	written, read atomic.Bool
}

var errDown = errors.New("connection refused")

func (s *shakyShelf) Put(ctx context.Context, key string, content io.ReadSeeker, size int64) error {
	if !s.written.Swap(true) {
		return errDown
	}
	return s.Backend.Put(ctx, key, content, size)
}

func (s *shakyShelf) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	if !s.read.Swap(true) {
		return nil, errDown
	}
	return s.Backend.Get(ctx, key)
}

func TestAnOutageOfTheShelfLosesNoFix(t *testing.T) {
	r := newRig(t, "")
	r.push("app", "main", "a v1.0.0")
	runs := make(chan string, 10)
	r.before = func(_ context.Context, task Task) error { runs <- task.Run; return nil }
	c := r.controller()
	shaky := &shakyShelf{Backend: c.Shelf.Backend}
	c.Shelf.Backend = shaky
	change := r.awaitState(r.serve(c, nil), store.Watching)
	if len(runs) != 2 {
		t.Fatalf("the fix was started %d times, want twice", len(runs))
	}
	if first, second := <-runs, <-runs; first != second || change.Attempt != 1 || !shaky.read.Load() || r.pulls() != 1 {
		t.Errorf("want one run taken up again, and one pull request; got %+v", change)
	}
}

func TestAnOutageOfARegistryClosesNoFindingAndHoldsUpNoRepository(t *testing.T) {
	registry := imagetest.StartFor(t, "")
	var isDown atomic.Bool
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Address})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if isDown.Load() {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			forward.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(proxy.Close)
	r := newRig(t, fmt.Sprintf("  registries: [{host: %q}]", proxy.Listener.Addr()))
	r.adviseOnZlib("DEB-1", "1.2")
	_, err := registry.Push("base:1.0", debianWith(t, "1.1", time.Time{}))
	must(t, err)
	r.cycle()

	isDown.Store(true)
	_, err = registry.Push("base:1.1", debianWith(t, "1.2", time.Time{}))
	must(t, err)
	r.push("app", "main", "a v1.0.0")
	c := r.serve(r.controller(), nil)
	r.awaitState(c, store.Watching)
	await := func(findings, troubles int) {
		t.Helper()
		must(t, fleettest.Eventually(t.Context(), func() error {
			found, findErr := c.Store.Findings(t.Context(), store.Search{ID: "DEB-1", Limit: 10})
			status, err := c.Status(t.Context())
			if len(found) != findings || len(status.Troubled) != troubles {
				return errors.Join(findErr, err, fmt.Errorf("found %+v, with the troubles %+v", found, status.Troubled))
			}
			return nil
		}))
	}
	await(1, 2) // the registry and its image
	isDown.Store(false)
	await(0, 0)
}
