// Package patch is the pipeline from a hunt's bug or incident to a proven diff that a model
// wrote. Its record lies in the hunt's run, so resuming it is running it again.
package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

// The files of this pipeline. docs/runs.md describes them.
const (
	pendingFile = Dir + "/pending.json"
	draftFile   = "draft.json"
)

// Roles are those that patching can use.
func Roles() []role.Definition {
	return []role.Definition{role.Patcher().Definition, role.Challenger().Definition, role.Reviewer().Definition}
}

// Request is what was asked for. It is kept until it has been carried out.
type Request struct {
	// Bug is the start of an ID, or empty for all bugs.
	Bug    string `json:"bug,omitempty"`
	Rounds int    `json:"rounds"`
	// Time is for each round's fuzzing.
	Time time.Duration `json:"time_ns"`
	// Again replaces a patch that is proven.
	Again bool `json:"again,omitempty"`
	// Attempts gives the directory of each bug that has been taken up.
	Attempts map[string]string `json:"attempts,omitempty"`
	// HuntState is what the run goes back to afterwards.
	HuntState run.State    `json:"hunt_state,omitempty"`
	Agents    agent.Choice `json:"agents,omitzero"`
	// Apply is never kept: only the flag asks for it.
	Apply bool `json:"-"`
}

// Pending returns the request that a run's last process did not finish, if any.
func Pending(dir *run.Dir) (request Request, found bool) {
	found = dir.Load(pendingFile, &request) == nil
	return request, found
}

// job is a request at work.
type job struct {
	Casebook
	Request
	dir  *run.Dir
	emit run.Emit
}

// Run has the flaws of a claimed hunt patched, one after the other. It closes the book.
func Run(ctx context.Context, book Casebook, request Request) (result report.Patches, err error) {
	dir := book.Team().Dir
	j := &job{Casebook: book, Request: request, dir: dir, emit: book.Team().Emit}
	j.HuntState = dir.Manifest.State
	if pending, found := Pending(dir); found && j.HuntState != run.Finished {
		j.HuntState = cmp.Or(pending.HuntState, j.HuntState)
	}
	ctx, cancel := dir.UntilStopped(ctx)
	defer cancel()
	result.Run = dir.Path
	result.Patches, err = j.patchAll(ctx)
	headline, closeErr := book.Close()
	if result.Agents = agent.SummaryOf(dir); book.Team().Failure() != nil {
		result.ModelFailure = book.Team().Failure().Error()
	}
	if err = errors.Join(err, closeErr); dir.Manifest.State != run.Running {
		return result, err
	} else if err != nil {
		return result, dir.RecordEnd(ctx, headline, err)
	}
	return result, dir.SetState(j.HuntState, headline+"; "+strings.ToLower(result.Headline()))
}

func (j *job) patchAll(ctx context.Context) ([]report.Patch, error) {
	patches := []report.Patch{}
	bugs, err := j.Choose(j.Bug)
	if err != nil {
		return patches, err
	}
	if j.Apply && len(bugs) > 1 {
		return patches, fault.Input("each patch is proven alone, so --apply takes one; name its bug with --bug")
	}
	finished := true
	for ; len(bugs) > 0; bugs = bugs[1:] {
		a, err := j.attemptFor(bugs[0])
		if err != nil {
			return patches, err
		}
		patch, err := a.run(ctx)
		if err == nil {
			patch, err = j.deliver(patch)
		}
		if err != nil {
			return patches, err
		}
		patches, finished = append(patches, patch), finished && j.dir.Has(a.file(run.ResultFile))
		if j.Bug == "" && !j.Apply {
			bugs = append(bugs, a.revived...)
		}
	}
	if !finished || !j.dir.Has(pendingFile) {
		return patches, nil
	}
	return patches, os.Remove(j.dir.File(pendingFile))
}

// attemptFor returns the attempt that this request began, or the bug's last one if that is unfinished or proven, or else a new one.
func (j *job) attemptFor(bug Flaw) (*attempt, error) {
	parent := path.Join(Dir, bug.ID)
	a := &attempt{job: j, bug: bug, name: j.dir.NextDir(parent)}
	if earlier, _ := fs.Glob(os.DirFS(j.dir.Path), parent+"/[0-9][0-9]"); len(earlier) > 0 {
		last := slices.Max(earlier)
		if j.Attempts[bug.ID] == last || !j.dir.Has(path.Join(last, run.ResultFile)) && j.Team().Has(role.Patcher().Definition) {
			a.name = last
		} else if bug.Patch != "" && !j.Again {
			a.name = path.Dir(bug.Patch)
		}
	}
	if j.dir.Has(a.file(run.ResultFile)) {
		return a, nil
	}
	if !j.Team().Has(role.Patcher().Definition) {
		return nil, fault.Input("patching needs a model; name one with --model, or under models in the settings (docs/agents.md). `caulk verify` proves a patch of your own")
	}
	if j.Attempts == nil {
		j.Attempts = map[string]string{}
	}
	j.Attempts[bug.ID] = a.name
	return a, errors.Join(os.MkdirAll(j.dir.File(a.name), 0o700), j.dir.Save(pendingFile, j.Request), j.dir.SetState(run.Running, ""))
}

// deliver gives a stored result the paths of where its run is now. It is the only step that can touch the checkout.
func (j *job) deliver(p report.Patch) (report.Patch, error) {
	for _, name := range []*string{&p.Diff, &p.Candidate, &p.Summary} {
		if *name != "" {
			*name = j.dir.File(*name)
		}
	}
	if !j.Apply || p.Diff == "" {
		return p, nil
	}
	diff, err := proof.ReadProven(p.Diff, p.Digest)
	if err != nil {
		return p, err
	}
	if err := j.Deliver(p.Bug, diff); err != nil {
		return p, fmt.Errorf("%w\nthe proven patch is %s", err, p.Diff)
	}
	p.Applied = true
	return p, nil
}
