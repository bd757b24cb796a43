package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/connect"
)

const maxHookBytes = 5 << 20

func (c *Controller) serve(ctx context.Context, duties Duties) error {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /hooks/{forge}", c.takeHook)
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", c.sayIfReady)
	routes.Handle("GET /metrics", promhttp.HandlerFor(c.metrics.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 2}))
	if duties.Dashboard != nil {
		routes.Handle("/", duties.Dashboard)
	}
	c.Log.Info("listening", "address", duties.Listener.Addr().String(), "database", c.Store.Engine())
	return Serve(ctx, duties.Listener, routes)
}

// Serve answers requests until ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // polling makes up for a webhook that is lost
	return nil
}

func (c *Controller) sayIfReady(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	if _, err := c.Store.Moment(ctx, store.Stopped); err != nil {
		http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// takeHook only wakes a repository. Its look asks the forge, so nothing in the body is believed.
func (c *Controller) takeHook(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(c.Forges, func(s *connect.Server) bool { return s.Name == r.PathValue("forge") && s.HookSecret.IsSet() })
	if i < 0 {
		http.Error(w, "no forge of that name has a webhook_secret", http.StatusNotFound)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxHookBytes))
	if err != nil {
		http.Error(w, "the body is cut short, or above the limit of 5 MiB", http.StatusRequestEntityTooLarge)
		return
	}
	server := c.Forges[i]
	path, err := server.Hook(r.Header, body, server.HookSecret)
	if errors.Is(err, forge.ErrSignature) {
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	} else if err != nil {
		http.Error(w, "the body is not one of the forge's events; send them as JSON", http.StatusBadRequest)
		return
	}
	c.metrics.hooks.Inc()
	if place, err := c.Forges.Find(server.Prefix() + path); err == nil {
		// Events come in bursts, which one look serves.
		if err := c.wake(r.Context(), store.Ref{Kind: store.Repository, Name: place.String()}, time.Now().Add(time.Second/2)); err != nil {
			http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
			return
		}
	}
	w.WriteHeader(http.StatusAccepted)
}
