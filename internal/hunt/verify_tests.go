package hunt

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/tree"
)

// runTests runs the project's own tests on a clean copy, as its developers would.
func (v *prover) runTests(ctx context.Context) error {
	dir, usual := languageOf(v.harness).Tests(v.unpatched.target, v.harness)
	tested := false
	for _, suite := range proof.Suites([]proof.Project{{Dir: cmp.Or(dir, v.Scope), Test: usual}}, v.Settings) {
		suite.Checks = slices.DeleteFunc(suite.Checks, func(c proof.Check) bool { return c.Name == proof.Lint })
		if !slices.ContainsFunc(suite.Checks, func(c proof.Check) bool { return c.Name == proof.Test }) {
			continue
		}
		if tested = true; v.PassOver(suite) {
			continue
		}
		logDir := v.file(path.Join("tests", proof.SuiteDir(suite.Dir)))
		var before proof.Outcomes
		err := v.onCleanCopy(ctx, v.unpatched.target.Files, suite, path.Join(logDir, "before"), func(runner proof.Runner) (err error) {
			before, err = runner.Before(suite)
			return err
		})
		if err != nil {
			return err
		}
		steps, err := proof.TwiceIfFlaky(v.emit, logDir, func(logDir string) (steps []proof.Step, err error) {
			err = v.onCleanCopy(ctx, v.changed, suite, logDir, func(runner proof.Runner) (err error) {
				steps, err = runner.After(suite, before)
				return err
			})
			return steps, err
		})
		if err != nil {
			return err
		}
		v.Proof.Add(steps...)
	}
	if !tested && !v.PassOver(proof.Suite{Checks: []proof.Check{{Name: proof.Test}}}) {
		v.Proof.Add(proof.Step{Name: proof.Test, Status: proof.Passed, Tests: &proof.TestReport{None: true}, Detail: "the project has no tests that caulk knows of; name them with `test` in caulk.yaml"})
	}
	return nil
}

func (v *prover) onCleanCopy(ctx context.Context, files tree.Tree, suite proof.Suite, logDir string, work func(proof.Runner) error) error {
	log, err := v.dir.CreateLog(path.Join(logDir, "download.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	box, err := v.bench(ctx, languageOf(v.harness), v.target(files), v.BuildIsolation, true, log)
	if err != nil {
		return err
	}
	defer box.Release()
	if !suite.NeedsNetwork() {
		box.Disconnect()
	}
	return work(proof.Runner{Sandbox: box.Sandbox, Online: box.Online, Record: v.dir, LogDir: logDir, Emit: v.emit})
}
