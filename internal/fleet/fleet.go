// Package fleet keeps many repositories moving, from a registry to a green pull request.
//
// In each cycle every subject gets a look: a registry or an organisation is listed, an image
// scanned and mapped, a repository scanned and its change taken one step further. A look reads
// the database and the forge and does what is missing, so it can be killed and repeated. Only a
// repository's look writes to its forge. What needs a sandbox is a job of its own.
package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/riverqueue/river"
	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fleet/shelf"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// Fleet is the state that all processes share.
type Fleet struct {
	Store    *store.Store
	Shelf    shelf.Shelf
	Settings config.Fleet
	// Process names this one in the audit log.
	Process string

	// person is who asks, if not this process's user.
	person string
}

// Open connects to the fleet of the settings. What they do not put elsewhere is in dir.
func Open(ctx context.Context, settings config.Fleet, dir string) (*Fleet, error) {
	address, err := settings.Database.Read(ctx, "fleet.database")
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	f := &Fleet{Settings: settings, Process: fmt.Sprintf("%.60s/%d", host, os.Getpid())}
	if f.Shelf.Backend = shelf.Dir(filepath.Join(dir, "artifacts")); settings.Artifacts.URL != "" {
		if f.Shelf.Backend, err = shelf.OpenBucket(ctx, settings.Artifacts); err != nil {
			return nil, err
		}
	}
	if f.Store, err = store.Open(ctx, address, dir); err != nil {
		return nil, err
	}
	f.Shelf.Use = f.Store.Use
	return f, nil
}

// Exists reports whether there is a fleet to open.
func Exists(settings config.Fleet, dir string) bool {
	_, err := os.Stat(store.File(dir))
	return err == nil || settings.Database.IsSet()
}

// Close ends its connections.
func (f *Fleet) Close() { f.Store.Close() }

// Controller is a process that works for a fleet. It alone holds credentials.
type Controller struct {
	*Fleet
	Operator config.Operator
	Forges   connect.Servers
	Machine  Machine
	// Work is this machine's directory for checkouts and unfinished runs.
	Work string
	Log  *slog.Logger
	// DryRun writes to no forge, asks no model and tells nobody.
	DryRun bool

	queue      *river.Client[*sql.Tx]
	registries image.Registries
	severity   finding.Severity
	listeners  []listener
	logServers []logServer
	knowledge  knowledgeCache
	metrics    metrics
}

// Duties say what a process does.
type Duties struct {
	// Schedule begins cycles and hands out work. One process is enough, and two do no harm.
	Schedule bool
	Work     bool
	// Once ends after one cycle, when nothing is left to do but wait.
	Once bool
	// Listener serves webhooks, health and metrics. It may be nil.
	Listener net.Listener
	// Dashboard takes the listener's other requests. It may be nil.
	Dashboard http.Handler
}

// Run does the duties until ctx ends, and then lets running jobs finish or hands them back.
func (c *Controller) Run(ctx context.Context, duties Duties) error {
	if err := c.prepare(ctx); err != nil {
		return err
	}
	defer c.knowledge.replace(nil)
	ctx, end := context.WithCancel(ctx)
	defer end()
	group, ctx := errgroup.WithContext(ctx)
	if duties.Listener != nil {
		group.Go(func() error { return c.serve(ctx, duties) })
	}
	if duties.Work {
		group.Go(func() error { return c.work(ctx) })
	}
	if duties.Schedule {
		group.Go(func() error {
			defer end()
			return c.schedule(ctx, duties.Once)
		})
	}
	return group.Wait()
}

// prepare reports what is wrong with the settings before any work begins.
func (c *Controller) prepare(ctx context.Context) (err error) {
	if c.severity, err = finding.ParseSeverity(c.Settings.Severity); err != nil {
		return fault.Input("fleet.severity: %w", err)
	}
	if err := c.checkNames(); err != nil {
		return err
	}
	if c.listeners, err = openListeners(ctx, c.Settings.Notify); err != nil {
		return err
	}
	if c.logServers, err = openLogServers(ctx, c.Settings.CI.Logs); err != nil {
		return err
	}
	if c.registries, err = c.Machine.Registries(ctx); err != nil {
		return err
	}
	_, done, err := c.borrowKnowledge(ctx)
	if err != nil {
		return err
	}
	done()
	c.metrics = newMetrics(c.Store)
	c.queue, err = river.NewClient(c.Store.Driver, &river.Config{Logger: c.Log})
	return cmp.Or(err, disk.MkdirUnversioned(c.Work))
}

func (c *Controller) checkNames() error {
	s := c.Settings
	if len(s.Registries)+len(s.Organisations)+len(s.Repositories)+len(s.Hunts) == 0 {
		return fault.Input("there is nothing to look after; name registries, organisations or repositories under fleet in %s, as docs/fleet.md shows", cmp.Or(c.Operator.File, "config.yaml in caulk's config directory, usually ~/.config/caulk"))
	}
	names := slices.Concat(s.Organisations, s.Repositories)
	for _, rule := range s.Sources {
		names = append(names, strings.ReplaceAll(rule.Repository, nameSlot, "name"))
	}
	for _, h := range s.Hunts {
		if names = append(names, h.Repository); !filepath.IsLocal(h.Dir) {
			return fault.Input("fleet.hunts: the dir %q lies outside its repository; write it like lib/parser", h.Dir)
		}
	}
	for _, name := range names {
		if _, err := c.Forges.Find(name); err != nil {
			return fmt.Errorf("fleet: %w", err)
		}
	}
	return nil
}

// The roles in the audit log, besides those of agents.
const (
	controllerRole = "controller"
	personRole     = "person"
)

// announce writes to the audit log what the controller is about to do with a credential.
func (c *Controller) announce(ctx context.Context, action, subject, credential, detail string) error {
	c.Log.Info(action, "subject", subject, "detail", detail)
	return c.Store.Announce(ctx, store.Entry{Process: c.Process, Role: controllerRole, Action: action, Subject: subject, Credential: credential, Detail: detail})
}

func explain(err error) string { return text.Shorten(secret.Redact(text.Line(err.Error())), 1000) }

// digest stands for some values in a comparison.
func digest(values ...any) string {
	encoded, _ := json.Marshal(values) // they are plain data
	return fmt.Sprintf("%.12x", sha256.Sum256(encoded))
}
