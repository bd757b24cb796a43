package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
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
	scratch, err := os.MkdirTemp("", "caulk-git-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	git := command{dir: c.Root, env: []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}}
	if _, err := git.run(ctx, "read-tree", parent); err != nil {
		return err
	}
	if _, err := git.withInput(patch).run(ctx, "apply", "--cached", "--whitespace=nowarn"); err != nil {
		return fault.Input("the patch does not apply to the last commit, since it builds on uncommitted changes; commit them and run caulk again, or use --apply: %w", err)
	}
	content, err := git.run(ctx, "write-tree")
	if err != nil {
		return err
	}
	ref := "refs/heads/" + name
	if existing, _ := git.run(ctx, "rev-parse", "--verify", "--quiet", ref+"^{tree}"); existing == content {
		return nil
	}
	if _, err := git.run(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		for _, role := range []string{"AUTHOR", "COMMITTER"} {
			git.env = append(git.env, "GIT_"+role+"_NAME=caulk", "GIT_"+role+"_EMAIL=caulk@localhost")
		}
	}
	commit, err := git.withInput([]byte(message)).run(ctx, "commit-tree", content, "-p", parent)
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
