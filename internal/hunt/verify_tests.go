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
		tested = true
		if err := v.Compare(suite, func(isChanged bool, logDir string, work func(proof.Runner) error) error {
			return v.onCleanCopy(ctx, map[bool]tree.Tree{false: v.unpatched.target.Files, true: v.changed}[isChanged], suite, logDir, work)
		}); err != nil {
			return err
		}
	}
	if !tested {
		v.NoTests()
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
	defer box.Close()
	if !suite.NeedsNetwork() {
		box.Disconnect()
	}
	return work(proof.Runner{Sandbox: box.Sandbox, Online: box.Online, Record: v.dir, LogDir: logDir})
}
