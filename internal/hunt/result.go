package hunt

import (
	"errors"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// RequestOf returns what a run was asked to do.
func RequestOf(dir *run.Dir) (request Request, err error) {
	if dir.Manifest.Kind != Kind {
		return request, fault.Input("%s is the run of a %s, which has no bugs; name the run of a hunt", dir.Path, dir.Manifest.Kind)
	}
	if err := dir.Load(run.RequestFile, &request); err != nil {
		return request, fault.Input("%w", err)
	}
	if strings.Trim(request.Revision.Commit+request.Since, "0123456789abcdef") != "" { // git would take an option
		return request, fault.Input("%s is damaged: it names no commit; start a new run", dir.File(run.RequestFile))
	}
	request.Jobs = min(max(request.Jobs, 1), math.MaxUint8)
	return request, nil
}

// Result returns what a run has found so far, from its directory alone.
func Result(dir *run.Dir) (report.Hunt, error) {
	request, err := RequestOf(dir)
	if err != nil {
		return report.Hunt{}, err
	}
	bugs, err := loadLedger(dir, request)
	if err != nil {
		return report.Hunt{}, err
	}
	var built build
	_ = dir.Load(buildFile, &built) // there may be none yet
	result := report.Hunt{
		Run: dir.Path, Bugs: []report.Bug{}, Known: []report.Bug{}, Flaky: []report.Bug{}, Duplicates: []report.Bug{}, Heartbeat: loadPulse(dir).read(), NotBuilt: built.NotBuilt,
		Isolation: request.Isolation, WeakIsolation: request.WasWeak, Revision: request.Revision, Scope: request.Scope, Since: request.Since, Agents: agent.SummaryOf(dir),
	}
	if dir.Has(focusFile) {
		result.Focus = dir.File(focusFile)
	}
	_ = dir.Load(harnessesFile, &result.Written) // there may be none
	for i, written := range result.Written {
		result.Written[i].Diff = dir.File(written.Diff)
	}
	for _, bug := range bugs.all() {
		list := &result.Bugs
		switch {
		case bug.Known != "":
			list = &result.Known
		case bug.IsFlaky():
			list = &result.Flaky
		case bug.DuplicateOf != "":
			list = &result.Duplicates
		}
		*list = append(*list, located(bug, dir, request))
	}
	slices.SortStableFunc(result.Bugs, func(a, b report.Bug) int { return int(b.Severity - a.Severity) })
	result.Suspects = request.Judged(bugs.all(), request.Scope)
	return result, nil
}

// located gives a stored bug the paths of where its run is now, its file from the directory that was hunted, and the threat model's rating.
func located(bug report.Bug, dir *run.Dir, request Request) report.Bug {
	bug.Crash, bug.Inputs = request.Threats.Rate(bug.Crash, bug.Harness), slices.Clone(bug.Inputs)
	files := []*string{&bug.Reproducer, &bug.Original, &bug.Log, &bug.Markdown, &bug.Regression, &bug.Behind, &bug.Patch}
	for i := range bug.Inputs {
		files = append(files, &bug.Inputs[i].File)
	}
	for _, name := range files {
		if *name != "" {
			*name = dir.File(*name)
		}
	}
	if bug.File != "" && !path.IsAbs(bug.File) {
		bug.File = tree.Relative(request.Scope, bug.File)
	}
	bug.Command = text.ShellCommand([]string{"caulk", "repro", dir.Path, "--bug", bug.ID})
	return bug
}

func sarifOf(result report.Hunt, dir *run.Dir) func(io.Writer) error {
	return func(w io.Writer) error { return result.SARIF(w, dir.Manifest.Caulk) }
}

func (j *job) writeReports() (report.Hunt, error) {
	result, err := Result(j.dir)
	if err != nil {
		return result, err
	}
	if failure := j.team.Failure(); failure != nil {
		result.ModelFailure = failure.Error()
	}
	return result, errors.Join(j.dir.Save(run.ResultFile, result), j.dir.Write(run.SummaryFile, result.Document()), disk.Stream(j.dir.File(sarifFile), sarifOf(result, j.dir)))
}

// chooseAll is choose, but returns every bug if id is empty.
func (l *ledger) chooseAll(id string) ([]report.Bug, error) {
	if id == "" {
		return l.all(), nil
	}
	bug, err := l.choose(id)
	return []report.Bug{bug}, err
}

// choose returns the bug whose ID starts with id. If id is empty, the run must have only one.
func (l *ledger) choose(id string) (report.Bug, error) {
	all := l.all()
	matching := slices.DeleteFunc(slices.Clone(all), func(b report.Bug) bool { return !strings.HasPrefix(b.ID, strings.ToLower(strings.TrimSpace(id))) })
	if news := slices.DeleteFunc(slices.Clone(matching), func(b report.Bug) bool { return !isNew(b) }); id == "" && len(news) == 1 {
		matching = news
	}
	if len(matching) == 1 {
		return matching[0], nil
	}
	if len(all) == 0 {
		return report.Bug{}, fault.Input("the hunt of %s has no bug; name another run from `caulk status`, or hunt for longer with `caulk resume %s --time 10m`", l.dir.Manifest.Target, text.ShellWord(l.dir.Path))
	}
	problem := "name one of the run's bugs with --bug:"
	if len(matching) == 0 {
		problem = "the run has no bug " + id + "; " + problem
	}
	for _, bug := range all[:min(len(all), 20)] {
		problem += "\n  " + bug.ID + "  " + bug.Title()
	}
	return report.Bug{}, fault.Input("%s", problem)
}
