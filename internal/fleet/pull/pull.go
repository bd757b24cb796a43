// Package pull turns a proven change into one pull request. It decides by what
// the forge shows, so it can be repeated at any point, and then writes nothing twice.
package pull

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/git"
)

// Desk makes all of caulk's writes to one repository.
type Desk struct {
	connect.Place
	Settings config.PullRequests
	// Base is the branch that a change is for.
	Base string
	// Announce is called before each write, and may forbid it. It may be nil.
	Announce func(ctx context.Context, action, detail string) error
	// Judge tells whether another pull request has the fix. It may be nil.
	Judge Judge
	// DryRun decides all, and writes nothing.
	DryRun bool
}

// Result is what became of an offer.
type Result string

// The results.
const (
	Opened    Result = "opened"
	Updated   Result = "updated"
	Unchanged Result = "unchanged"
	// Declined means that a person has closed a pull request for the same findings.
	Declined Result = "declined"
	// Merged means that a pull request with this very change is merged.
	Merged Result = "merged"
	// Duplicate means that other open pull requests have the fix.
	Duplicate Result = "duplicate"
	// TakenOver means that a person has committed to the branch.
	TakenOver Result = "taken-over"
)

// Outcome is a result, and the pull request that it is about.
type Outcome struct {
	Result Result `json:"result"`
	Number int    `json:"number,omitempty"`
	URL    string `json:"url,omitempty"`
	Branch string `json:"branch,omitempty"`
	Head   string `json:"head,omitempty"`
	// Others are the pull requests that have the fix.
	Others []Other `json:"others,omitempty"`
	// Warning says what could not be set on a pull request that stands all the same.
	Warning string `json:"warning,omitempty"`
}

// proposal is one call of Propose.
type proposal struct {
	Desk
	offer   Offer
	history git.History
	reader  git.Remote
}

// Propose opens a pull request for the offer, or brings caulk's open one up to date. With
// introduce, one that is open already gets its reviewers too, as after an interruption.
func (d Desk) Propose(ctx context.Context, offer Offer, introduce bool) (Outcome, error) {
	if err := offer.vet(d.Settings); err != nil {
		return Outcome{}, err
	}
	p, done, err := d.begin(ctx)
	if err != nil {
		return Outcome{}, err
	}
	defer done()
	p.offer = offer
	open, err := d.Read.OpenPulls(ctx, d.Path)
	if err != nil {
		return Outcome{}, err
	}
	if i := slices.IndexFunc(open, d.isOwn); i >= 0 {
		return p.update(ctx, open[i], introduce)
	}
	return p.open(ctx, open)
}

func (d Desk) begin(ctx context.Context) (p proposal, done func(), err error) {
	dir, err := os.MkdirTemp("", "caulk-pull-")
	if err != nil {
		return p, nil, err
	}
	p.Desk, done = d, func() { _ = disk.RemoveAll(dir) }
	if p.history, err = git.Init(ctx, dir); err == nil {
		p.reader, err = d.Remote(ctx, d.Read)
	}
	if err != nil {
		done()
	}
	return p, done, err
}

func (d Desk) isOwn(p forge.Pull) bool {
	return !p.FromFork && p.Base == d.Base && slices.Contains(d.branches(), p.Branch)
}

func (p proposal) update(ctx context.Context, pull forge.Pull, introduce bool) (Outcome, error) {
	outcome := Outcome{Result: Unchanged, Number: pull.Number, URL: pull.URL, Branch: pull.Branch}
	b, err := p.inspect(ctx, pull.Branch)
	if outcome.Head = b.head; err != nil || b.isForeign() {
		outcome.Result = TakenOver
		return outcome, err
	}
	if outcome.Head, err = p.push(ctx, b, true); err != nil {
		return outcome, err
	}
	isStale := !strings.HasPrefix(pull.Body, p.offer.mark())
	if isStale {
		err = p.write(ctx, "edit", pull.URL, func() error { return p.Write.Edit(ctx, p.Path, pull.Number, p.offer.content(p.Settings)) })
	}
	if isStale || outcome.Head != b.head {
		outcome.Result = Updated
	}
	if err == nil && !p.offer.IsDraft() && slices.Contains(pull.Labels, UnprovenLabel) {
		err = p.write(ctx, "unlabel", UnprovenLabel, func() error { return p.Write.Unlabel(ctx, p.Path, pull.Number, UnprovenLabel) })
	}
	if err == nil && (introduce || isStale && p.offer.IsDraft()) {
		outcome.Warning, err = p.introduce(ctx, pull)
	}
	return outcome, err
}

func (p proposal) open(ctx context.Context, others []forge.Pull) (Outcome, error) {
	b, ended, err := p.chooseBranch(ctx, others)
	if err != nil {
		return Outcome{}, err
	} else if ended != nil {
		result := map[forge.PullState]Result{forge.Closed: Declined, forge.Merged: Merged}[ended.State]
		return Outcome{Result: result, Number: ended.Number, URL: ended.URL, Branch: ended.Branch}, nil
	}
	if rivals, err := p.rivals(ctx, others); err != nil || rivals != nil {
		return Outcome{Result: Duplicate, Others: rivals}, err
	}
	outcome := Outcome{Result: Opened, Branch: b.name}
	if outcome.Head, err = p.push(ctx, b, false); err != nil {
		return outcome, err
	}
	var pull forge.Pull
	err = p.write(ctx, "open", b.name, func() (err error) {
		pull, err = p.Write.Open(ctx, p.Path, b.name, p.Base, p.offer.content(p.Settings))
		return err
	})
	if outcome.Number, outcome.URL = pull.Number, pull.URL; err == nil {
		outcome.Warning, err = p.introduce(ctx, pull)
	}
	return outcome, err
}

// introduce sets labels and reviewers. A name that the forge does not know is worth a warning, and no more.
func (p proposal) introduce(ctx context.Context, pull forge.Pull) (warning string, _ error) {
	labels := slices.Clone(p.Settings.Labels)
	if p.offer.IsDraft() {
		labels = append(labels, UnprovenLabel)
	}
	labels = slices.DeleteFunc(labels, func(label string) bool { return slices.Contains(pull.Labels, label) })
	for _, step := range []struct {
		action string
		names  []string
		write  func() error
	}{
		{"label", labels, func() error { return p.Write.Label(ctx, p.Path, pull.Number, labels) }},
		{"ask-review", p.Settings.Reviewers, func() error { return p.Write.AskReview(ctx, p.Path, pull.Number, p.Settings.Reviewers) }},
	} {
		if len(step.names) == 0 {
			continue
		}
		switch err := p.write(ctx, step.action, strings.Join(step.names, ", "), step.write); {
		case errors.Is(err, forge.ErrInvalid), errors.Is(err, forge.ErrNotFound), errors.Is(err, forge.ErrDenied), errors.Is(err, forge.ErrUnsupported):
			warning = err.Error() + "; check the names under pull_requests"
		case err != nil:
			return warning, err
		}
	}
	return warning, nil
}

func (d Desk) write(ctx context.Context, action, detail string, do func() error) error {
	switch {
	case d.DryRun:
		return nil
	case d.Write.Forge == nil:
		return fault.Input("forges.%s has only a read_token; give it a token that may write", d.Name)
	case d.Announce != nil:
		if err := d.Announce(ctx, action, detail); err != nil {
			return err
		}
	}
	if err := do(); err != nil {
		return fmt.Errorf("%s: %w", action, err)
	}
	return nil
}

// Say comments on a pull request, unless it has said the same about that subject.
func (d Desk) Say(ctx context.Context, number int, subject, markdown string) error {
	mark := markStart + "about=" + short(subject) + " -->"
	said, err := d.Read.Comments(ctx, d.Path, number)
	if err != nil || slices.ContainsFunc(said, func(comment string) bool { return strings.HasPrefix(comment, mark) }) {
		return err
	}
	err = d.write(ctx, "comment", subject, func() error { return d.Write.Comment(ctx, d.Path, number, mark+"\n"+markdown) })
	if errors.Is(err, forge.ErrDenied) || errors.Is(err, forge.ErrInvalid) { // a locked conversation must not hold up what follows
		return nil
	}
	return err
}

// Withdraw closes caulk's own pull request. Unlike one that a person has closed, it holds no later one back.
func (d Desk) Withdraw(ctx context.Context, pull forge.Pull, why string) error {
	if err := d.Say(ctx, pull.Number, "withdrawn", why); err != nil {
		return err
	}
	if mark, rest, _ := strings.Cut(pull.Body, "\n"); strings.HasPrefix(mark, markStart) {
		pull.Body = rest
		if err := d.write(ctx, "edit", pull.URL, func() error { return d.Write.Edit(ctx, d.Path, pull.Number, pull.Content) }); err != nil {
			return err
		}
	}
	return d.write(ctx, "close", pull.URL, func() error { return d.Write.Close(ctx, d.Path, pull.Number) })
}
