package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// Draft is a commit to be made.
type Draft struct {
	Tree, Message string
	Parents       []string
	Name, Email   string
	// Key signs it, if it is not "". Format is git's gpg.format.
	Key, Format string
}

// Patched returns the tree that a patch makes of a commit. All else stays, submodules and LFS pointers too.
func (h History) Patched(ctx context.Context, commit string, patch []byte) (string, error) {
	scratch, err := os.MkdirTemp("", "caulk-git-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	git := command{dir: string(h), env: []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}}
	if _, err := git.run(ctx, "read-tree", commit); err != nil {
		return "", err
	}
	if _, err := git.withInput(patch).run(ctx, "apply", "--cached", "--whitespace=nowarn"); err != nil {
		return "", err
	}
	return git.run(ctx, "write-tree")
}

// Commit makes a commit, and moves no branch.
func (h History) Commit(ctx context.Context, d Draft) (string, error) {
	git, args := command{dir: string(h), stdin: []byte(d.Message)}, []string{"commit-tree", d.Tree}
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		if d.Name != "" {
			git.env = append(git.env, "GIT_"+role+"_NAME="+d.Name, "GIT_"+role+"_EMAIL="+d.Email)
		}
	}
	for _, parent := range d.Parents {
		args = append(args, "-p", parent)
	}
	if d.Key != "" {
		git.options, args = []string{"-c", "gpg.format=" + d.Format}, append(args, "--gpg-sign="+d.Key)
	}
	return git.run(ctx, args...)
}

// Read returns a commit's tree and message.
func (h History) Read(ctx context.Context, commit string) (tree, message string, err error) {
	out, err := h.run(ctx, "show", "--no-patch", "--no-show-signature", "--format=%T%n%B", "--end-of-options", commit)
	tree, message, _ = strings.Cut(out, "\n")
	return tree, message, err
}

// Entries returns the modes and contents' IDs of files in a commit, which differ if one of them does.
func (h History) Entries(ctx context.Context, commit string, paths []string) (string, error) {
	listing, err := h.run(ctx, "ls-tree", "-r", "-z", "--full-tree", commit) // the paths may be too many for a command line
	wanted := make(map[string]bool, len(paths))
	for _, name := range paths {
		wanted[name] = true
	}
	var entries strings.Builder
	for entry := range strings.SplitSeq(listing, "\x00") {
		if _, name, _ := strings.Cut(entry, "\t"); wanted[name] {
			entries.WriteString(entry + "\n")
		}
	}
	return entries.String(), err
}
