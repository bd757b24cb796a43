package hunt

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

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
	file, theirs, err := findFunction(ctx, mirror, bug.File, name)
	if err != nil || file == "" {
		return report.Upstream{State: "gone", Detail: "upstream no longer has " + name}, err
	}
	versions := fuzz.Definitions(theirs, name)
	for _, lines := range versions {
		if fuzz.FunctionText(theirs, name, lines[0]) == function {
			return report.Upstream{State: "unchanged", Detail: "upstream has not changed " + name}, nil
		}
	}
	changed := report.Upstream{State: "changed", Detail: "upstream has changed " + name + ", and may have fixed it"}
	// Upstream may not know our commit, and then cannot say what came after it.
	changed.Commits, _ = mirror.Log(ctx, "-s", "-n", "10", fmt.Sprintf("-L%d,%d:%s", versions[0][0], versions[0][1], file), j.Revision.Commit+"..HEAD")
	if len(changed.Commits) > 0 {
		changed.Detail += fmt.Sprintf(": %.12s (%s)", changed.Commits[0].ID, changed.Commits[0].Subject)
	}
	return changed, nil
}

// findFunction returns the file that defines a function upstream, and its text. It may have moved.
func findFunction(ctx context.Context, mirror git.History, file, name string) (string, string, error) {
	const mostFiles = 100
	others := slices.DeleteFunc(mirror.FilesWith(ctx, "HEAD", name), func(other string) bool { return path.Ext(other) != path.Ext(file) })
	candidates := append([]string{file}, others[:min(len(others), mostFiles)]...)
	files, err := mirror.Tree(ctx, "HEAD", candidates...)
	for _, candidate := range candidates {
		if source := fuzz.TextOf(files, candidate); len(fuzz.Definitions(source, name)) > 0 {
			return candidate, source, nil
		}
	}
	return "", "", err
}
