package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

// mostAttempts are made at a job that keeps failing, or that keeps killing its worker.
const mostAttempts = 5

var errWorkerDied = errors.New("it was begun several times, and never came to an end; see whether its worker runs out of memory")

// isFinal reports whether another attempt at a job would be of no use.
func isFinal(ctx context.Context, err error, attempt int) bool {
	return !isInterrupted(ctx, err) && (fault.IsInput(err) || ctx.Err() != nil || attempt >= mostAttempts)
}

// outage is a failure of the forge, the shelf or a server of logs, which is no job's own.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// waitOut puts a job off during an outage, until it is some hours old.
func waitOut(err error, created time.Time) error {
	const patience, longestWait = 6 * time.Hour, 5 * time.Minute
	_, isPutOff := errors.AsType[putOff](err)
	isLasting := errors.Is(err, fs.ErrNotExist) || errors.Is(err, forge.ErrNotFound) || errors.Is(err, store.ErrStopped) || fault.IsInput(err)
	if _, isOutage := errors.AsType[outage](err); isOutage && !isPutOff && !isLasting && time.Since(created) < patience {
		return fmt.Errorf("%w: %w", putOff{time.Now().Add(min(time.Since(created)/4+backoff(1), longestWait))}, err)
	}
	return err
}

// newTask gives a job the same directories whenever this machine takes it up.
func (c *Controller) newTask(ctx context.Context, repository, key string) (task Task, remove func(), _ error) {
	dir := filepath.Join(c.Work, key)
	task = Task{Name: repository, Source: filepath.Join(dir, "source"), Run: filepath.Join(dir, "run"), Severity: c.severity, Show: LogEvents(c.Log.With("subject", repository), c.DryRun)}
	lessons, err := c.Store.LessonsFor(ctx, repository)
	for _, lesson := range lessons {
		task.Lessons += lesson.Text + "\n"
	}
	return task, func() { _ = disk.RemoveAll(dir) }, cmp.Or(err, os.MkdirAll(dir, 0o700))
}

// RunAtWork returns the directory of the run that a process with that work directory has for a change, or "".
func RunAtWork(work string, change store.Change) string {
	var found []string
	if change.State.In(store.Fixing, store.Repairing) {
		job := map[store.State]string{store.Fixing: fmt.Sprintf("fix-%d-%d", change.ID, change.Attempt), store.Repairing: fmt.Sprintf("repair-%d-%d", change.ID, change.CI.Rounds)}
		found, _ = fs.Glob(os.DirFS(work), job[change.State]+"-*/run")
	}
	if len(found) == 0 {
		return ""
	}
	return filepath.Join(work, found[0])
}

// RunsAtWork returns the runs in a work directory, of changes and of hunts.
func RunsAtWork(work string) (runs []*run.Dir) {
	found, _ := fs.Glob(os.DirFS(work), "*/run")
	for _, name := range found {
		if dir, err := run.Open(filepath.Join(work, name)); err == nil && dir.Manifest.State == run.Running {
			runs = append(runs, dir)
		}
	}
	return runs
}

// checkOut points the task's Source at a checkout of a commit.
func (c *Controller) checkOut(ctx context.Context, task *Task, commit string) (checkout git.History, _ error) {
	place, err := c.Forges.Find(task.Name)
	if err != nil {
		return "", err
	}
	err = c.respectLimit(ctx, place.Server, func() (err error) {
		if commit == "" {
			commit, err = defaultHead(ctx, place)
		}
		if err == nil {
			checkout, err = c.clone(ctx, place, commit, task.Source)
		}
		return err
	})
	if task.Source = string(checkout); err != nil {
		return "", outage{err}
	}
	return checkout, nil
}

func defaultHead(ctx context.Context, place connect.Place) (string, error) {
	about, err := place.Read.Repository(ctx, place.Path)
	if err != nil {
		return "", err
	}
	return place.Read.Head(ctx, place.Path, about.DefaultBranch)
}

// withBudget does a task within what the day's cap leaves, and records its agents. With nothing left, it has no model.
func (c *Controller) withBudget(ctx context.Context, task Task, change int64, work func(Task) error) error {
	before, job, day := agentsOf(task.Run), strings.ToLower(rand.Text()), time.Now()
	if limit := float64(c.Settings.Caps.DailyCost); c.DryRun {
		task.Agents.Model = agent.NoModel
	} else if limit > 0 {
		granted, err := c.Store.Reserve(ctx, job, day, limit, cmp.Or(float64(c.Operator.Agents.Limits.Run.Cost), limit/dailyShares))
		if err != nil {
			return err
		}
		if task.Agents.MaxCost = config.Money(before.Cost + granted); granted == 0 {
			task.Agents = agent.Choice{Model: agent.NoModel}
		}
	}
	err := work(task)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second) // what a stopped job has spent counts too
	defer cancel()
	after := agentsOf(task.Run)
	failures := []error{err}
	if after.Cost > before.Cost || task.Agents.MaxCost > 0 {
		failures = append(failures, c.Store.Settle(ctx, job, day, after.Cost-before.Cost))
	}
	for _, r := range after.Agents {
		if !slices.ContainsFunc(before.Agents, func(old agent.Record) bool { return old.ID == r.ID && old.Spent == r.Spent }) {
			failures = append(failures, c.recordAgent(ctx, task.Name, change, r))
		}
	}
	return cmp.Or(failures...)
}

// isPenniless reports whether the day's cap has taken a task's model away.
func (c *Controller) isPenniless(task Task) bool {
	return task.Agents.Model == agent.NoModel && len(c.Operator.Models) > 0 && !c.DryRun
}

func agentsOf(path string) agent.Summary {
	dir, err := run.Open(path)
	if err != nil {
		return agent.Summary{}
	}
	return *cmp.Or(agent.SummaryOf(dir), &agent.Summary{})
}

func (f *Fleet) auditAgent(ctx context.Context, subject string, r agent.Record) error {
	return f.Store.Audit(ctx, store.Entry{
		Process: f.Process, Role: r.Role, Action: "ask-model", Subject: subject, Credential: "the key of " + r.Model,
		Detail: fmt.Sprintf("%s %s, after %s at a cost of %s", r.ID, r.Ending(), text.Count(int(r.Spent.Turns), "turn"), report.Money(r.Spent.Cost)),
	})
}

func (c *Controller) recordAgent(ctx context.Context, repository string, change int64, r agent.Record) error {
	err := c.auditAgent(ctx, repository, r)
	if err != nil || r.Retrospective == "" || change == 0 { // a hunt's would tell of its bugs
		return err
	}
	return c.remember(ctx, store.Change{ID: change, Repository: repository}, store.Retrospective, r.Role, r.Retrospective)
}

func (c *Controller) remember(ctx context.Context, change store.Change, cause store.Cause, about, words string) error {
	e := store.Experience{Repository: change.Repository, Change: change.ID, Cause: cause, About: text.Shorten(about, 100), Text: text.Shorten(words, 1000)}
	return c.Store.Remember(ctx, digest(e), e)
}

// LogEvents sends a run's events to a log. By default only its warnings show, and its steps if a person waits for them.
func LogEvents(log *slog.Logger, isWatched bool) run.Emit {
	return func(e run.Event) {
		switch {
		case e.Kind == run.Warning:
			log.Warn(e.Message)
		case e.Kind == run.Began && isWatched:
			log.Info(string(e.Kind), "step", e.Step)
		case e.Kind != run.Progress:
			log.Debug(string(e.Kind), "step", e.Step, "status", e.Status, "message", e.Message)
		}
	}
}

// dailyShares is into how many parts the daily cap is cut, for jobs with no limit of their own.
const dailyShares = 4
