package hunt

import (
	"cmp"
	"context"
	"fmt"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/report"
)

// UpstreamOf returns the remote that --novelty asks, or "".
func (o Origin) UpstreamOf(ctx context.Context) string {
	if o.Upstream != "" || o.History == "" {
		return o.Upstream
	}
	return o.History.Upstream(ctx)
}

// askUpstream fetches into a copy of caulk's own. Nothing about a bug leaves the machine.
func (j *job) askUpstream(ctx context.Context) error {
	bugs := j.datable()
	if !j.Novelty || len(bugs) == 0 {
		return nil
	}
	remote := j.UpstreamOf(ctx)
	var mirror git.History
	fetchErr := j.emit.Step("fetch upstream", func() (_ string, err error) {
		mirror, err = git.Mirror(ctx, j.Mirrors, remote)
		return git.WithoutLogin(remote), err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, bug := range bugs {
		upstream, err := report.Upstream{}, fetchErr
		if err == nil {
			upstream, err = j.compareFunction(ctx, mirror, bug)
		}
		if err != nil { // the bugs stand without it
			upstream = report.Upstream{State: "unknown", Detail: "upstream could not be checked: " + err.Error()}
		}
		upstream.Remote = git.WithoutLogin(remote)
		if err := j.ledger.amend(bug.ID, func(b *report.Bug) { b.Upstream = &upstream }); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) compareFunction(ctx context.Context, mirror git.History, bug report.Bug) (report.Upstream, error) {
	name := crash.BareName(bug.Function)
	ours := fuzz.TextOf(j.source, bug.File)
	function := fuzz.FunctionText(ours, name, bug.Line)
	if function == "" {
		return report.Upstream{}, fmt.Errorf("the source does not show where %s begins and ends", cmp.Or(name, "the function"))
	}
	files, err := mirror.Tree(ctx, "HEAD", bug.File)
	if err != nil {
		return report.Upstream{}, err
	}
	theirs := fuzz.TextOf(files, bug.File)
	versions := fuzz.Definitions(theirs, name)
	if len(versions) == 0 {
		return report.Upstream{State: "gone", Detail: "upstream no longer has " + name + " in that file"}, nil
	}
	for _, lines := range versions {
		if fuzz.FunctionText(theirs, name, lines[0]) == function {
			return report.Upstream{State: "unchanged", Detail: "upstream has not changed " + name}, nil
		}
	}
	changed := report.Upstream{State: "changed", Detail: "upstream has changed " + name + ", and may have fixed it"}
	// Upstream may not know our commit, and then cannot say what came after it.
	changed.Commits, _ = mirror.Log(ctx, "-s", "-n", "10", fmt.Sprintf("-L%d,%d:%s", versions[0][0], versions[0][1], bug.File), j.Revision.Commit+"..HEAD")
	if len(changed.Commits) > 0 {
		changed.Detail += fmt.Sprintf(": %.12s (%s)", changed.Commits[0].ID, changed.Commits[0].Subject)
	}
	return changed, nil
}
