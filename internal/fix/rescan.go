package fix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// rescanFile keeps the scan that a proof's last step made.
func rescanFile(p proof.Proof) string {
	return "rescans/" + strings.TrimPrefix(p.Inputs.Diff, "sha256:") + ".json"
}

// scanAfter returns the findings that a change leaves. The images count as unchanged unless its proof got as far as the rescan.
func (j *job) scanAfter(ctx context.Context, changed tree.Tree, p proof.Proof) (after scan.Result, err error) {
	if j.dir.Has(rescanFile(p)) {
		err = j.dir.Load(rescanFile(p), &after)
		return after, err
	}
	after, err = j.Scanner.Scan(ctx, changed)
	return j.withImages(after, j.images.Images), err
}

func (p *prover) rescan(ctx context.Context) error {
	return p.Climb(proof.Step{Name: proof.Rescan, Command: "caulk scan"}, func(io.Writer) (proof.Judgement, error) {
		if slices.ContainsFunc(p.Proof.Steps, func(s proof.Step) bool { return s.Name == proof.Image && s.Status == proof.Skipped }) {
			return proof.Judgement{Undecided: true, Detail: "there is no image to scan"}, nil
		}
		after, err := p.scanChanged()
		if err != nil {
			return proof.Judgement{}, err
		}
		after = p.withImages(after, p.rebuilt)
		gone, brought := compareScans(p.before, after)
		objections := lostSight(p.before, after)
		if still := stillThere(p.claim.clears, p.before, after); len(still) > 0 {
			objections = append(objections, "still present: "+text.List(finding.IDs(still), 5))
		}
		for _, f := range ownFindings(brought) {
			if !finding.Tolerable(f, gone) {
				objections = append(objections, "new: "+finding.Objection(f))
			}
		}
		if len(gone) == 0 && len(objections) == 0 {
			objections = append(objections, "the change clears no finding")
		}
		detail := fmt.Sprintf("%d gone, %d new, %d left", len(ownFindings(gone)), len(ownFindings(brought)), len(ownFindings(after.Findings)))
		return proof.Judgement{Objections: objections, Detail: detail}, errors.Join(p.keepAdvisories(ctx, after.Advisories), p.dir.Save(rescanFile(p.Proof), after))
	})
}

func compareScans(before, after scan.Result) (gone, brought []finding.Finding) {
	return finding.Except(finding.Gone(before.All(), after.All()), finding.Except(before.All(), before.Findings)), finding.NewSet(before.All()).New(after.Findings)
}

// stillThere takes claims about the source, and a repair's, which are about a tree that is partly fixed.
func stillThere(claimed []finding.Finding, before, after scan.Result) []finding.Finding {
	later := finding.Except(claimed, before.All())
	return append(finding.Except(claimed, slices.Concat(later, finding.Gone(before.All(), after.All()))), finding.Select(later, finding.NewSet(after.All()).Has)...)
}

// lostSight objects to findings that vanish because the scan sees less.
func lostSight(before, after scan.Result) []string {
	var objections []string
	projects := map[string]scan.Project{}
	for _, project := range after.Projects {
		projects[cmp.Or(project.File, project.Dir)] = project
	}
	for _, project := range before.Projects {
		now, scanned := projects[cmp.Or(project.File, project.Dir)]
		if !scanned {
			objections = append(objections, cmp.Or(project.File, "the module in "+project.Dir)+" can no longer be scanned")
		}
		for _, name := range now.ReplacedByDirectory {
			if slices.ContainsFunc(before.Findings, func(f finding.Finding) bool { return f.Package == name && slices.Contains(f.Projects, project.Dir) }) {
				objections = append(objections, name+" is now replaced by a directory, whose code no scan can judge")
			}
		}
	}
	for _, file := range after.NotChecked {
		if !slices.ContainsFunc(before.NotChecked, func(other scan.NotChecked) bool { return other.Path == file.Path && other.Ecosystem == file.Ecosystem }) {
			objections = append(objections, file.Path+" cannot be checked: "+file.Reason)
		}
	}
	return objections
}
