package hunt

import (
	"context"
	"fmt"

	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/report"
)

// bisect follows first parents, so on a merged branch it names the merge.
func (j *job) bisect(ctx context.Context) error {
	for _, bug := range j.datable() {
		if !j.Bisect || bug.Origin != nil {
			continue
		}
		commits, err := j.History.Log(ctx, "--first-parent", j.Revision.Commit, "--")
		if err != nil {
			return err
		}
		oldest, next, err := oldestWithBug(len(commits), func(i int) (presence, error) {
			if i == 0 && !j.Revision.Dirty {
				return present, nil
			}
			return j.presenceAt(ctx, commits[i].ID, bug.ID)
		})
		if err != nil {
			return err
		}
		origin := originAt(commits, oldest, next, j.History.IsShallow(ctx))
		j.emit.Notef("%s: %s", bug.ID, origin.Detail)
		if err := j.ledger.amend(bug.ID, func(b *report.Bug) { b.Origin = &origin }); err != nil {
			return err
		}
	}
	return nil
}

func originAt(commits []git.Commit, oldest, next int, shallow bool) report.Origin {
	if oldest < 0 {
		return report.Origin{Certain: next == 0, Detail: "no commit was seen to have it, only the uncommitted changes"}
	}
	origin := report.Origin{Commit: commits[oldest]}
	named := fmt.Sprintf("%.12s (%s)", origin.ID, origin.Subject)
	switch {
	case next == oldest+1 && (next < len(commits) || !shallow):
		origin.Certain, origin.Detail = true, "brought in by "+named
	case next < len(commits):
		origin.Detail = fmt.Sprintf("brought in after %.12s and by %s; the commits between them do not build", commits[next].ID, named)
	default:
		origin.Detail = "at least as old as " + named + "; no older commit could be built with the harness"
	}
	return origin
}

// oldestWithBug searches n commits, newest first. It returns the oldest that
// has the bug, or -1, and the newest behind it that is free of it, or n.
func oldestWithBug(n int, at func(int) (presence, error)) (oldest, free int, err error) {
	oldest, free = -1, n
	untested := map[int]bool{}
	// Recent commits are likelier to build, so the search gallops back until it has passed the bug's start.
	for stride := 1; ; stride *= 2 {
		i := min(oldest+stride, n-1)
		if free < n || len(untested) > 0 && untested[i] {
			i = nextToTry(oldest, free, untested)
		}
		if i <= oldest || i >= free {
			return oldest, free, nil
		}
		switch seen, err := at(i); {
		case err != nil:
			return oldest, free, err
		case seen == present:
			oldest = i
		case seen == absent:
			free = i
		default:
			untested[i] = true
		}
		stride = min(stride, n)
	}
}

// nextToTry halves the stretch next to oldest or, if that is done with, the one next to free. It returns -1 if both are.
func nextToTry(oldest, free int, untested map[int]bool) int {
	first, last := free, oldest
	for i := range untested {
		if i > oldest && i < free {
			first, last = min(first, i), max(last, i)
		}
	}
	switch {
	case first > oldest+1:
		return (oldest + first) / 2
	case last < free-1 && last > oldest:
		return (last + free) / 2
	}
	return -1
}
