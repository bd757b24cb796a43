// Package hunt is the pipeline from a target's harnesses to a short list of
// distinct, reproducible bugs, and the ladder that a fix for one must climb.
// All that it learns is in the run directory at once, so resuming a run is
// running it again.
package hunt

import (
	"context"
	"errors"

	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

// Kind names this pipeline in a run's manifest.
const Kind = "hunt"

// The files of a run. docs/runs.md describes them.
const (
	buildFile     = "build.json"
	heartbeatFile = "heartbeat.json"
	curveFile     = "curve.jsonl"
	corpusDir     = "corpus"
	bugsDir       = "bugs"
	sarifFile     = "result.sarif"
)

// Run takes a claimed run from wherever it is to its end, and records how it
// ended. After `caulk stop` it returns what was found, with run.ErrStopped.
func (p Pipeline) Run(ctx context.Context, dir *run.Dir, request Request) (report.Hunt, error) {
	return run.Work(ctx, dir, func(working context.Context) (report.Hunt, error) {
		j, err := p.open(dir, request)
		if err != nil {
			return report.Hunt{}, err
		}
		defer j.close()
		stopBeating := j.pulse.beat(j)
		if err = j.hunt(ctx, working); isStop(working, err) {
			err = run.ErrStopped
		}
		stopBeating()
		result, reportErr := j.writeReports()
		return result, errors.Join(err, reportErr)
	})
}

// hunt goes on confirming what has been found when only working has ended.
func (j *job) hunt(ctx, working context.Context) error {
	search := j.searchWithAgents
	if !j.team.HasModel() {
		search = func(ctx, working context.Context) error { return j.searchUntil(ctx, working, j.Time, nil) }
	}
	if err := search(ctx, working); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{j.compareWithBase, j.bisect, j.askUpstream} {
		if err := step(working); err != nil {
			return err
		}
	}
	return nil
}
