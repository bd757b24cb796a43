package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/fleet/store"
)

// patience is how long a request waits for work to end that it has stopped.
const patience = 20 * time.Second

// action is something that an operator does. A page then goes back to where it was, and says done.
type action struct {
	pattern, done string
	do            func(*http.Request) (any, error)
}

type stopped struct {
	// Idle is false if some work is still ending.
	Idle bool `json:"idle"`
}

func (s *server) actions() []action {
	onFleet := func(do func(context.Context, *fleet.Fleet, int64, *http.Request) (any, error)) func(*http.Request) (any, error) {
		return func(r *http.Request) (any, error) {
			if err := s.source.NeedFleet(); err != nil {
				return nil, err
			}
			return do(r.Context(), s.source.Fleet.As(personOf(r).credential), number(r.PathValue("id")), r)
		}
	}
	onChange := func(decide func(*fleet.Fleet, context.Context, int64) (store.Change, error)) func(*http.Request) (any, error) {
		return onFleet(func(ctx context.Context, f *fleet.Fleet, id int64, _ *http.Request) (any, error) {
			change, err := decide(f, ctx, id)
			return change.Public(), err
		})
	}
	onLesson := func(decision store.Decision) func(*http.Request) (any, error) {
		return onFleet(func(ctx context.Context, f *fleet.Fleet, id int64, _ *http.Request) (any, error) {
			return f.DecideLesson(ctx, id, decision)
		})
	}
	plainly := func(do func(*fleet.Fleet, context.Context) error) func(*http.Request) (any, error) {
		return onFleet(func(ctx context.Context, f *fleet.Fleet, _ int64, _ *http.Request) (any, error) {
			return struct{}{}, do(f, ctx)
		})
	}
	return []action{
		{"/changes/{id}/approve", "Approved. caulk pushes this diff, and no other.", onFleet(func(ctx context.Context, f *fleet.Fleet, id int64, r *http.Request) (any, error) {
			change, err := f.Approve(ctx, id, r.FormValue("diff"))
			return change.Public(), err
		})},
		{"/changes/{id}/refuse", "Refused. It comes back only if its findings change.", onChange((*fleet.Fleet).Refuse)},
		{"/changes/{id}/retry", "It is queued to be fixed anew.", onChange((*fleet.Fleet).Retry)},
		{"/lessons/{id}/accept", "Accepted. Agents get it with their instructions from now on.", onLesson(store.Accepted)},
		{"/lessons/{id}/reject", "Rejected. No agent gets it.", onLesson(store.Rejected)},
		{"/lessons/learn", "The last 90 days have been gone through.", onFleet(func(ctx context.Context, f *fleet.Fleet, _ int64, _ *http.Request) (any, error) {
			return f.Learn(ctx, time.Now().AddDate(0, 0, -90), nil)
		})},
		{"/cycle", "The next cycle begins now.", plainly((*fleet.Fleet).CycleNow)},
		{"/resume", "The fleet goes on.", plainly((*fleet.Fleet).Resume)},
		{"/stop", "Everything has been told to stop.", func(r *http.Request) (any, error) {
			return s.awaitStop(r, func(ctx context.Context) error {
				_, err := s.source.StopAll(ctx, personOf(r).credential)
				return err
			})
		}},
		{"/runs/{run}/stop", "The run has been told to stop.", func(r *http.Request) (any, error) {
			record, err := s.source.Open(r.Context(), r.PathValue("run"))
			if err != nil {
				return nil, err
			}
			return s.awaitStop(r, record.Stop)
		}},
	}
}

// awaitStop goes on though the browser goes away.
func (s *server) awaitStop(r *http.Request, stop func(context.Context) error) (stopped, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), patience)
	defer cancel()
	err := stop(ctx)
	if errors.Is(err, context.DeadlineExceeded) && (s.source.Fleet == nil || r.PathValue("run") != "" || s.isStopped(r.Context())) {
		return stopped{}, nil
	}
	return stopped{err == nil}, err
}

func (s *server) isStopped(ctx context.Context) bool {
	if s.source.Fleet == nil {
		return false
	}
	at, _ := s.source.Fleet.Store.Moment(ctx, store.Stopped)
	return !at.IsZero()
}

func (s *server) perform(a action) http.HandlerFunc {
	return s.orFail(func(w http.ResponseWriter, r *http.Request) error {
		result, err := a.do(r)
		switch {
		case errors.Is(err, store.ErrOvertaken):
			return fault.Input("%w", err)
		case err != nil:
		case isAPI(r):
			writeJSON(w, http.StatusOK, result)
		default:
			s.door.tell(r, a.done)
			http.Redirect(w, r, ownPath(r.PostFormValue("back")), http.StatusSeeOther)
		}
		return err
	})
}

// ownPath keeps a redirect on this server.
func ownPath(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "" || u.Host != "" || len(u.Path) < 2 || u.Path[0] != '/' || u.Path[1] < 'a' || u.Path[1] > 'z' {
		return "/"
	}
	return (&url.URL{Path: path.Clean(u.Path), RawQuery: u.Query().Encode()}).String()
}
