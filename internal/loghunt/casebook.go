package loghunt

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/patch"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/replay"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

// casebook implements patch.Casebook.
type casebook struct{ job *job }

// OpenCasebook opens a claimed run, to have its incidents patched or a patch proven.
func (p Pipeline) OpenCasebook(dir *run.Dir, request Request) (patch.Casebook, error) {
	j, err := p.open(dir, request)
	return casebook{j}, err
}

func (c casebook) Team() *agent.Team { return c.job.team }

func (c casebook) Close() (string, error) {
	defer c.job.close()
	result, err := c.job.writeReports()
	return result.Headline(), err
}

func (c casebook) Choose(id string) (flaws []patch.Flaw, _ error) {
	incidents, err := c.job.ledger.confirmed(id)
	for _, i := range incidents {
		flaws = append(flaws, patch.Flaw{ID: i.ID, Title: i.Title, Patch: i.Patch})
	}
	return flaws, err
}

func (c casebook) Case(ctx context.Context, id string) (patch.Case, error) {
	j := c.job
	i, err := j.ledger.choose(id)
	if err != nil {
		return patch.Case{}, err
	}
	b, err := j.built(ctx)
	var shown []string
	for _, t := range i.Replays {
		shown = append(shown, fmt.Sprintf("as the user %q: %s", t.Last().User, report.Shown(t)))
	}
	brief := fmt.Sprintf("The incident %s is a flaw in a web application, which somebody has used. Such requests must be refused or made harmless, with no server error, and ordinary ones get the very same answers as now.\n%s\n\n"+
		"Another agent's account, perhaps wrong:\n%s\n%s\n\nThe application is in %s, and is seeded, started and tested with:\n%s", i.ID, agent.Quote("replays", strings.Join(shown, "\n")),
		agent.Quote("account", i.Title+"\n"+i.Account), agent.Quote("source", i.Fault.Place()+"\n"+strings.Join(i.Fault.Lines, "\n")), j.Scope,
		agent.Quote("commands", strings.Join(slices.Concat(j.app().Seed, []string{j.app().Start}, j.Settings.For(j.Scope).Test), "\n")))
	b.Spec.Env = slices.Concat(b.Spec.Env, b.Suite().Env)
	return patch.Case{Files: j.source, Brief: brief, Place: func(context.Context) (agent.Place, error) { return agent.Place{Spec: b.Spec, Files: j.source}, nil }}, err
}

func (c casebook) Verify(ctx context.Context, claim proof.Claim) (report.Verified, error) {
	return c.job.verify(ctx, claim)
}

func (c casebook) Settle(_ context.Context, id string, _ patch.Case, _ []byte, patchFile string) ([]patch.Flaw, error) {
	return nil, c.job.ledger.setPatch(id, patchFile)
}

func (c casebook) Deliver(_ string, diff []byte) error {
	return change.ApplyToDir(c.job.Root, c.job.source, diff)
}

// Repro replays an incident on a fresh copy, with a patch if there is one.
func (p Pipeline) Repro(ctx context.Context, dir *run.Dir, request Request, id string, diff []byte) (result report.Reproduced, _ error) {
	j, err := p.open(dir, request)
	if err != nil {
		return result, err
	}
	defer j.close()
	i, err := j.ledger.choose(id)
	if err != nil {
		return result, err
	}
	if diff != nil {
		if j.source, err = change.ApplyWithin(j.source, j.Scope, diff); err != nil {
			return result, fault.Input("--diff: %w", err)
		}
	}
	b, err := j.built(ctx)
	if err != nil {
		return result, err
	}
	var output strings.Builder
	result = report.Reproduced{Run: dir.Path, Bug: i.ID, Crashes: []crash.Crash{}}
	err = b.Serve(ctx, path.Join(dir.NextDir(replaysDir), "requests"), func(c replay.Copy) error {
		seen, answer, err := i.Replays[0].Try(c, &output, i.Replays[0].Requests)
		result.Reproduced, result.Output = seen != "", output.String()+"\n"+text.Shorten(string(answer.Body), 2000)
		return err
	})
	return result, j.asInput(err)
}
