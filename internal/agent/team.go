package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const defaultParallel = 4

var (
	// defaultLimits are for what neither the operator nor the role's file sets.
	defaultLimits    = config.AgentLimits{Time: config.Duration(20 * time.Minute), Turns: 40, ToolCalls: 150, Repeats: 8, NetworkRequests: 100, Tokens: 5_000_000}
	defaultRunLimits = config.AgentLimits{Time: config.Duration(2 * time.Hour), Tokens: 50_000_000}
)

// Site is the run that a team works on.
type Site struct {
	Dir     *run.Dir
	Emit    run.Emit
	Manager *sandbox.Manager
	// Isolation raises the level of every role. With Weak it is taken as it is, also where that lowers one.
	Isolation sandbox.Level
	Weak      bool
	Limits    sandbox.Limits
	// Settings have the repository's and the operator's instructions.
	Settings  config.Project
	LogEgress func(egress.Decision)
}

// Team is the agents of one run, which share its limits.
type Team struct {
	Agency
	Site
	slots chan struct{}
	// open reads what the run has spent, when the first agent starts.
	open   sync.Once
	budget *budget
	shift  time.Time
	// busy is the run's clock, which goes while any agent is at work.
	busy stopwatch

	mu sync.Mutex
	// down holds the models that no request can reach.
	down map[*Model]error
	// failure is the last error of a model's that ended an agent.
	failure error
}

// Team returns the agents of a run, with what they have spent on it so far.
func (a Agency) Team(site Site) *Team {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(site.Settings.Instructions)), slices.Sorted(maps.Keys(site.Settings.Orders))) {
		if a.HasModel() && name != config.AllRoles && !role.Exists(name) {
			site.Emit.Warnf("instructions: there is no role %q; docs/agents.md lists them", name)
		}
	}
	return &Team{Agency: a, Site: site, slots: make(chan struct{}, cmp.Or(a.Settings.Parallel, defaultParallel)), down: map[*Model]error{}}
}

// Failure returns the last error of a model's that ended an agent of this team, or nil.
func (t *Team) Failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure
}

// Wave is how many agents of a long queue should be started at once, so that others, such as reporters, get a seat.
func (t *Team) Wave() int { return max(cap(t.slots)-1, min(cap(t.slots), 2)) }

// AtWork counts the agents that are at work now.
func (t *Team) AtWork() int { return len(t.slots) }

// IsOver reports whether the agent with that ID has come to an end that is final.
func (t *Team) IsOver(id string) bool {
	var r Record
	return t.Dir.Load(path.Join(agentsDir, id, recordFile), &r) == nil && r.IsOver()
}

// Verdict is what a pipeline makes of a submission.
type Verdict struct {
	Accepted bool
	// Text goes back to the model.
	Text string
	// Final ends the work of a role that may submit many times.
	Final bool
}

// VerdictOn tells an agent how a proof of its change came out. One that neither holds nor fails is nothing that the agent can mend.
func VerdictOn(proven, refuted bool, evidence string) Verdict {
	switch {
	case proven:
		return Verdict{Accepted: true, Text: "Proven."}
	case refuted:
		return Verdict{Text: "The proof fails.\n" + Quote("evidence", evidence)}
	}
	return Verdict{Final: true, Text: "The proof is incomplete, for a reason that is not in your change.\n" + Quote("evidence", evidence)}
}

// Job is one agent's task. The ID names it within its run: a job whose ID has a record goes on from there.
type Job[T any] struct {
	ID    string
	Brief string
	// Place is called when the first tool needs the sandbox.
	Place func(context.Context) (Place, error)
	// Tools are the pipeline's own. The agent gets those that its role lists.
	Tools []Tool
	// Check judges a submission. With none, all that has the right shape is accepted. A Mistake uses up no round.
	Check func(ctx context.Context, w *Workspace, submission T) (Verdict, error)
	// Rounds bounds the submissions that are turned down; zero sets no bound.
	Rounds int
	// Brisk cuts the role's turns and time to a quarter.
	Brisk bool
	// News returns what has happened since it was last called, or "".
	News func() string
}

// Outcome is how an agent ended, with the submissions that were accepted.
type Outcome[T any] struct {
	Record
	Results []T
}

// Result returns the last submission that was accepted.
func (o Outcome[T]) Result() (result T, found bool) {
	if len(o.Results) == 0 {
		return result, false
	}
	return o.Results[len(o.Results)-1], true
}

// Run has an agent do a job, whose role the team must have. A limit or a model
// that fails is part of the outcome; the error is the machine's, or the context's.
func Run[T any](ctx context.Context, t *Team, r role.Role[T], job Job[T]) (Outcome[T], error) {
	t.open.Do(func() {
		t.budget, t.shift = newBudget(OfRun, t.Agency.Settings.Limits.Run, cmp.Or(SummaryOf(t.Dir), &Summary{}).Spent), time.Now()
	})
	s := &Session{team: t, post: t.posts[r.Name], dir: path.Join(agentsDir, job.ID), rounds: job.Rounds, news: job.News}
	if job.Brisk {
		s.post.Limits.Turns, s.post.Limits.Time = min(max(s.post.Limits.Turns/4, 4), s.post.Limits.Turns), s.post.Limits.Time/4
	}
	submit := NewTool(role.Submit, r.Submit, func(ctx context.Context, w *Workspace, submission T) (string, error) {
		verdict := Verdict{Accepted: true, Text: "Taken."}
		if job.Check != nil {
			var err error
			if verdict, err = job.Check(ctx, w, submission); err != nil {
				return "", err
			}
		}
		s.verdict = &verdict
		return verdict.Text, nil
	})
	err := s.run(ctx, job.Brief, append(slices.Clip(job.Tools), submit), job.Place)
	outcome := Outcome[T]{Record: s.record}
	for _, input := range s.talk.accepted {
		var result T
		if json.Unmarshal([]byte(s.RedactJSON(input)), &result) == nil {
			outcome.Results = append(outcome.Results, result)
		}
	}
	return outcome, err
}

type slotKey struct{}

// seat waits until fewer than the most agents are at work. One that another
// is waiting for, such as a proof's, takes that one's place.
func (t *Team) seat(ctx context.Context) (_ context.Context, leave func(), _ error) {
	if ctx.Value(slotKey{}) != nil {
		return ctx, func() {}, nil
	}
	select {
	case t.slots <- struct{}{}:
		return context.WithValue(ctx, slotKey{}, true), func() { <-t.slots }, nil
	case <-ctx.Done():
		return ctx, nil, context.Cause(ctx)
	}
}

// noteFailure reports whether the error is the first of its kind.
func (t *Team) noteFailure(m *Model, err error, forGood bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	isNews := t.failure == nil || t.failure.Error() != err.Error()
	if t.failure = err; forGood {
		t.down[m] = err
	}
	return isNews
}

func (t *Team) outage(m *Model) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.down[m]
}
