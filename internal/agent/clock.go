package agent

import (
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/text"
)

// stopwatch adds up the time during which anybody holds it.
type stopwatch struct {
	mu      sync.Mutex
	holders int
	since   time.Time
	total   time.Duration
}

// hold returns the time so far.
func (w *stopwatch) hold() (sofar time.Duration, release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.holders++; w.holders == 1 {
		w.since = time.Now()
	}
	return w.total + time.Since(w.since), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.holders--; w.holders == 0 {
			w.total += time.Since(w.since)
		}
	}
}

// clock is an agent's own time. It stands still while caulk prepares something for it.
type clock struct {
	alarm *time.Timer
	ends  time.Time
}

// offClock runs work that is not the agent's doing, such as a build that all agents share.
func (s *Session) offClock(work func() error) error {
	s.mu.Lock()
	began := time.Now()
	wasRunning := s.clock.alarm.Stop()
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if wasRunning {
			s.clock.ends, s.written = s.clock.ends.Add(time.Since(began)), s.written.Add(min(time.Since(began), time.Since(s.written)))
			s.clock.alarm.Reset(time.Until(s.clock.ends))
		}
	}()
	return work()
}

// OffClock runs work that does not count against the agent's time.
func (w *Workspace) OffClock(work func() error) error { return w.session.offClock(work) }

// warning tells an agent that its end is near, while it can still submit.
func (s *Session) warning() string {
	const fewTurns = 3
	limits, spent := s.post.Limits, s.budget.total()
	s.mu.Lock()
	defer s.mu.Unlock()
	turns := int64(limits.Turns) - 1 - spent.Turns
	switch {
	case len(s.post.Tools) == 0 || turns < 1:
		return ""
	case turns <= fewTurns:
		return "\n\nYou have " + text.Count(int(turns), "turn") + " left for calls. Submit what you have."
	case time.Until(s.clock.ends) < time.Duration(limits.Time)/8 || spent.ToolCalls > int64(limits.ToolCalls)*9/10 || spent.Tokens.Total() > int64(limits.Tokens)*9/10:
		return "\n\nYour time, calls or tokens are nearly used up. Submit what you have."
	}
	return ""
}
