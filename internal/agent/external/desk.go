package external

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/external/dialect"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// desk is the host's side of one program. Its handlers only hand in jobs: all
// work on the session is done by the goroutine that attends, one job at a time.
type desk struct {
	session *agent.Session
	relay   *model.Relay
	routes  []model.Route
	// ownTools lets the model call tools that the program runs itself.
	ownTools bool
	jobs     chan job

	ledger
	// rejections are the server's objections to the last requests, since one was answered.
	rejections []error
}

// job is work for the session. Its error ends the program.
type job func(context.Context) error

func newDesk(s *agent.Session, ownTools bool, routes ...model.Route) (*desk, error) {
	entries, err := s.Entries()
	if err != nil {
		return nil, err
	}
	return &desk{session: s, relay: model.NewRelay(s.Model().Endpoint), routes: routes, ownTools: ownTools, jobs: make(chan job), ledger: ledgerOf(entries)}, nil
}

func (d *desk) close() { d.relay.Close() }

func (d *desk) isOver() bool {
	_, answered := d.session.Closing()
	return answered
}

func (d *desk) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(mcpPath, inTurn(make(chan struct{}, mostOpenCalls), d.toolServer()))
	asking := make(chan struct{}, 1)
	for _, route := range d.routes {
		if route.Provider() == d.session.Model().Endpoint.Provider {
			mux.Handle("POST "+string(route), inTurn(asking, d.proxy(route)))
		}
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		dialect.Refuse(w, http.StatusNotFound, errors.New("caulk passes on only requests for a reply, in the protocol of the model's provider"))
	})
	return mux
}

// inTurn bounds the bodies that the host holds at once.
func inTurn(seats chan struct{}, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case seats <- struct{}{}:
			defer func() { <-seats }()
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

var errEnded = errors.New("the agent's work has ended")

// handIn waits for a job's result while the program does. It must not wait longer: the job may be closing the program's sandbox.
func handIn[T any](waiting context.Context, d *desk, work func(context.Context) (T, error)) (result T, _ error) {
	done := make(chan T, 1)
	select {
	case d.jobs <- func(ctx context.Context) error {
		defer close(done)
		result, err := work(ctx)
		if err == nil {
			done <- result
		}
		return err
	}:
	case <-waiting.Done():
		return result, errEnded
	}
	select {
	case result, succeeded := <-done:
		if succeeded {
			return result, nil
		}
	case <-waiting.Done():
	}
	return result, errEnded
}

// exit is how a program ended. The error is its sandbox's.
type exit struct {
	status int
	err    error
	output *text.Tail
}

// attend runs a program and does its jobs, until it exits or the work is over. In that case it ends the sandbox.
func (d *desk) attend(ctx context.Context, box *sandbox.Sandbox, program sandbox.Command) (end exit, err error) {
	exited := make(chan exit)
	go func() {
		var end exit
		end.output = text.NewTail(1200)
		program.Service, program.Stdout = true, end.output
		end.status, end.err = box.Exec(program)
		exited <- end
	}()
	for err == nil && !d.isOver() {
		select {
		case end := <-exited:
			return end, context.Cause(ctx)
		case work := <-d.jobs:
			err = work(ctx)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	box.End()
	<-exited
	return exit{}, err
}

// blame returns nil for a program that ended well. Any other counts as a model that failed, so the run can be resumed.
func (d *desk) blame(name string, end exit) error {
	how := fmt.Sprintf("%s exited with status %d", name, end.status)
	switch {
	case len(d.rejections) > 0:
		return d.rejections[len(d.rejections)-1]
	case end.err != nil:
		how = fmt.Sprintf("the sandbox of %s ended: %v", name, end.err)
	case end.status == 0:
		return nil
	}
	return model.Error{Trouble: model.Rejected, Message: fmt.Sprintf("%s; check models.*.cli. Its output ends:\n%s", how, text.Block(strings.TrimSpace(string(end.output.Bytes()))))}
}
