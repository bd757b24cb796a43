package hunt

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const mostNeighbours = 3

// areNear reports whether two crashes that stacks tell apart may yet have one cause: they are about one object, or one's function leads to the other.
func areNear(files tree.Tree, a, b crash.Crash) bool {
	sameSite := func(x, y []crash.Frame) bool {
		return firstIn(files, x).File != "" && firstIn(files, x) == firstIn(files, y)
	}
	leadsTo := func(x, y crash.Crash) bool {
		return slices.ContainsFunc(y.Path[:min(len(y.Path), 3)], func(f crash.Frame) bool { return f.Function == x.Function })
	}
	return sameSite(a.Allocated, b.Allocated) || sameSite(a.Freed, b.Freed) || leadsTo(a, b) || leadsTo(b, a)
}

// judge compares a bug with the earlier ones that are near it. A duplicate is only listed apart: nothing of it is lost.
func (j *job) judge(ctx context.Context, id string, files tree.Tree) error {
	bug := j.ledger.get(id)
	neighbours := slices.DeleteFunc(j.ledger.all(), func(other report.Bug) bool {
		return !isNew(other) || other.DuplicateOf != "" || other.Behind != bug.Behind || other.Fault != bug.Fault || !other.Found.Before(bug.Found) || !areNear(files, bug.Crash, other.Crash)
	})
	if bug.Ruling != nil || len(neighbours) == 0 || !j.team.Has(role.Judge().Definition) {
		return nil
	}
	ruling, err := j.rule(ctx, "judge-"+id, files, bug.Crash, bug.Claim, neighbours[:min(len(neighbours), mostNeighbours)])
	if ruling == nil {
		return err
	}
	duplicate, kept := id, ruling.Of
	if ruling.Verdict == role.IsCleaner {
		duplicate, kept = kept, duplicate
	}
	for _, other := range j.ledger.all() {
		if ruling.Verdict != role.IsNew && (other.ID == duplicate || other.DuplicateOf == duplicate) {
			err = errors.Join(err, j.ledger.amend(other.ID, func(b *report.Bug) { b.DuplicateOf = kept }), j.offer(kept, other.Analysis))
		}
	}
	return errors.Join(err, j.ledger.amend(id, func(b *report.Bug) { b.Ruling = ruling }))
}

// rule returns nil if the judge gave no verdict.
func (j *job) rule(ctx context.Context, id string, files tree.Tree, c crash.Crash, claim string, known []report.Bug) (*report.Ruling, error) {
	parts := []string{"The crash to judge:", agent.Quote("crash", crashText(c)), codeBrief(files, c)}
	if claim != "" {
		parts = append(parts, "Its finder says:", agent.Quote("claim", claim))
	}
	for _, bug := range known {
		parts = append(parts, "\nThe known bug "+bug.ID+":", agent.Quote("crash", crashText(bug.Crash)), codeBrief(files, bug.Crash))
	}
	isValid := func(r role.Ruling) bool {
		return r.Verdict == role.IsNew || slices.ContainsFunc(known, func(b report.Bug) bool { return b.ID == r.Of })
	}
	outcome, err := agent.Run(ctx, j.team, role.Judge(), agent.Job[role.Ruling]{
		ID: id, Brief: strings.Join(parts, "\n"),
		Check: func(_ context.Context, _ *agent.Workspace, r role.Ruling) (agent.Verdict, error) {
			if !isValid(r) {
				return agent.Verdict{}, agent.Mistake("`of` must be the ID of one of the known bugs in your task.")
			}
			return agent.Verdict{Accepted: true, Text: strings.TrimSpace(r.Verdict + " " + r.Of)}, nil
		},
	})
	r, given := outcome.Result()
	if err != nil || !given || !isValid(r) {
		return nil, err
	}
	return &report.Ruling{Verdict: r.Verdict, Of: r.Of, Reason: text.Shorten(r.Reason, 2000)}, nil
}

// overrule files a sighting that stacks take for a known bug: as that bug's reproducer, or as a bug of its own.
func (l *ledger) overrule(b *build, s sighting, known string, ruling *report.Ruling) (report.Bug, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.byID(known)
	if ruling.Verdict == role.IsNew {
		e = &entry{Bug: report.Bug{ID: fuzz.EntryName([]byte(known + s.Site().Place()))[:len(known)], Found: time.Now().UTC(), SplitFrom: familyOf(e.Bug), Ruling: ruling}}
		l.bugs = append(l.bugs, e)
	}
	err := l.replace(b, e, s)
	return e.Bug, err
}

// familyOf is the bug that stacks alone take a bug for. Proofs go by that, so no ruling can weaken one.
func familyOf(bug report.Bug) string { return cmp.Or(bug.SplitFrom, bug.ID) }
