package loghunt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/replay"
	"github.com/caulk-project/caulk/internal/text"
)

// mostOrdinary are replayed on the incident's route, and as many on the others.
const mostOrdinary = 100

// outcome is what is compared of an answer.
type outcome struct {
	status   int
	location string
	body     [sha256.Size]byte
	// leaks means that the answer has the incident's effect, which the patch is there to end.
	leaks bool
}

func (v *prover) play(ctx context.Context, b replay.Build, name string, sample []logs.Line) (outcomes []outcome, _ error) {
	err := b.Serve(ctx, v.File("traffic/"+name), func(c replay.Copy) error {
		for _, l := range sample {
			seen, answer, err := v.incident.Replays[0].Try(c, io.Discard, []replay.Request{replay.Of(l)})
			if err != nil {
				return err
			}
			if outcomes = append(outcomes, outcome{answer.Status, answer.Header.Get("Location"), sha256.Sum256(answer.Body), seen != ""}); answer.Status == 0 {
				break // each further one could take the whole timeout
			}
		}
		return nil
	})
	return append(outcomes, make([]outcome, len(sample)-len(outcomes))...), err
}

// compareTraffic plays the unpatched application twice, and so learns which answers differ by themselves.
func (v *prover) compareTraffic(ctx context.Context) error {
	return v.Climb(proof.Step{Name: proof.Traffic, Command: "caulk: replay ordinary requests, with and without the patch"}, func(log io.Writer) (j proof.Judgement, _ error) {
		suspected := map[string]bool{}
		for _, i := range v.ledger.all() {
			for _, client := range i.Clients {
				suspected[client] = suspected[client] || worked(i)
			}
		}
		sample, err := v.index.Ordinary(ctx, v.incident.Route, mostOrdinary, suspected)
		if err != nil {
			return j, err
		}
		sample = slices.DeleteFunc(sample, func(l logs.Line) bool { return replay.Of(l).Check() != nil })
		before, beforeErr := v.play(ctx, v.unpatched, "before", sample)
		again, err := v.play(ctx, v.unpatched, "again", sample)
		if err = cmp.Or(beforeErr, err); err != nil {
			return j, v.asInput(err)
		}
		after, err := v.play(ctx, v.patched, "after", sample)
		if err != nil {
			return orBroken(j, err)
		}
		compared, byStatus, onRoute := 0, 0, 0
		for n, l := range sample {
			was, is, request := before[n], after[n], text.Line(text.Shorten(replay.Of(l).String(), 300))
			if fmt.Fprintf(log, "%s %s: %d, and with the patch %d\n", l.Ref(), request, was.status, is.status); was.leaks || was.status == 0 || was.status != again[n].status {
				continue
			}
			if compared++; was != again[n] {
				byStatus++
			}
			if logs.Covers(v.incident.Route, l.Route) && was.status/100 == l.Status/100 {
				onRoute++
			}
			if is.status != was.status {
				j.Objections = append(j.Objections, fmt.Sprintf("%s got the status %d, and now gets %d", request, was.status, is.status))
			} else if was == again[n] && is != was {
				j.Objections = append(j.Objections, request+" now gets another answer")
			}
		}
		if j.Detail = fmt.Sprintf("%s get the same answers, %d of them on %s", text.Count(compared, "ordinary request"), onRoute, v.incident.Route); byStatus > 0 {
			j.Detail += fmt.Sprintf("; %d vary by themselves, and count by their status", byStatus)
		}
		if j.Undecided = onRoute == 0; j.Undecided {
			j.Detail = fmt.Sprintf("no ordinary GET on %s is answered as the log has it, so a patch that refuses all would pass; see to app.seed and app.headers", v.incident.Route)
		}
		return j, nil
	})
}
