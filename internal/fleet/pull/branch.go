package pull

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/git"
)

// caulk's commits name their own tree, so one that a person has amended or rebased no longer counts as caulk's.
const (
	baseTrailer = "\nCaulk-Base: "
	treeTrailer = "\nCaulk-Tree: "
)

// ErrTakenOver means that a person has committed to the branch.
var ErrTakenOver = errors.New("a person has committed to the branch")

// branch is one as the forge has it. Only its head is looked at: caulk never commits on top of a person.
type branch struct {
	name, head string
	// tree and base are set if the head is caulk's.
	tree, base string
}

func (b branch) isForeign() bool { return b.head != "" && b.tree == "" }

// branches are the names that caulk may use. It moves on from one that holds a person's work.
func (d Desk) branches() []string {
	const most = 20
	names := []string{d.Settings.Branch}
	for n := 2; n <= most; n++ {
		names = append(names, fmt.Sprintf("%s-%d", d.Settings.Branch, n))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == d.Base })
}

func (p proposal) inspect(ctx context.Context, name string) (b branch, err error) {
	b.name = name
	if b.head, err = p.reader.FetchBranch(ctx, p.history, name); err != nil || b.head == "" {
		return b, err
	}
	tree, message, err := p.history.Read(ctx, b.head)
	if _, base, found := strings.Cut(message, baseTrailer); found && strings.HasSuffix(strings.TrimSpace(message), treeTrailer+tree) {
		b.tree = tree
		b.base, _, _ = strings.Cut(base, "\n")
	}
	return b, err
}

// chooseBranch returns the first that is free, or else the pull request that was closed with the same findings, or merged with the same change.
func (p proposal) chooseBranch(ctx context.Context, open []forge.Pull) (branch, *forge.Pull, error) {
	for _, name := range p.branches() {
		earlier, err := p.Read.PullsFrom(ctx, p.Path, name)
		if err != nil {
			return branch{}, nil, err
		}
		if i := slices.IndexFunc(earlier, func(e forge.Pull) bool {
			return e.Base == p.Base && (e.State == forge.Closed && strings.HasPrefix(e.Body, p.offer.findingsMark()) || e.State == forge.Merged && strings.HasPrefix(e.Body, p.offer.mark()))
		}); i >= 0 {
			return branch{}, &earlier[i], nil
		}
		b, err := p.inspect(ctx, name)
		if err != nil || !b.isForeign() && !slices.ContainsFunc(open, func(other forge.Pull) bool { return !other.FromFork && other.Branch == name }) {
			return b, nil, err
		}
	}
	return branch{}, nil, fault.Input("%s and the branches numbered after it all hold other people's commits; delete some, or set pull_requests.branch", p.Settings.Branch)
}

// push makes the branch hold the offer, and returns its head. An open pull request's
// history is kept while its base stays, and any history if the forge forbids force.
func (p proposal) push(ctx context.Context, b branch, isOpen bool) (string, error) {
	base := p.offer.Revision.Commit
	if _, err := p.reader.Fetch(ctx, p.history, base); err != nil {
		return "", fmt.Errorf("the forge does not serve the commit %.12s that was fixed; push it first: %w", base, err)
	}
	tree, err := p.history.Patched(ctx, base, p.offer.Diff)
	if err != nil || tree == b.tree && base == b.base {
		return b.head, err
	}
	title, details, _ := strings.Cut(p.offer.CommitMessage(), "\n")
	message := titled(p.Settings, title) + "\n" + details
	if isOpen && base == b.base {
		if p.offer.Amendment != "" {
			title, details, _ = strings.Cut(p.offer.Amendment, "\n")
		}
		return p.commit(ctx, b.name, tree, base, titled(p.Settings, title)+"\n"+details, "", b.head)
	}
	head, err := p.commit(ctx, b.name, tree, base, message, b.head, base)
	if errors.Is(err, git.ErrRejected) && b.head != "" {
		return p.commit(ctx, b.name, tree, base, message, "", b.head, base)
	}
	return head, err
}

func (p proposal) commit(ctx context.Context, name, tree, base, message, over string, parents ...string) (string, error) {
	s := p.Settings
	commit, err := p.history.Commit(ctx, git.Draft{
		Tree: tree, Parents: parents, Message: strings.TrimSpace(message) + "\n" + baseTrailer + base + treeTrailer + tree + "\n",
		Name: s.Author.Name, Email: s.Author.Email, Key: s.Sign.Key, Format: s.Sign.Format,
	})
	if err != nil {
		return "", fault.Input("%w; check author and sign under pull_requests", err)
	}
	return commit, p.write(ctx, "push", commit+" to "+name, func() error {
		writer, err := p.Remote(ctx, p.Write)
		if err != nil {
			return err
		}
		return writer.Push(ctx, p.history, commit, name, over)
	})
}

// Rerun has checks run again, by an empty commit where the forge has no other way. It returns
// the branch's head, and the checks that run: GitHub takes only one job of a workflow at a time.
func (d Desk) Rerun(ctx context.Context, name, head string, checks []forge.Check) (string, []forge.Check, error) {
	for i, check := range checks {
		err := d.write(ctx, "rerun", check.Name, func() error { return d.Write.Rerun(ctx, d.Path, check) })
		switch {
		case errors.Is(err, forge.ErrUnsupported) || errors.Is(err, forge.ErrDenied) || errors.Is(err, forge.ErrInvalid):
			head, err = d.commitNothing(ctx, name, head)
			return head, checks, err
		case err != nil && i == 0:
			return head, nil, err
		case err != nil:
			return head, checks[:i], nil //nolint:nilerr // the rest are still red when these have ended
		}
	}
	return head, checks, nil
}

func (d Desk) commitNothing(ctx context.Context, name, head string) (string, error) {
	p, done, err := d.begin(ctx)
	if err != nil {
		return head, err
	}
	defer done()
	switch b, err := p.inspect(ctx, name); {
	case err != nil:
		return head, err
	case b.tree == "":
		return head, ErrTakenOver
	case b.head != head: // an interrupted call has done it
		return b.head, nil
	default:
		return p.commit(ctx, name, b.tree, b.base, titled(d.Settings, "Run the checks again"), "", b.head)
	}
}

// Tip returns a branch's head, and whether it is caulk's own commit.
func (d Desk) Tip(ctx context.Context, name string) (head string, isOwn bool, err error) {
	p, done, err := d.begin(ctx)
	if err != nil {
		return "", false, err
	}
	defer done()
	b, err := p.inspect(ctx, name)
	return b.head, b.tree != "", err
}
