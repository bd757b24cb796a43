package fix

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/module"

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
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const repairRounds = 4

// repairer is one agent's work on a matter.
type repairer struct {
	*job
	matter matter
	// start is what the agent begins with, and handed what caulk last put in its sandbox.
	start, handed tree.Tree
	clears        []finding.Finding
	bump          *fixer.Bump
	notes         []string
	// obstacle says why no fixer got further, and evidence shows it.
	obstacle, evidence string
	requires           []module.Version
}

// draft is the last change that was put to the proof.
type draft struct {
	Dir         string      `json:"dir"`
	Proof       proof.Proof `json:"proof"`
	Files       []string    `json:"files"`
	Notes       []string    `json:"notes"`
	Explanation string      `json:"explanation"`
}

func newDraft(parent string, diff []byte, code []string, submitted role.Change) draft {
	return draft{Dir: path.Join(parent, strings.TrimPrefix(proof.DigestOf(diff), "sha256:")[:8]), Files: code, Explanation: text.Shorten(secret.Redact(submitted.Summary), 1000)}
}

func (r *repairer) draftFile() string { return path.Join(r.matter.dir, "draft.json") }

// upgrade makes the bump that the agent will have to make room for.
func (r *repairer) upgrade(ctx context.Context, bump fixer.Bump) (attempt, error) {
	m, dir := r.matter, path.Join(r.matter.dir, "upgrade")
	a, err := run.Checkpoint(r.dir, path.Join(dir, "attempt.json"), func() (attempt, error) {
		return r.resolve(ctx, attempt{Bumps: []fixer.Bump{bump}, dir: dir}, m.files, m.scanned)
	})
	a.dir, a.Notes = dir, slices.Concat(m.held.Notes, a.Notes)
	if r.clears = fixer.Cleared(m.findings, a.Bumps); err != nil || a.Refusal != "" {
		r.obstacle = "the upgrade to " + bump.To + " could not be made: " + a.Refusal
		return a, err
	}
	var diff []byte
	if r.start, diff, err = r.filesOf(a); err != nil {
		return a, err
	}
	var known bool
	if a.proof, known = r.proofs[proof.DigestOf(diff)]; !known {
		a.proof, err = r.proveRepair(ctx, dir, diff, r.mustClear(), m.byModel)
	}
	r.bump, r.notes, r.obstacle, r.evidence = &bump, a.Notes, "the upgrade is made, and a check now fails", a.proof.Evidence(r.dir)
	return a, err
}

// mustClear includes what is fixed already, so no repair can trade one finding for another.
func (r *repairer) mustClear() []finding.Finding {
	gone, _ := compareScans(r.before, r.matter.scanned)
	return append(ownFindings(gone), r.clears...)
}

func (r *repairer) run(ctx context.Context, team *agent.Team, outcome *narrowed) (bool, error) {
	brief, err := r.brief(ctx)
	if err != nil {
		return false, err
	}
	r.handed = r.start
	first := r.matter.findings[0]
	result := report.Repair{Package: golang.PackageToRaise(first), Path: first.Path, Agent: "repairer-" + path.Base(r.matter.dir)}
	r.emit.Notef("repairing %s: %s", result.Package, text.Shorten(text.Line(r.obstacle), 200))
	worked, err := agent.Run(ctx, team, role.Repairer(), agent.Job[role.Change]{
		ID: result.Agent, Brief: brief, Place: r.place, Tools: []agent.Tool{r.upgradeTool()}, Check: r.climb, Rounds: repairRounds,
	})
	var d draft
	if err == nil && r.dir.Has(r.draftFile()) {
		err = r.dir.Load(r.draftFile(), &d)
	}
	if d.Proof.Verdict == proof.Proven {
		result.Files, result.Explanation = d.Files, d.Explanation
		outcome.proven = attempt{Bumps: append([]fixer.Bump{}, r.matter.held.Bumps...), Notes: d.Notes, dir: d.Dir, proof: d.Proof}
	} else if result.Reason = "it " + worked.Ending(); d.Dir != "" {
		step, _ := d.Proof.Obstacle()
		result.Reason += "; its last change, " + path.Join(d.Dir, run.ChangeFile) + ", got as far as " + step.Title()
	}
	outcome.repairs = append(outcome.repairs, result)
	return worked.IsOver() || result.Reason == "", err
}

type upgradeInput struct {
	Module  string `json:"module" jsonschema:"a module that the project requires, or another major version of one"`
	Version string `json:"version" jsonschema:"such as v1.2.3, or latest"`
}

func (r *repairer) upgradeTool() agent.Tool {
	return agent.NewTool("upgrade", "Have a module required at a version, downloaded, tidied and vendored. Tidying drops a module that nothing imports, so change the imports first. You go on in a new sandbox, with your Go files and without /tmp.",
		func(ctx context.Context, w *agent.Workspace, in upgradeInput) (string, error) {
			requires := append(slices.Clone(r.requires), module.Version{Path: in.Module, Version: in.Version})
			adapted, _, err := r.adapt(ctx, w, nil, requires)
			if refusal, refused := errors.AsType[fixer.Refusal](err); refused {
				return "", agent.Mistake(refusal)
			} else if err != nil {
				return "", err
			}
			if _, err := r.fixer.Download(ctx, adapted.Files, gomod.Read(adapted.Files, r.Scan.Scope).Modules, io.Discard); err != nil {
				return "", err
			}
			said := "Done. Since your task began:"
			for _, move := range golang.Moves(r.start, adapted.Files, r.Scan, nil) {
				said += "\n" + move.Package + ": " + cmp.Or(move.From, "none") + " → " + cmp.Or(move.To, "none")
			}
			r.requires, r.handed = requires, adapted.Files
			return said, w.Replace(adapted.Files)
		}).Changing()
}

// adapt takes the agent's Go code, and has the go command redo all else. It returns the names of that code too.
func (r *repairer) adapt(ctx context.Context, w *agent.Workspace, newFiles []string, requires []module.Version) (fixer.Resolution, []string, error) {
	files, err := w.Changed(ctx, newFiles)
	if err != nil {
		return fixer.Resolution{}, nil, err
	}
	code, err := golang.CodeEdits(r.start, r.handed, files)
	if err != nil {
		return fixer.Resolution{}, nil, err
	}
	log, err := r.dir.CreateLog(path.Join(r.matter.dir, "tidy.log"))
	if err != nil {
		return fixer.Resolution{}, nil, err
	}
	defer log.Close()
	first := r.matter.findings[0]
	adapted, err := r.fixer.Adapt(ctx, r.start, golang.Adaptation{
		Code: code, Projects: r.projects(), Requires: requires, Allowed: r.Agency.Settings.NewDependencies, Vulnerable: []module.Version{{Path: first.Package, Version: first.Version}},
	}, log)
	if limit, limited := errors.AsType[sandbox.LimitError](err); limited {
		err = fixer.Refusal(limit.Error())
	}
	return adapted, code.Paths(), err
}

// climb is one round.
func (r *repairer) climb(ctx context.Context, w *agent.Workspace, submitted role.Change) (agent.Verdict, error) {
	adapted, code, err := r.adapt(ctx, w, submitted.NewFiles, r.requires)
	if refusal, refused := errors.AsType[fixer.Refusal](err); refused {
		return agent.VerdictOn(false, true, string(refusal)), nil
	} else if err != nil {
		return agent.Verdict{}, err
	}
	if len(code)+len(r.requires) == 0 {
		return agent.Verdict{}, agent.Mistake("You have changed no Go code yet. Edits to go.mod, go.sum and vendor/ are dropped; use upgrade.")
	}
	diff, err := change.Diff(r.source, adapted.Files)
	if err != nil {
		return agent.Verdict{}, err
	}
	d := newDraft(r.matter.dir, diff, code, submitted)
	d.Notes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.matter.held.Notes, r.notes, adapted.Notes))))
	if err := r.dir.Write(path.Join(d.Dir, run.ChangeFile), diff); err != nil {
		return agent.Verdict{}, err
	}
	if d.Proof, err = r.proveRepair(ctx, d.Dir, diff, r.mustClear(), true); err != nil {
		return agent.Verdict{}, err
	}
	return agent.VerdictOn(d.Proof.Verdict == proof.Proven, d.Proof.Verdict == proof.Refuted, d.Proof.Evidence(r.dir)), r.dir.Save(r.draftFile(), d)
}
