package run

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"time"
)

// EventKind is what an Event reports.
type EventKind string

// The kinds of event. Progress is shown, but not kept.
const (
	Began    EventKind = "began"
	Ended    EventKind = "ended"
	Progress EventKind = "progress"
	Note     EventKind = "note"
	Warning  EventKind = "warning"
	Found    EventKind = "found"
	// Action is one thing that the agent named by Step did.
	Action EventKind = "action"
)

// Event is one thing that happened. Terminals and events.jsonl get the same ones.
type Event struct {
	Time time.Time `json:"time"`
	Kind EventKind `json:"kind"`
	// Step names the work that began or ended.
	Step string `json:"step,omitempty"`
	// Status is passed, failed or skipped.
	Status   string `json:"status,omitempty"`
	Message  string `json:"message,omitempty"`
	Duration int64  `json:"duration_ms,omitempty"`

	Done  int64 `json:"-"`
	Total int64 `json:"-"`
}

// Emit receives events. It must be safe to call from several goroutines.
type Emit func(Event)

// Send stamps and delivers an event. A nil Emit drops it.
func (emit Emit) Send(event Event) {
	if emit != nil {
		event.Time = time.Now().UTC()
		emit(event)
	}
}

// Notef reports something worth knowing.
func (emit Emit) Notef(format string, args ...any) {
	emit.Send(Event{Kind: Note, Message: fmt.Sprintf(format, args...)})
}

// Warnf reports something that the user may have to act on.
func (emit Emit) Warnf(format string, args ...any) {
	emit.Send(Event{Kind: Warning, Message: fmt.Sprintf(format, args...)})
}

// Begin reports that a step began, and returns the function that ends it.
func (emit Emit) Begin(step string) (end func(status, message string)) {
	began := time.Now()
	emit.Send(Event{Kind: Began, Step: step})
	return func(status, message string) {
		emit.Send(Event{Kind: Ended, Step: step, Status: status, Message: message, Duration: time.Since(began).Milliseconds()})
	}
}

// Step reports work as one step, which passes with the message that work returns.
func (emit Emit) Step(step string, work func() (string, error)) error {
	end := emit.Begin(step)
	message, err := work()
	switch {
	case errors.Is(err, context.Canceled) || errors.Is(err, ErrStopped):
		end("skipped", "interrupted")
	case err != nil:
		end("failed", "")
	default:
		end("passed", message)
	}
	return err
}

// Record returns an Emit that keeps events in the run before passing them on.
func (d *Dir) Record(show Emit) Emit {
	return func(event Event) {
		if event.Kind != Progress {
			d.Append(EventsFile, event)
		}
		if show != nil {
			show(event)
		}
	}
}

// Events returns the events so far.
func (d *Dir) Events() []Event { return slices.Collect(Lines[Event](d, EventsFile)) }

// Lines reads what Append wrote. A line that a kill cut short is passed over.
func Lines[T any](d *Dir, name string) iter.Seq[T] {
	return func(yield func(T) bool) {
		f, err := os.Open(d.File(name))
		if err != nil {
			return
		}
		defer f.Close()
		lines := bufio.NewScanner(f)
		for lines.Buffer(nil, 1<<20); lines.Scan(); {
			var value T
			if json.Unmarshal(lines.Bytes(), &value) == nil && !yield(value) {
				return
			}
		}
	}
}

// Append adds a line of JSON to a log of the run. A log that cannot be written
// stops nothing; the next checkpoint will fail for the same reason.
func (d *Dir) Append(name string, v any) {
	line, err := json.Marshal(v)
	if err != nil {
		return
	}
	f, err := os.OpenFile(d.File(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer f.Close()
	_, _ = f.Write(append(line, '\n'))
}
