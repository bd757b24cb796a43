package loghunt

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/replay"
	"github.com/caulk-project/caulk/internal/text"
)

// replay sends what confirmed the incident, all else that its clients sent there, and each of those spelt otherwise.
func (v *prover) replay(ctx context.Context) error {
	return v.Climb(proof.Step{Name: proof.Replay, Command: "caulk: replay the incident's requests"}, func(log io.Writer) (proof.Judgement, error) {
		var siblings []replay.Request
		for _, client := range v.incident.Clients {
			own, err := v.requestsOf(ctx, client, v.incident.Route)
			if err != nil {
				return proof.Judgement{}, err
			}
			siblings = append(siblings, own...)
		}
		r := replayer{log: log, sent: map[string]bool{}}
		for n, trial := range v.incident.Replays {
			logged, logDir := append([]replay.Request{trial.Last()}, siblings...), v.File(fmt.Sprint("replay/", n+1))
			err := v.unpatched.Serve(ctx, logDir+"/before", func(c replay.Copy) (err error) {
				r.before, err = trial.Survey(c, logged)
				return err
			})
			if err != nil {
				return r.Judgement, v.asInput(err)
			}
			if err := v.patched.Serve(ctx, logDir, func(c replay.Copy) error { return r.sendAll(c, trial, logged) }); err != nil {
				return orBroken(r.Judgement, err)
			}
		}
		if !r.Undecided {
			r.Detail = "no effect from " + text.Count(len(r.sent), "request") + ", logged or respelt"
		}
		return r.Judgement, nil
	})
}

// replayer judges a patched copy's answers.
type replayer struct {
	proof.Judgement
	log    io.Writer
	before map[replay.Request]replay.Before
	sent   map[string]bool
}

func (r *replayer) sendAll(c replay.Copy, trial replay.Trial, logged []replay.Request) error {
	for _, one := range logged {
		for _, request := range append([]replay.Request{one}, one.Respelt()...) {
			key := fmt.Sprint(trial.Effect, trial.Marker, request.User, request, request.Body)
			if r.sent[key] || request.Check() != nil {
				continue
			}
			r.sent[key] = true
			seen, answer, err := trial.Try(c, r.log, trial.With(request))
			if err != nil {
				return err
			}
			if r.judge(request, seen, answer); answer.Status == 0 {
				r.Objections = append(r.Objections, "the application has stopped answering")
				return nil
			}
		}
	}
	return nil
}

func (r *replayer) judge(request replay.Request, seen string, answer replay.Answer) {
	name := text.Line(text.Shorten(request.String(), 300))
	switch before, wasSent := r.before[request]; {
	case seen != "":
		r.Objections = append(r.Objections, name+" still gets "+text.Line(seen))
	case wasSent && answer.Status >= 500 && before.Status < 500:
		r.Objections = append(r.Objections, name+" now makes the server fail, and should be refused")
	case wasSent && answer.Status == before.Status && sha256.Sum256(answer.Body) == before.Odd:
		r.Undecided, r.Detail = true, name+" still gets the same unusual answer, which may be a disclosure too; refuse it, or name app.private and hunt again"
	}
}
