package fix

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

func (r *repairer) brief(ctx context.Context) (string, error) {
	type assessed struct {
		finding.Finding
		Details string `json:"details,omitempty"`
	}
	assessment := struct {
		Obstacle string      `json:"obstacle"`
		Upgrade  *fixer.Bump `json:"upgrade,omitempty"`
		Findings []assessed  `json:"findings"`
		Scope    string      `json:"paths_start_at"`
		Checks   []string    `json:"checks"`
	}{Obstacle: r.obstacle, Upgrade: r.bump, Scope: r.Scan.Scope}
	index, err := r.Scanner.Library.Open(ctx, advisory.Go)
	if err != nil {
		return "", err
	}
	const mostFindings = 10
	for _, f := range r.clears[:min(len(r.clears), mostFindings)] {
		assessment.Findings = append(assessment.Findings, assessed{f, text.Shorten(index.Details(f.ID), 1500)})
	}
	for _, suite := range proof.Suites(r.fixer.Checks(r.start, gomod.Read(r.start, r.Scan.Scope)), r.Scan.Settings) {
		for _, check := range suite.Checks {
			if slices.ContainsFunc(r.projects(), func(dir string) bool { return slices.Contains(suite.Covers, proof.ProjectKey{Dir: dir}) }) {
				assessment.Checks = append(assessment.Checks, check.Name+", in "+suite.Dir+": "+strings.Replace(check.String(), " -json", "", 1))
			}
		}
	}
	encoded, err := json.MarshalIndent(assessment, "", " ")
	brief := "The assessment:\n" + agent.Quote("assessment", string(encoded))
	if r.evidence != "" {
		brief += "\n\nWhat fails:\n" + agent.Quote("evidence", r.evidence)
	}
	return brief, err
}

// projects are the directories of the modules that have the findings.
func (r *repairer) projects() (dirs []string) {
	for _, project := range r.matter.findings[0].Projects {
		dirs = append(dirs, r.Scan.InTree(project))
	}
	return dirs
}

func (r *repairer) place(ctx context.Context) (agent.Place, error) {
	return r.placeFor(ctx, r.matter.dir, r.start, r.projects())
}

// placeFor starts from the snapshot that the proofs of some Go modules start from, and like them keeps its changes to itself.
func (j *job) placeFor(ctx context.Context, logDir string, files tree.Tree, modules []string) (place agent.Place, err error) {
	p := &prover{job: j, claim: claim{dir: logDir, baselineDir: baselineDir}, changed: files, inventory: gomod.Read(files, j.Scan.Scope)}
	for _, dir := range modules {
		if m := p.inventory.Module(dir); m != nil {
			p.affected = append(p.affected, m)
		}
	}
	if err := j.useRoot(ctx); err != nil {
		return place, err
	}
	if _, err := p.chooseSuites(ctx); err != nil {
		return place, err
	}
	if _, err = p.downloadChanged(); err == nil && !j.Boxes.Manager.HasSnapshot(j.snapshot()) {
		err = p.prepare(ctx)
	}
	place = agent.Place{Spec: j.Boxes.CheckerSpec(j.snapshot()), Files: files, Edits: p.edits}
	for name, value := range j.Scan.Settings.For(modules[0]).Env {
		place.Spec.Env = append(place.Spec.Env, name+"="+value)
	}
	return place, err
}
