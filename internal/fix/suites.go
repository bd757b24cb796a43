package fix

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fixer/golang"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

// suiteDir keeps a project's directories apart from the names of logs.
func suiteDir(dir string) string {
	if dir == "" || dir == "." {
		return "."
	}
	return path.Join("in", dir)
}

// suiteSteps is a suite's part of a proof.
type suiteSteps struct {
	Steps         []proof.Step `json:"steps"`
	Go            []string     `json:"go"`
	MemoryLimitBy string       `json:"memory_limit_by"`
}

func (p *prover) runSuites(ctx context.Context) error {
	var releases []string
	for _, suite := range p.fixer.Suites(p.changed, p.inventory) {
		if !slices.ContainsFunc(p.affected, func(m *gomod.Module) bool { return slices.Contains(suite.Covers, m.Dir) }) {
			continue
		}
		if p.proof.Verdict == proof.Refuted {
			for _, check := range suite.Checks {
				p.proof.Add(proof.NotReached(check.Name, suite.Dir, check.String()))
			}
			continue
		}
		dir := path.Join(p.claim.dir, suiteDir(suite.Dir))
		done, err := run.Checkpoint(p.dir, path.Join(dir, "steps.json"), func() (suiteSteps, error) { return p.runSuite(ctx, suite, dir) })
		if err != nil {
			return err
		}
		p.proof.Add(done.Steps...)
		releases = append(releases, done.Go...)
		slices.Sort(releases)
		p.proof.Inputs.Tools["go"], p.proof.Inputs.MemoryLimitBy = strings.Join(slices.Compact(releases), ", "), done.MemoryLimitBy
	}
	return nil
}

func (p *prover) runSuite(ctx context.Context, suite proof.Suite, dir string) (done suiteSteps, err error) {
	base, err := golang.Readable(p.source)
	if err != nil {
		return done, err
	}
	before, err := p.baseline(ctx, base, suite.Dir)
	if err != nil {
		return done, err
	}
	if done.Go, err = p.download(ctx, p.changed, suite.Covers, dir); err != nil {
		return done, err
	}
	edits, err := base.EditsTo(p.changed)
	if err != nil {
		return done, err
	}
	after := func(logDir string) error {
		return p.inFreshSandbox(ctx, base, edits, suite, logDir, func(runner proof.Runner) (err error) {
			done.MemoryLimitBy = runner.Sandbox.MemoryEnforcement()
			done.Steps, err = runner.After(suite, before)
			return err
		})
	}
	if err := after(dir); err != nil {
		return done, err
	}
	broken, mayBeFlaky := proof.MayBeFlaky(done.Steps)
	if !mayBeFlaky {
		return done, nil
	}
	p.emit.Notef("running the tests once more, in case they are flaky")
	err = after(path.Join(dir, "again"))
	proof.NoteFlaky(done.Steps, broken)
	return done, err
}

// baseline runs a suite on the unchanged code, once for all attempts.
func (p *prover) baseline(ctx context.Context, base tree.Tree, name string) (proof.Outcomes, error) {
	dir := path.Join(p.claim.baselineDir, suiteDir(name))
	return run.Checkpoint(p.dir, path.Join(dir, "outcomes.json"), func() (outcomes proof.Outcomes, err error) {
		suites := p.fixer.Suites(base, gomod.Read(base, p.Scan.Scope))
		i := slices.IndexFunc(suites, func(s proof.Suite) bool { return s.Dir == name })
		if i < 0 {
			return proof.Outcomes{}, nil // the change adds the project
		}
		if p.Boxes.Manager.HasSnapshot(p.snapshot()) { // else preparing it downloads
			if _, err := p.download(ctx, base, suites[i].Covers, dir); err != nil {
				return nil, err
			}
		}
		err = p.inFreshSandbox(ctx, base, nil, suites[i], dir, func(runner proof.Runner) error {
			outcomes, err = runner.Before(suites[i])
			return err
		})
		return outcomes, err
	})
}

func (p *prover) modulesIn(files tree.Tree, dirs []string) []*gomod.Module {
	return slices.DeleteFunc(gomod.Read(files, p.Scan.Scope).Modules, func(m *gomod.Module) bool { return !slices.Contains(dirs, m.Dir) })
}

func (p *prover) download(ctx context.Context, files tree.Tree, modules []string, logDir string) (releases []string, err error) {
	log, err := p.dir.CreateLog(path.Join(logDir, "download.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	err = p.emit.Step("download", func() (string, error) {
		releases, err = p.fixer.Download(ctx, files, p.modulesIn(files, modules), log)
		return "", err
	})
	return releases, err
}

func (p *prover) inFreshSandbox(ctx context.Context, base tree.Tree, edits tree.Edits, suite proof.Suite, logDir string, work func(proof.Runner) error) error {
	if !p.Boxes.Manager.HasSnapshot(p.snapshot()) {
		if err := p.prepare(ctx, base, suite); err != nil {
			return err
		}
	}
	box, err := p.Boxes.Checker(ctx, p.snapshot(), edits, suite.NeedsNetwork())
	if err != nil {
		return err
	}
	defer box.Close()
	return work(proof.Runner{Sandbox: box.Sandbox, Online: box.Online, Record: p.dir, LogDir: logDir, Emit: p.emit})
}

// prepare makes the snapshot that all of the run's checks start from.
func (p *prover) prepare(ctx context.Context, base tree.Tree, first proof.Suite) error {
	modules := slices.Clone(first.Covers)
	for _, m := range p.affected {
		modules = append(modules, m.Dir)
	}
	if _, err := p.download(ctx, base, modules, p.claim.baselineDir); err != nil {
		return err
	}
	log, err := p.dir.CreateLog(path.Join(p.claim.baselineDir, "compile.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	return p.emit.Step("compile, before the change", func() (string, error) {
		return "", p.fixer.Prepare(ctx, base, p.modulesIn(base, modules), p.Revision, p.snapshot(), log)
	})
}
