package fix

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/golang"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Breakage is a run's patch failing in the project's own CI.
type Breakage struct {
	// Round tells the breakages of one run apart.
	Round  int
	Checks []FailedCheck
	// Earlier says what was done in other rounds.
	Earlier []string
}

// FailedCheck is one, as CI tells it.
type FailedCheck struct{ Name, Summary, Workflow, Log string }

// CIRepair is what an agent made of a breakage.
type CIRepair struct {
	role.Diagnosis
	// Fix is the run's result. After the verdict Changed, its patch and proof include the change.
	Fix report.Fix
}

// ciRepairer is one agent's work on a breakage.
type ciRepairer struct {
	*job
	Breakage
	result report.Fix
	start  tree.Tree
	logDir string
}

// RepairCI has an agent find out why CI fails on a finished run's patch. A change of its own goes
// up the whole ladder together with that patch, so it cannot bring a finding back.
func (p Pipeline) RepairCI(ctx context.Context, dir *run.Dir, request Request, b Breakage) (CIRepair, error) {
	result, _ := Result(dir)
	if result.Patch == "" {
		return CIRepair{Diagnosis: forAPerson("no repair can be proven, since the upgrade itself is not"), Fix: result}, nil
	}
	j, err := p.open(ctx, dir, request)
	if err != nil {
		return CIRepair{}, err
	}
	defer j.close()
	defer func() { _ = p.Boxes.Manager.RemoveSnapshot(j.snapshot()) }() // `caulk gc` finds one that is left
	if err := j.loadScan(); err != nil {
		return CIRepair{}, err
	}
	m := &ciRepairer{job: j, Breakage: b, logDir: fmt.Sprintf("ci/%02d", b.Round)}
	if m.result, m.start, err = m.startingPoint(result); err != nil {
		return CIRepair{}, err
	}
	worked, err := agent.Run(ctx, j.team(), role.CIRepairer(), agent.Job[role.Diagnosis]{ID: m.agentID(), Brief: m.brief(), Place: m.place, Check: m.judge, Rounds: repairRounds})
	if err != nil {
		return CIRepair{}, err
	}
	diagnosis, found := worked.Result()
	switch {
	case worked.End == agent.Failed:
		return CIRepair{}, worked.Setback()
	case !found:
		diagnosis = forAPerson("the agent " + worked.Ending() + ". " + worked.Retrospective)
	case diagnosis.Verdict == role.Changed:
		err = m.adoptDraft()
	}
	diagnosis.Summary = text.Shorten(secret.Redact(diagnosis.Summary), 1000)
	return CIRepair{diagnosis, located(m.result, dir)}, err
}

func forAPerson(why string) role.Diagnosis {
	return role.Diagnosis{Verdict: role.Person, Change: role.Change{Summary: why}}
}

func (m *ciRepairer) agentID() string { return "ci-repairer-" + path.Base(m.logDir) }

// startingPoint keeps the patch and result that the round began with, since its success replaces both.
func (m *ciRepairer) startingPoint(now report.Fix) (report.Fix, tree.Tree, error) {
	before := path.Join(m.logDir, "before.diff")
	result, err := run.Checkpoint(m.dir, path.Join(m.logDir, "before.json"), func() (report.Fix, error) {
		diff, err := os.ReadFile(now.Patch)
		if err == nil {
			err = m.dir.Write(before, diff)
		}
		return now, err
	})
	diff, readErr := os.ReadFile(m.dir.File(before))
	if err = errors.Join(err, readErr); err != nil {
		return result, tree.Tree{}, err
	}
	files, err := change.Apply(m.source, diff)
	return result, files, err
}

func (m *ciRepairer) brief() string {
	const mostChecks, logBytes = 5, 24 << 10
	brief := "The pull request:\n" + agent.Quote("upgrade", m.result.CommitMessage())
	for _, check := range m.Checks[:min(len(m.Checks), mostChecks)] {
		about := fmt.Sprintf("check: %s\nworkflow: %s\n%s", check.Name, check.Workflow, text.Shorten(check.Summary, 2000))
		brief += "\n\nA check that fails, and the end of its log:\n" + agent.Quote("check", about) + "\n" + agent.Quote("log", strings.ToValidUTF8(check.Log[max(len(check.Log)-logBytes, 0):], ""))
	}
	if len(m.Earlier) > 0 {
		brief += "\n\nWhat was tried before:\n" + agent.Quote("earlier", strings.Join(m.Earlier, "\n"))
	}
	return brief
}

// place has the dependencies of Go modules only. Elsewhere the agent reads and edits, and the proof runs the checks.
func (m *ciRepairer) place(ctx context.Context) (agent.Place, error) {
	var modules []string
	for _, module := range gomod.Read(m.start, m.Scan.Scope).Modules {
		modules = append(modules, module.Dir)
	}
	if len(modules) > 0 {
		return m.placeFor(ctx, m.logDir, m.start, modules)
	}
	err := m.useRoot(ctx)
	return agent.Place{Spec: m.toolboxes().Spec, Files: m.start, Edits: m.start.Edits()}, err
}

func (m *ciRepairer) judge(ctx context.Context, w *agent.Workspace, d role.Diagnosis) (agent.Verdict, error) {
	const leastEvidence = 10
	switch evidence := text.Line(d.Evidence); {
	case d.Verdict == role.Changed:
		return m.climb(ctx, w, d.Change)
	case d.Verdict == role.Flaky && (len(evidence) < leastEvidence || !slices.ContainsFunc(m.Checks, func(c FailedCheck) bool { return strings.Contains(text.Line(c.Log+"\n"+c.Summary), evidence) })):
		return agent.Verdict{}, agent.Mistake("That evidence is not in the log. Quote one of its lines word for word, or give another verdict.")
	}
	return agent.Verdict{Accepted: true, Text: "Taken."}, nil
}

func (m *ciRepairer) climb(ctx context.Context, w *agent.Workspace, submitted role.Change) (agent.Verdict, error) {
	files, err := w.Changed(ctx, submitted.NewFiles)
	var code tree.Edits
	if err == nil {
		files, code, err = m.takeCode(ctx, files)
	}
	if refusal, refused := errors.AsType[fixer.Refusal](err); refused {
		return agent.VerdictOn(false, true, string(refusal)), nil
	} else if err != nil {
		return agent.Verdict{}, err
	}
	diff, err := change.Diff(m.source, files)
	if err != nil {
		return agent.Verdict{}, err
	}
	d := newDraft(m.logDir, diff, code.Paths(), submitted)
	if err := m.dir.Write(path.Join(d.Dir, run.ChangeFile), diff); err != nil {
		return agent.Verdict{}, err
	}
	if d.Proof, err = m.proveRepair(ctx, d.Dir, diff, m.result.Fixed, true); err != nil {
		return agent.Verdict{}, err
	}
	return agent.VerdictOn(d.Proof.Verdict == proof.Proven, d.Proof.Verdict == proof.Refuted, d.Proof.Evidence(m.dir)), m.dir.Save(path.Join(m.logDir, "draft.json"), d)
}

var sourceExtensions = []string{".go", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".py", ".pyi", ".rs", ".java", ".kt"}

// takeCode returns the tree with the agent's edits to source code, and those edits. Go's are tidied after.
func (m *ciRepairer) takeCode(ctx context.Context, files tree.Tree) (tree.Tree, tree.Edits, error) {
	code, err := m.start.EditsTo(files)
	if err != nil {
		return files, nil, err
	} else if len(code) == 0 {
		return files, nil, agent.Mistake("You have changed no code yet.")
	}
	adaptation, others := golang.Adaptation{Code: tree.Edits{}, Allowed: m.Agency.Settings.NewDependencies}, tree.Edits{}
	for _, name := range code.Paths() {
		isInstalled := strings.Contains("/"+name, "/vendor/") || strings.Contains("/"+name, "/node_modules/")
		switch file := code[name]; {
		case !slices.Contains(sourceExtensions, path.Ext(name)) || isInstalled || file != nil && file.Mode == tree.Symlink:
			return files, nil, fixer.Refusal(name + " is not the project's source code, and a repair may change nothing else; put it back as it was")
		case path.Ext(name) == ".go":
			adaptation.Code[name] = file
		default:
			others[name] = file
		}
	}
	if files, err = m.start.With(others); err != nil || len(adaptation.Code) == 0 {
		return files, code, err
	}
	for _, f := range m.result.Fixed {
		if vulnerable := (module.Version{Path: f.Package, Version: f.Version}); fixer.EcosystemOf(f) == advisory.Go && !slices.Contains(adaptation.Vulnerable, vulnerable) {
			adaptation.Vulnerable = append(adaptation.Vulnerable, vulnerable)
		}
	}
	adapted, err := m.fixer.Adapt(ctx, files, adaptation, io.Discard)
	return adapted.Files, code, err
}

// adoptDraft makes the proven change the run's own, so that `caulk verify` replays what was pushed.
func (m *ciRepairer) adoptDraft() error {
	var d draft
	if err := m.dir.Load(path.Join(m.logDir, "draft.json"), &d); err != nil {
		return err
	}
	diff, err := os.ReadFile(m.dir.File(path.Join(d.Dir, run.ChangeFile)))
	if err != nil {
		return err
	}
	changed, err := change.Apply(m.source, diff)
	if err != nil {
		return err
	}
	edits, err := m.source.EditsTo(changed)
	m.result.Proof, m.result.Files = d.Proof, edits.Paths()
	m.result.Repairs = append(m.result.Repairs, report.Repair{Package: "the check " + text.Line(m.Checks[0].Name), Agent: m.agentID(), Files: d.Files, Explanation: d.Explanation})
	return errors.Join(err, m.dir.Write(run.PatchFile, diff), m.dir.Save(run.ProofFile, d.Proof), m.dir.Write(run.SummaryFile, m.result.Markdown()), m.dir.Save(run.ResultFile, m.result))
}
