package hunt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	// passMark is the score below which a first report gets a rival.
	passMark       = 6
	mostCitations  = 12
	mostFieldBytes = 3000
)

// explain has a bug's first report written, and a second if that is poor. With again, there is one more in any case.
func (j *job) explain(ctx context.Context, id string, files tree.Tree, again bool) error {
	for j.team.Has(role.Reporter().Definition) {
		bug := j.ledger.get(id)
		isPoor := bug.Analyses == 1 && bug.Analysis != nil && bug.Analysis.Score != nil && *bug.Analysis.Score < passMark
		if bug.DuplicateOf != "" || bug.Analyses > 0 && !isPoor && !again {
			break
		}
		if over, err := j.analyse(ctx, bug, files); err != nil || !over {
			return err
		}
		if err := j.ledger.amend(id, func(b *report.Bug) { b.Analyses++ }); err != nil {
			return err
		}
		again = false
	}
	return nil
}

// analyse has one report written and graded. It returns false if a later process can take that further.
func (j *job) analyse(ctx context.Context, bug report.Bug, files tree.Tree) (over bool, _ error) {
	about, err := j.bugBrief(bug, files)
	if err != nil {
		return false, err
	}
	about += j.threatBrief()
	brief, name := about, fmt.Sprintf("%s-%d", bug.ID, bug.Analyses+1)
	if bug.Analysis != nil && bug.Analysis.Critique != "" {
		brief += "\n\nAn earlier report was faulted for this:\n" + agent.Quote("critique", bug.Analysis.Critique)
	}
	written, err := agent.Run(ctx, j.team, role.Reporter(), agent.Job[role.Analysis]{
		ID: "reporter-" + name, Brief: brief, Place: j.readingPlace(files),
		Check: func(_ context.Context, _ *agent.Workspace, a role.Analysis) (agent.Verdict, error) {
			return agent.Verdict{Accepted: true, Text: "Taken, with severity " + a.Severity + "."}, checkAnalysis(files, a)
		},
	})
	submitted, found := written.Result()
	if err != nil || !found {
		return written.IsOver(), err
	}
	analysis := &report.Analysis{Analysis: submitted, Model: written.Model}
	if !j.team.Has(role.Grader().Definition) {
		return true, j.offer(bug.ID, analysis)
	}
	graded, err := agent.Run(ctx, j.team, role.Grader(), agent.Job[role.Grade]{
		ID: "grader-" + name, Brief: about + gradingBrief(files, submitted),
		Check: func(_ context.Context, _ *agent.Workspace, g role.Grade) (agent.Verdict, error) {
			return agent.Verdict{Accepted: true, Text: fmt.Sprintf("%d of %d", g.Score(), role.BestScore)}, nil
		},
	})
	if grade, given := graded.Result(); given {
		analysis.Score, analysis.Critique = new(grade.Score()), text.Shorten(grade.Critique, mostFieldBytes)
	}
	return graded.IsOver(), errors.Join(err, j.offer(bug.ID, analysis))
}

// checkAnalysis makes sure that every line that a report cites exists.
func checkAnalysis(files tree.Tree, a role.Analysis) error {
	for _, field := range []string{a.Cause, a.Access, a.Reachability, a.Impact, a.Constraints} {
		if strings.TrimSpace(field) == "" || len(field) > mostFieldBytes {
			return agent.Mistakef("Every field needs a few sentences, of at most %d bytes.", mostFieldBytes)
		}
	}
	if len(a.Evidence) == 0 || len(a.Evidence) > mostCitations {
		return agent.Mistakef("Cite from 1 to %d lines.", mostCitations)
	}
	for _, c := range a.Evidence {
		if files.File(path.Clean(c.File)) == nil || c.Line < 1 || c.Line > 1+strings.Count(strings.TrimSuffix(fuzz.TextOf(files, path.Clean(c.File)), "\n"), "\n") {
			return agent.Mistakef("There is no line %d in %q. Cite lines that you have read, by their path from the repository's root.", c.Line, c.File)
		}
	}
	return nil
}

func gradingBrief(files tree.Tree, a role.Analysis) string {
	const around = 4
	written, _ := json.MarshalIndent(a, "", " ") // it was read from JSON
	var cited []string
	for _, c := range a.Evidence {
		cited = append(cited, numbered(files, path.Clean(c.File), c.Line-around, c.Line+around))
	}
	return "\n\nThe report:\n" + agent.Quote("report", string(written)) + "\n\nThe lines that it cites:\n" + agent.Quote("source", strings.Join(cited, "\n"))
}

// offer gives a bug a report, unless it has one that is as good. That of a duplicate also goes to the bug that stands for it.
func (j *job) offer(id string, a *report.Analysis) error {
	score := func(a *report.Analysis) int { return *cmp.Or(a.Score, new(-1)) }
	var err error
	for _, id := range []string{id, j.ledger.get(id).DuplicateOf} {
		if id != "" && a != nil {
			err = errors.Join(err, j.ledger.amend(id, func(b *report.Bug) {
				if b.Analysis == nil || score(a) > score(b.Analysis) || b.Analysis.Score == nil && a.Score == nil {
					b.Analysis = a
				}
			}))
		}
	}
	return err
}
