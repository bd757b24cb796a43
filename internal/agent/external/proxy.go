package external

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"

	"github.com/caulk-project/caulk/internal/agent/external/dialect"
	"github.com/caulk-project/caulk/internal/agent/model"
)

const (
	// A request may have this many bytes for each token of the context, and a megabyte more.
	mostBytesPerToken = 16
	// toolPreamble allows for the tokens that a server adds to a prompt.
	toolPreamble = 600
	// mostRejections in a row end the agent. Fewer let a program compact its conversation, or drop a feature.
	mostRejections = 4
)

// outcome is a reply for the program, or why the server gave none.
type outcome struct {
	reply     model.Reply
	rejection error
}

// proxy serves one route. The program sees no byte of the server's: it gets a reply when that is whole, recorded and vetted.
func (d *desk) proxy(route model.Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20+mostBytesPerToken*int64(d.session.Model().Context)))
		if err != nil {
			dialect.Refuse(w, http.StatusRequestEntityTooLarge, err)
			return
		}
		request, err := dialect.Read(route, r.Header, body)
		if err != nil {
			dialect.Refuse(w, http.StatusBadRequest, err)
			return
		}
		gone := func() bool { return r.Context().Err() != nil }
		got, err := handIn(r.Context(), d, func(ctx context.Context) (outcome, error) { return d.reply(ctx, request, gone) })
		if err = cmp.Or(err, got.rejection); err != nil {
			dialect.Refuse(w, http.StatusBadRequest, err)
			return
		}
		request.Answer(w, rand.Text(), got.reply)
	}
}

// reply takes the next reply that is paid for, or pays for one. Gone says whether the program has stopped waiting.
func (d *desk) reply(ctx context.Context, request dialect.Request, gone func() bool) (outcome, error) {
	if err := d.answerSkipped(ctx); err != nil {
		return outcome{}, err
	}
	if len(d.paid) == 0 {
		if err := d.session.CloseIfLastTurn(); err != nil {
			return outcome{}, err
		}
	}
	closing, _ := d.session.Closing()
	request.Confine(dialect.Terms{Endpoint: d.session.Model().Endpoint, Offers: d.offers, Results: d.corrections, Closing: closing})
	if len(d.paid) == 0 {
		err := d.buy(ctx, request)
		if failure, _ := errors.AsType[model.Error](err); failure.Trouble == model.Rejected || failure.Trouble == model.TooLong {
			if d.rejections = append(d.rejections, err); len(d.rejections) < mostRejections {
				return outcome{rejection: err}, nil
			}
		}
		if err != nil {
			return outcome{}, err
		}
	}
	if d.rejections = nil; gone() { // it is kept for when the program asks again
		return outcome{rejection: errEnded}, nil
	}
	e := d.paid[0]
	d.paid = d.paid[1:]
	reply := model.Reply{Message: *e.Reply, Usage: e.Spent.Tokens, Cut: e.Cut}
	var err error
	reply.Calls, err = d.vet(ctx, reply.Calls)
	return outcome{reply: reply}, err
}

func (d *desk) buy(ctx context.Context, request dialect.Request) error {
	mostTokens := int64(len(request.Written(1).Body)) + toolPreamble // a token is at least a byte
	e, err := d.session.Turn(ctx, mostTokens, func(ctx context.Context, maxOutput int64) (model.Reply, error) {
		return d.relay.Send(ctx, request.Written(maxOutput))
	})
	if err != nil {
		return err
	}
	if d.session.IsClosing() { // not every server heeds that
		e.Reply.Calls = nil
	}
	for i, call := range e.Reply.Calls {
		if d.ids[call.ID] { // some servers count anew in each reply
			e.Reply.Calls[i].ID = "call_" + rand.Text()
		}
	}
	d.enter(e)
	return d.session.Record(e)
}
