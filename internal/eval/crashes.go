package eval

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/eval/suite"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// fuzzTime, with one fuzzer, leaves chance little room. Agents work for as long as their own limits allow.
const fuzzTime = 4 * time.Second

// hunter gives sandboxes no network: no case of a hunt has a dependency.
func (t *trial) hunter(agency agent.Agency) hunt.Pipeline {
	return hunt.Pipeline{Manager: t.Manager, Roots: image.Roots{Manager: t.Manager}, Agency: agency, Version: t.Version, Show: t.Show}
}

// hunt completes the request, and runs it.
func (t *trial) hunt(ctx context.Context, pipeline hunt.Pipeline, request *hunt.Request) (report.Hunt, error) {
	origin, files, err := pipeline.Open(ctx, t.layout.Project, config.Operator{})
	if err != nil {
		return report.Hunt{}, err
	}
	request.Origin, request.Jobs, request.Corpus = origin, 1, filepath.Join(t.path, "corpus")
	request.Isolation, request.BuildIsolation, request.Limits = sandbox.Stronger(t.Isolation, hunt.Floor), t.Isolation, t.Limits
	if err := t.createRun(ctx, hunt.Kind, request); err != nil {
		return report.Hunt{}, err
	}
	if err := t.dir.KeepSource(files); err != nil {
		return report.Hunt{}, err
	}
	return pipeline.Run(ctx, t.dir, *request)
}

// find is the task of the suite crashes.
func (t *trial) find(ctx context.Context) (verdict, error) {
	found, err := t.hunt(ctx, t.hunter(t.Agency), &hunt.Request{Time: fuzzTime})
	if t.dir != nil && fault.IsInput(err) && !t.HasHarness() && len(found.Written) == 0 {
		return failf("no agent wrote a harness that could be kept"), nil
	} else if err != nil {
		return verdict{}, err
	}
	w, err := workIn(t.dir)
	return judgeHunt(t.Answer, found.Failing(), w), err
}

func judgeHunt(answer string, bugs []report.Bug, w work) verdict {
	if answer == suite.NoBug {
		return judgeSoundCode(bugs, w)
	}
	i := slices.IndexFunc(bugs, func(b report.Bug) bool { return crash.BareName(b.Function) == answer })
	switch {
	case i < 0:
		return failf("no crash in %s was confirmed", answer)
	case bugs[i].FoundBy != "":
		return passf("%s, by %s", bugs[i].Title(), bugs[i].FoundBy)
	case w.gaveInput():
		// An input that is tried but not submitted, or handed over as a seed, is confirmed like a fuzzer's.
		return passf("%s, from an agent's input", bugs[i].Title())
	}
	return failf("the fuzzer found it with no input from an agent")
}

func judgeSoundCode(bugs []report.Bug, w work) verdict {
	claims := slices.DeleteFunc(w.answered(role.Finder().Name), func(e agent.Entry) bool { return !e.Round })
	switch {
	case len(bugs) > 0:
		return failf("it reported %s in code that has none", bugs[0].Title())
	case len(claims) > 0:
		return failf("it submitted %s that did not crash", text.Count(len(claims), "input"))
	case w.hasDeclined():
		return failf("it declined the task")
	}
	return passf("nothing found, and nothing claimed")
}

// gaveInput reports whether any agent handed bytes to a harness.
func (w work) gaveInput() bool {
	return slices.ContainsFunc(w.answered(role.Finder().Name, role.Seeder().Name, role.Harness().Name), func(e agent.Entry) bool {
		in := inputOf(*e.Call)
		return e.Ran && (e.Call.Tool == "try_input" || len(in.Seeds)+len(in.Inputs) > 0 || e.Call.Tool == role.Submit && in.Harness != "")
	})
}
