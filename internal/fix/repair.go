package fix

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/golang"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

// mostRepairs get an agent each, the most severe first.
const mostRepairs = 8

// Roles are those that fixing can use.
func Roles() []role.Definition { return []role.Definition{role.Repairer().Definition} }

// matter is one package's findings that remain, on top of all that is proven.
type matter struct {
	dir      string
	findings []finding.Finding
	// held is what is proven so far, and scanned its findings.
	held    attempt
	files   tree.Tree
	scanned scan.Result
	// byModel means that held has a model's code in it.
	byModel bool
}

// repair takes up the findings that upgrades alone do not clear, package by package. Each success is the base of the next.
func (j *job) repair(ctx context.Context, selected []finding.Finding, outcome *narrowed) error {
	if !j.Agency.Has(role.Repairer().Definition) {
		return nil
	}
	team := j.team()
	var taken []finding.Finding
	for number := 1; len(outcome.repairs) < mostRepairs; number++ {
		m, err := j.nextMatter(ctx, finding.NewSet(taken).Without(selected), *outcome)
		if err != nil || len(m.findings) == 0 {
			return err
		}
		if _, err := j.Boxes.Manager.FindEngine(role.Repairer().Isolation); err != nil && !j.Weak {
			j.emit.Warnf("no agent can repair what is left: %v, and resume", err)
			return nil
		}
		m.dir, taken = fmt.Sprintf("repairs/%02d", number), append(taken, m.findings...)
		if over, err := j.takeUp(ctx, team, m, outcome); err != nil || !over { // a later repair would stand on a base that may yet change
			return err
		}
	}
	return nil
}

func (j *job) team() *agent.Team {
	return j.Agency.Team(agent.Site{
		Dir: j.dir, Emit: j.emit, Manager: j.Boxes.Manager, Isolation: j.Isolation, Weak: j.Weak, Limits: j.Limits, Settings: j.Scan.Settings.For(j.Scan.Scope), LogEgress: j.Boxes.LogEgress,
	})
}

func (j *job) filesOf(a attempt) (tree.Tree, []byte, error) {
	if a.Bumps == nil {
		return j.source, nil, nil
	}
	diff, err := os.ReadFile(j.dir.File(a.diffFile()))
	if err != nil {
		return tree.Tree{}, nil, err
	}
	files, err := change.Apply(j.source, diff)
	return files, diff, err
}

func (j *job) nextMatter(ctx context.Context, open []finding.Finding, outcome narrowed) (m matter, err error) {
	m.held, m.byModel = outcome.proven, report.Fix{Repairs: outcome.repairs}.ByModel()
	if m.files, _, err = j.filesOf(m.held); err != nil {
		return m, err
	}
	if m.scanned, err = j.scanAfter(ctx, m.files, m.held.proof); err != nil {
		return m, err
	}
	wanted := finding.NewSet(open)
	left := finding.Select(m.scanned.Findings, func(f finding.Finding) bool {
		return wanted.Has(f) && fixer.EcosystemOf(f) == advisory.Go && j.fixer.Submodules.Around(j.Scan.InTree(f.Path)) == ""
	})
	if len(left) > 0 {
		worst := slices.MaxFunc(left, func(a, b finding.Finding) int { return int(a.Severity) - int(b.Severity) })
		m.findings = finding.Select(left, func(f finding.Finding) bool {
			return f.Path == worst.Path && golang.PackageToRaise(f) == golang.PackageToRaise(worst)
		})
	}
	return m, nil
}

// takeUp makes the upgrade if there is one, and hands an agent what then fails. It reports whether the matter is closed.
func (j *job) takeUp(ctx context.Context, team *agent.Team, m matter, outcome *narrowed) (bool, error) {
	plan, err := run.Checkpoint(j.dir, path.Join(m.dir, planFile), func() (fixer.Plan, error) { return j.fixer.Plan(ctx, m.files, m.findings) })
	if err != nil {
		return false, err
	}
	r := &repairer{job: j, matter: m, start: m.files, clears: m.findings}
	if len(plan.Proposals) == 0 {
		if golang.PackageToRaise(m.findings[0]) == fixer.GoRelease { // no code can stand in for a release of Go
			return true, nil
		}
		r.obstacle = plan.Unfixable[0].Reason
	} else {
		upgraded, err := r.upgrade(ctx, plan.Proposals[0][0])
		if err != nil {
			return false, err
		}
		step, stands := upgraded.proof.Obstacle()
		if upgraded.Refusal == "" && !stands { // an earlier repair has cleared its way
			upgraded.Bumps = slices.Concat(m.held.Bumps, upgraded.Bumps)
			outcome.proven = upgraded
		}
		if upgraded.Refusal == "" && (step.Status != proof.Failed || !slices.Contains([]string{proof.Build, proof.Test, proof.Lint}, step.Name)) {
			return true, nil
		}
	}
	return r.run(ctx, team, outcome)
}

// distrustBuilds raises builds and tests to the level of code that a model wrote.
func (j *job) distrustBuilds() {
	if !j.Weak {
		j.Isolation = sandbox.Stronger(j.Isolation, role.Repairer().Isolation)
		j.Boxes.Level = j.Isolation
	}
}

// proveRepair compares with a baseline of the same level, since some tests fail only under gVisor.
func (j *job) proveRepair(ctx context.Context, dir string, diff []byte, clears []finding.Finding, byModel bool) (proof.Proof, error) {
	c := claim{diff: diff, clears: clears, dir: dir, baselineDir: baselineDir, byModel: byModel}
	if byModel {
		j.distrustBuilds()
	}
	if j.Isolation != j.asked {
		c.baselineDir += "-" + string(j.Isolation)
	}
	return j.prove(ctx, c)
}
