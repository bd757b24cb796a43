package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

const maxRetrospective = 1500

// ErrDeclined ends a session whose model will not do the task.
var ErrDeclined = errors.New("the model declined")

// Session is one agent at work. It enforces the limits, the tool list and the
// hook, and keeps the transcript, whichever Driver talks to the model.
type Session struct {
	team   *Team
	post   post
	dir    string
	rounds int
	news   func() string

	tools     []Tool
	workspace *Workspace
	budget    *budget
	// untimed outlasts the agent's time, so a submission that was made in time is judged.
	untimed context.Context //nolint:containedctx // see above
	end     context.CancelCauseFunc

	// resumes counts the times that the conversation was taken up again after the server had failed for long.
	resumes atomic.Int64

	// calling lets one tool run at a time, and guards verdict, that on the submission in hand.
	calling sync.Mutex
	verdict *Verdict

	mu         sync.Mutex
	record     Record
	transcript transcript
	talk       conversation
	written    time.Time
	clock      clock
}

func (s *Session) run(ctx context.Context, brief string, tools []Tool, place func(context.Context) (Place, error)) (err error) {
	dir := s.team.Dir
	if s.tools, err = s.post.choose(tools); err != nil {
		return err
	}
	if err := os.MkdirAll(dir.File(s.dir), 0o700); err != nil {
		return err
	}
	var entries []Entry
	if s.transcript, entries, err = openTranscript(dir.File(path.Join(s.dir, transcriptFile))); err != nil {
		return err
	}
	defer s.transcript.file.Close()
	for _, e := range entries {
		s.talk.apply(e, s.changes)
	}
	if dir.Load(path.Join(s.dir, recordFile), &s.record) == nil && s.record.IsOver() {
		return nil
	}
	s.budget = newBudget(OfAgent, s.post.Limits, spentIn(entries))
	s.record = Record{
		ID: path.Base(s.dir), Role: s.post.Name, Model: s.post.model.String(), Began: cmp.Or(s.record.Began, time.Now().UTC()), Shift: s.team.shift.UTC(), End: Working,
		Priced: s.post.model.Price.Input > 0, Spent: spentIn(entries), Transcript: path.Join(s.dir, transcriptFile),
	}
	if len(s.post.Tools) > 0 {
		s.record.Isolation = s.Isolation()
	}
	ctx, leave, err := s.team.seat(ctx)
	if err != nil {
		return err
	}
	defer leave()
	s.written = time.Now()
	if err := s.save(); err != nil {
		return err
	}
	if len(entries) == 0 {
		if err := s.write(Entry{Kind: Task, System: s.Redact(s.prompt()), Text: s.Redact(clip(brief, 4*s.maxResult())) + s.allowance()}); err != nil {
			return err
		}
	}
	return s.conclude(ctx, s.drive(ctx, place))
}

func (s *Session) drive(ctx context.Context, place func(context.Context) (Place, error)) error {
	s.untimed = ctx
	ctx, s.end = context.WithCancelCause(ctx)
	defer s.end(nil)
	busy, release := s.team.busy.hold()
	defer release()
	ofRun, own := s.team.budget.limits.Time, s.post.Limits.Time
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(ofRun)-busy, Limit{OfRun, "time", ofRun.String()})
	defer cancel()
	s.clock.ends = time.Now().Add(time.Duration(own) - time.Duration(s.record.Spent.Time)*time.Millisecond)
	s.clock.alarm = time.AfterFunc(time.Until(s.clock.ends), func() { s.end(Limit{OfAgent, "time", own.String()}) })
	defer s.clock.alarm.Stop()
	s.workspace = &Workspace{session: s, find: place}
	defer s.workspace.close()
	driver := s.post.model.driver
	if len(s.post.Tools) == 0 {
		driver = loop{}
	}
	err := driver.Drive(ctx, s)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// conclude records the end, and returns the errors that are not the agent's.
func (s *Session) conclude(ctx context.Context, err error) error {
	limit, limited := errors.AsType[Limit](err)
	trouble, failed := errors.AsType[model.Error](err)
	r := &s.record
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.talk.closing != nil && (err == nil || limited || failed || errors.Is(err, ErrDeclined)): // only the retrospective was left
		r.Limit = s.talk.closing.Limit
	case limited:
		r.Limit = &limit
	case errors.Is(err, ErrDeclined):
		r.End = Declined
	case failed:
		r.End, r.Error = Failed, s.Redact(fmt.Sprintf("%s: %s", s.post.model, trouble.Message))
		if s.team.noteFailure(s.post.model, model.Error{Trouble: trouble.Trouble, Message: s.Redact(trouble.Message)}, trouble.Trouble == model.Lasting || trouble.Trouble == model.Passing) {
			s.team.Emit.Warnf("%s", r.Error)
		}
	case err != nil:
		return err
	}
	switch {
	case r.Limit != nil:
		r.End = Limited
	case r.End != Working:
	case len(s.talk.accepted) > 0:
		r.End = Submitted
	default:
		r.End = Nothing
	}
	r.Accepted, r.Retrospective = len(s.talk.accepted), clip(strings.TrimSpace(s.retrospective()), maxRetrospective)
	s.Show("%s (%s, %s tokens)", r.Ending(), text.Count(int(r.Spent.Turns), "turn"), text.Amount(r.Spent.Tokens.Total()))
	return s.save()
}

func (s *Session) save() error { return s.team.Dir.Save(path.Join(s.dir, recordFile), s.record) }

// write adds an entry, whose text must be redacted, but for its calls, and whose spending must be settled.
func (s *Session) write(e Entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	e.Time, e.Spent.Time, s.written = now.UTC(), now.Sub(s.written).Milliseconds(), now
	s.talk.apply(e, s.changes)
	s.record.Spent = s.record.Spent.Plus(e.Spent)
	return s.transcript.add(s.forTheRecord(e))
}

// hold is budget.hold for the agent's limits and the run's together.
func (s *Session) hold(ctx context.Context, most Spent) (func(used Spent), error) {
	own, err := s.budget.hold(ctx, most)
	if err != nil {
		return nil, err
	}
	shared, err := s.team.budget.hold(ctx, most)
	if err != nil {
		own(Spent{})
		return nil, err
	}
	return func(used Spent) { own(used); shared(used) }, nil
}

// take spends an amount that is known beforehand.
func (s *Session) take(ctx context.Context, amount Spent) error {
	settle, err := s.hold(ctx, amount)
	if err == nil {
		settle(amount)
	}
	return err
}

// Show prints one progress line.
func (s *Session) Show(format string, args ...any) {
	s.team.Emit.Send(run.Event{Kind: run.Action, Step: s.record.ID, Message: text.Shorten(text.Line(s.Redact(fmt.Sprintf(format, args...))), 160)})
}

// Isolation is the level of the agent's sandbox.
func (s *Session) Isolation() sandbox.Level {
	if s.team.Weak {
		return s.team.Isolation
	}
	level := sandbox.Stronger(s.post.Isolation, s.team.Isolation)
	if s.post.model.CLI.Kind != "" {
		return sandbox.Stronger(level, sandbox.GVisor)
	}
	return level
}
