package git

import (
	"context"
	"fmt"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
)

// CheckNewBranch says why a branch of this name cannot be created.
func (c Checkout) CheckNewBranch(ctx context.Context, name string) error {
	if c.Revision(ctx).Commit == "" {
		return fault.Input("--branch needs a git repository with a commit, and %s is not one; use --apply or the patch file", c.Root)
	}
	git := command{dir: c.Root}
	if _, err := git.run(ctx, "check-ref-format", "refs/heads/"+name); err != nil || strings.HasPrefix(name, "-") || name == "HEAD" {
		return fault.Input("%q is not a valid branch name; choose one like caulk/fix", name)
	}
	if _, err := git.run(ctx, "rev-parse", "--verify", "--quiet", "refs/heads/"+name); err == nil {
		return fault.Input("branch %s exists already; choose another name, or delete it first", name)
	}
	return nil
}

// CreateBranch commits patch on top of parent as a new branch, and leaves
// HEAD, the index and the working tree alone. If the branch already holds
// that change it does nothing, so an interrupted run can repeat it.
func (c Checkout) CreateBranch(ctx context.Context, name, parent string, patch []byte, message string) error {
	git := History(c.Root)
	content, err := git.Patched(ctx, parent, patch)
	if err != nil {
		return fault.Input("the patch does not apply to the last commit, since it builds on uncommitted changes; commit them and run caulk again, or use --apply: %w", err)
	}
	ref := "refs/heads/" + name
	if existing, _ := git.run(ctx, "rev-parse", "--verify", "--quiet", ref+"^{tree}"); existing == content {
		return nil
	}
	draft := Draft{Tree: content, Message: message, Parents: []string{parent}}
	if _, err := git.run(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		draft.Name, draft.Email = "caulk", "caulk@localhost"
	}
	commit, err := git.Commit(ctx, draft)
	if err != nil {
		return err
	}
	// The empty old value refuses to move a branch that appeared meanwhile.
	if _, err := git.run(ctx, "update-ref", ref, commit, ""); err != nil {
		return fmt.Errorf("creating branch %s: %w", name, err)
	}
	return nil
}

func (c command) withInput(data []byte) command {
	c.stdin = data
	return c
}

// Branch returns the one that is checked out, or "".
func (c Checkout) Branch(ctx context.Context) string {
	name, _ := History(c.Root).run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	return name
}
