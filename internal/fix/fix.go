// Package fix is the pipeline from a checkout with known vulnerabilities to a
// proven patch. Each step leaves a checkpoint in the run directory, so resuming
// a run is running it again.
package fix

import (
	"context"
	"fmt"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
)

// Kind names this pipeline in a run's manifest.
const Kind = "fix"

// The files of a run. docs/runs.md describes them.
const (
	advisoriesDir = "advisories"
	baselineDir   = "baseline"
	scanFile      = "scan.json"
	imagesFile    = "images.json"
	planFile      = "plan.json"
)

// Run takes a claimed run from wherever it is to its end, and records how it ended.
func (p Pipeline) Run(ctx context.Context, dir *run.Dir, request Request) (report.Fix, error) {
	return run.Work(ctx, dir, func(ctx context.Context) (report.Fix, error) {
		j, err := p.open(ctx, dir, request)
		if err != nil {
			return report.Fix{}, err
		}
		defer j.close()
		result, err := run.Checkpoint(dir, run.ResultFile, func() (report.Fix, error) { return j.fix(ctx) })
		if err != nil {
			return result, err
		}
		if err := p.Boxes.Manager.RemoveSnapshot(j.snapshot()); err != nil {
			return result, err
		}
		return j.deliver(ctx, located(result, dir))
	})
}

func (j *job) fix(ctx context.Context) (report.Fix, error) {
	if _, err := run.Checkpoint(j.dir, scanFile, func() (scan.Result, error) { return j.scanSource(ctx) }); err != nil {
		return report.Fix{}, err
	}
	if err := j.loadScan(); err != nil {
		return report.Fix{}, err
	}
	selected, err := j.selectFindings(ctx)
	if err != nil {
		return report.Fix{}, err
	}
	plan, err := run.Checkpoint(j.dir, planFile, func() (plan fixer.Plan, err error) {
		err = j.emit.Step("plan", func() (string, error) {
			plan, err = j.plan(ctx, selected)
			return fmt.Sprintf("%s, %s with no usable fix", text.Count(len(plan.Proposals), "upgrade"), text.Count(len(plan.Unfixable), "finding")), err
		})
		return plan, err
	})
	if err != nil {
		return report.Fix{}, err
	}
	outcome, err := narrow(plan.Proposals, func(number int, bumps []fixer.Bump) (attempt, error) { return j.try(ctx, number, bumps) })
	if err != nil {
		return report.Fix{}, err
	}
	if err := j.repair(ctx, selected, &outcome); err != nil {
		return report.Fix{}, err
	}
	return j.conclude(ctx, selected, plan, outcome)
}
