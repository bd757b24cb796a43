package fix

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
)

func (j *job) selectFindings(ctx context.Context) ([]finding.Finding, error) {
	for _, id := range j.Only {
		// A known ID with no finding is fixed already; an unknown one is a slip.
		if len(j.before.Advisories) > 0 && !slices.ContainsFunc(j.before.Advisories, func(snapshot advisory.Snapshot) bool {
			index, err := j.Scanner.Library.Open(ctx, snapshot.Ecosystem)
			return err != nil || index.Knows(id)
		}) {
			return nil, fault.Input("--only %s: no advisory has that ID or alias; `caulk scan` lists the findings", id)
		}
	}
	return finding.Select(ownFindings(j.before.Findings), func(f finding.Finding) bool {
		return f.Severity.Meets(cmp.Or(j.Severity, finding.Low)) && (len(j.Only) == 0 || slices.ContainsFunc(j.Only, f.Is)) &&
			(j.Reported == nil || slices.ContainsFunc(j.Reported, func(reported finding.Finding) bool { return isReported(f, reported) }))
	}), nil
}

// ownFindings leaves out an image's copies of the source's findings.
func ownFindings(findings []finding.Finding) []finding.Finding {
	return finding.Select(findings, func(f finding.Finding) bool { return f.ChosenBy == "" })
}

func isReported(f, reported finding.Finding) bool {
	isBinary := f.Image != nil && slices.Contains(f.Image.Binaries, reported.Package)
	return (isBinary || strings.EqualFold(f.Package, reported.Package)) && slices.ContainsFunc(reported.Names(), f.Is)
}
