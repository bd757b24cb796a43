package fix

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fixer/golang"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// suiteSteps is a suite's part of a proof.
type suiteSteps struct {
	Steps         []proof.Step  `json:"steps"`
	Go            []string      `json:"go"`
	MemoryLimitBy string        `json:"memory_limit_by"`
	Isolation     sandbox.Level `json:"isolation"`
}

// chooseSuites returns the suites that check an affected project. Their Go modules
// are downloaded together, and only if a suite has to run.
func (p *prover) chooseSuites(ctx context.Context) (suites []proof.Suite, err error) {
	if p.base, err = golang.Readable(p.source); err != nil {
		return nil, err
	}
	if p.edits, err = p.base.EditsTo(p.changed); err != nil {
		return nil, err
	}
	p.baseInventory = gomod.Read(p.base, p.Scan.Scope)
	p.baseSuites, p.covered = proof.Suites(p.checksOf(p.base, p.baseInventory), p.Scan.Settings), map[proof.ProjectKey]bool{}
	affected := map[proof.ProjectKey]bool{}
	for _, m := range p.affected {
		affected[proof.ProjectKey{Dir: m.Dir}] = true
	}
	for _, suite := range proof.Suites(p.checksOf(p.changed, p.inventory), p.Scan.Settings) {
		if slices.ContainsFunc(suite.Covers, func(key proof.ProjectKey) bool { return affected[key] || p.others[key].affected }) {
			suites = append(suites, suite)
			for _, key := range suite.Covers {
				p.covered[key] = true
			}
		}
	}
	p.downloadBase = sync.OnceValues(func() ([]string, error) { return p.download(ctx, p.base, p.baseInventory, p.claim.baselineDir) })
	p.downloadChanged = sync.OnceValues(func() ([]string, error) { return p.download(ctx, p.changed, p.inventory, p.claim.dir) })
	return suites, nil
}

func (p *prover) runSuites(ctx context.Context) error {
	suites, err := p.chooseSuites(ctx)
	if err != nil {
		return err
	}
	for _, suite := range suites {
		if p.PassOver(suite) {
			continue
		}
		dir := path.Join(p.claim.dir, suite.LogDir())
		done, err := run.Checkpoint(p.dir, path.Join(dir, "steps.json"), func() (suiteSteps, error) { return p.runSuite(ctx, suite, dir) })
		if err != nil {
			return err
		}
		p.Proof.Add(done.Steps...)
		inputs := &p.Proof.Inputs
		if inputs.MemoryLimitBy = done.MemoryLimitBy; len(done.Go) > 0 {
			inputs.Tools["go"] = strings.Join(done.Go, ", ")
		}
		if done.Isolation.Below(inputs.Isolation) {
			inputs.Isolation = done.Isolation // it ran before the run was resumed at a higher level
		}
	}
	return nil
}

func (p *prover) runSuite(ctx context.Context, suite proof.Suite, dir string) (done suiteSteps, err error) {
	before, err := p.baseline(ctx, suite)
	if err != nil {
		return done, err
	}
	if usesGo(suite) {
		if done.Go, err = p.downloadChanged(); err != nil {
			return done, err
		}
	}
	done.Steps, err = proof.TwiceIfFlaky(p.emit, dir, func(logDir string) (steps []proof.Step, err error) {
		err = p.inFreshSandbox(ctx, p.edits, suite, logDir, func(runner proof.Runner) error {
			done.Isolation, done.MemoryLimitBy = p.Isolation, runner.Sandbox.MemoryEnforcement()
			steps, err = runner.After(suite, before)
			return err
		})
		return steps, err
	})
	return done, err
}

// baseline runs a suite on the unchanged code, once for all attempts.
func (p *prover) baseline(ctx context.Context, suite proof.Suite) (proof.Outcomes, error) {
	dir := path.Join(p.claim.baselineDir, suite.LogDir())
	if suite.Tool == "" && suite.Checks[0].Name == proof.Install { // a shared suite differs with the projects that a change affects
		dir = path.Join(dir, text.ShortDigest(proof.DigestOf(fmt.Append(nil, suite.Checks)))[len("sha256:"):])
	}
	return run.Checkpoint(p.dir, path.Join(dir, "outcomes.json"), func() (outcomes proof.Outcomes, err error) {
		i := slices.IndexFunc(p.baseSuites, func(s proof.Suite) bool { return s.ProjectKey == suite.ProjectKey })
		if i < 0 {
			return proof.Outcomes{}, nil // the change adds the project
		}
		if usesGo(p.baseSuites[i]) {
			if _, err := p.downloadBase(); err != nil {
				return nil, err
			}
		}
		err = p.inFreshSandbox(ctx, nil, p.baseSuites[i], dir, func(runner proof.Runner) error {
			outcomes, err = runner.Before(p.baseSuites[i])
			return err
		})
		return outcomes, err
	})
}

func (p *prover) coveredIn(inventory gomod.Inventory) []*gomod.Module {
	return slices.DeleteFunc(slices.Clone(inventory.Modules), func(m *gomod.Module) bool { return !p.covered[proof.ProjectKey{Dir: m.Dir}] })
}

func (p *prover) download(ctx context.Context, files tree.Tree, inventory gomod.Inventory, logDir string) (releases []string, err error) {
	log, err := p.dir.CreateLog(path.Join(logDir, "download.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	err = p.emit.Step("download", func() (string, error) {
		releases, err = p.fixer.Download(ctx, files, p.coveredIn(inventory), log)
		return "", err
	})
	return releases, err
}

func usesGo(suite proof.Suite) bool {
	return slices.ContainsFunc(suite.Covers, func(key proof.ProjectKey) bool { return key.Tool == "" })
}

func (p *prover) inFreshSandbox(ctx context.Context, edits tree.Edits, suite proof.Suite, logDir string, work func(proof.Runner) error) error {
	if usesGo(suite) && !p.Boxes.Manager.HasSnapshot(p.snapshot()) {
		if err := p.prepare(ctx); err != nil {
			return err
		}
	}
	runner := proof.Runner{Record: p.dir, LogDir: logDir, Emit: p.emit}
	if slices.ContainsFunc(suite.Covers, func(key proof.ProjectKey) bool { return key.Tool != "" }) {
		box, err := p.startToolbox(ctx, edits, suite)
		if err != nil {
			return err
		}
		defer box.Close()
		runner.Sandbox, runner.Online, runner.NetworkFailure = box.Sandbox, box.Online, box.NetworkFailure
		return work(runner)
	}
	box, err := p.Boxes.Checker(ctx, p.snapshot(), edits, suite.NeedsNetwork())
	if err != nil {
		return err
	}
	defer box.Close()
	runner.Sandbox, runner.Online = box.Sandbox, box.Online
	return work(runner)
}

// startToolbox returns a sandbox with the tools of all projects that the suite covers.
func (p *prover) startToolbox(ctx context.Context, edits tree.Edits, suite proof.Suite) (*toolbox.Box, error) {
	files, err := p.base.With(edits)
	if err != nil {
		return nil, err
	}
	var needs toolbox.Needs
	for _, key := range suite.Covers {
		if project, isOther := p.others[key]; isOther {
			more, err := project.manager.Needs(ctx, files, project.Project)
			if err != nil && !fault.IsInput(err) { // without a tool, its commands fail and say so
				return nil, err
			}
			needs = needs.With(more)
		}
	}
	boxes := p.toolboxes()
	if usesGo(suite) {
		boxes.Spec, needs.Presets = p.Boxes.CheckerSpec(p.snapshot()), append(needs.Presets, "go")
	} else {
		edits = files.Edits()
	}
	box, err := boxes.Start(ctx, edits, needs)
	if err != nil {
		return nil, err
	}
	if !suite.NeedsNetwork() {
		box.Disconnect()
	}
	if !usesGo(suite) && p.Revision.Commit != "" {
		if err := box.StandInForGit(p.Revision.Tag, io.Discard); err != nil {
			box.Close()
			return nil, err
		}
	}
	return box, nil
}

// prepare makes the snapshot that all of the run's checks start from.
func (p *prover) prepare(ctx context.Context) error {
	if _, err := p.downloadBase(); err != nil {
		return err
	}
	log, err := p.dir.CreateLog(path.Join(p.claim.baselineDir, "compile.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	return p.emit.Step("compile, before the change", func() (string, error) {
		p.emit.Send(run.Event{Kind: run.Progress, Message: "(from an empty cache, with Go's own packages)"})
		return "", p.fixer.Prepare(ctx, p.base, p.coveredIn(p.baseInventory), p.Revision, p.snapshot(), log)
	})
}
