package fix

import (
	"context"
	"io"
	"path"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer/container"
	"github.com/caulk-project/caulk/internal/fixer/golang"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

// claim is what a proof is asked to show. Only the diff's text comes from its author.
type claim struct {
	diff   []byte
	clears []finding.Finding
	// dir takes the proof's files, and baselineDir those of the unchanged code.
	dir, baselineDir string
	byModel          bool
	// images are those of the proof that is replayed.
	images []proof.ImageInput
}

// prover climbs the ladder for one claim.
type prover struct {
	*job
	claim claim
	proof.Ladder

	changed tree.Tree
	// touched are the paths that the change edits.
	touched     []string
	scanChanged func() (scan.Result, error)
	// rebuilt are the run's images, as the change leaves them.
	rebuilt   []container.Image
	inventory gomod.Inventory
	affected  []*gomod.Module
	// others are the projects of the other languages that the suites need, by their key.
	others map[proof.ProjectKey]otherProject

	// base is the source as the go command can read it.
	base          tree.Tree
	baseInventory gomod.Inventory
	// edits turn base into changed.
	edits      tree.Edits
	baseSuites []proof.Suite
	// covered are the directories of all modules that the proof's suites check.
	covered                       map[proof.ProjectKey]bool
	downloadBase, downloadChanged func() ([]string, error)
}

func (j *job) prove(ctx context.Context, c claim) (proof.Proof, error) {
	return run.Checkpoint(j.dir, path.Join(c.dir, run.ProofFile), func() (proof.Proof, error) {
		p := &prover{job: j, claim: c, Ladder: proof.Ladder{Record: j.dir, LogDir: c.dir, Emit: j.emit}}
		p.scanChanged = sync.OnceValues(func() (scan.Result, error) { return p.Scanner.Scan(ctx, p.changed) })
		for _, rung := range []func(context.Context) error{p.nameInputs, p.vet, p.checkVendoring, p.runSuites, p.rebuildImages, p.rescan} {
			if err := rung(ctx); err != nil {
				return proof.Proof{}, err
			}
		}
		return p.Proof, nil
	})
}

func (p *prover) nameInputs(ctx context.Context) error {
	if err := p.useRoot(ctx); err != nil {
		return err
	}
	digest, err := p.source.Digest()
	engine, engineVersion := p.Boxes.Manager.Engine(ctx, p.Isolation)
	p.Proof.Inputs = proof.Inputs{
		Source: digest, Diff: proof.DigestOf(p.claim.diff),
		Root: p.Boxes.Root.String(), Isolation: p.Isolation, Limits: p.Limits.WithDefaults(), Advisories: p.before.Advisories,
		WeakIsolation: p.claim.byModel && p.Isolation.Below(role.Repairer().Isolation),
		Tools:         map[string]string{"caulk": p.Version, engine: engineVersion},
	}
	return err
}

func (p *prover) vet(ctx context.Context) error {
	_, err := p.Vet(ctx, proof.Vetting{
		Source: p.source, Scope: p.Scan.Scope, Diff: p.claim.diff, Hook: p.Agency.Hook.Objections,
		Rules: func(changed tree.Tree, edits tree.Edits) (change.Rules, []change.Objection, error) {
			p.changed, p.touched, p.inventory = changed, edits.Paths(), gomod.Read(changed, p.Scan.Scope)
			err := p.findAffected(ctx, edits)
			rules := change.Rules{Protected: p.Protected, Regenerated: golang.VendorDirs(p.affected), ByModel: p.claim.byModel}
			if p.EditCI {
				rules.Vouched = golang.OnlyVersionsDiffer(p.source, edits)
			}
			return rules, nil, err
		},
	})
	return err
}

func (p *prover) checkVendoring(ctx context.Context) error {
	for _, dir := range golang.VendorDirs(p.affected) {
		step := proof.Step{Name: proof.Vendor, Dir: path.Dir(dir), Command: "go " + strings.Join(golang.VendorCommand(p.changed, dir), " ")}
		err := p.Climb(step, func(log io.Writer) (proof.Judgement, error) {
			differing, err := p.fixer.CheckVendoring(ctx, p.source, p.changed, dir, log)
			if sandbox.IsFailure(err) {
				return proof.Objectf("%v", err), nil
			}
			for i, name := range differing {
				differing[i] = name + " is not what regenerating makes"
			}
			return proof.Judgement{Objections: differing, Detail: "regenerating gives the same files"}, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
