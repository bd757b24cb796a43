package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/secret"
)

// Remote is a repository that is reached over HTTP.
type Remote struct {
	URL   string
	Login secret.Authorization
}

// The ways in which a remote refuses a push.
var (
	ErrRejected  = errors.New("the push was rejected")
	ErrForbidden = errors.New("the credential may not push")
)

// run keeps the login off the command line and the disk, and lets no redirect take it along.
func (r Remote) run(ctx context.Context, h History, args ...string) error {
	if err := admit(ctx, r.URL); err != nil {
		return err
	}
	git := command{
		dir:     string(h),
		talks:   true,
		env:     []string{"GIT_ALLOW_PROTOCOL=https:http", "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=true", "LC_ALL=C"},
		options: []string{"-c", "credential.helper=", "-c", "http.followRedirects=false", "-c", "maintenance.auto=false"},
	}
	if r.Login.IsSet() {
		git.env = append(git.env, "CAULK_GIT_LOGIN=Authorization: "+r.Login.Header())
		git.options = append(git.options, "--config-env=http."+r.URL+".extraHeader=CAULK_GIT_LOGIN")
	}
	if _, err := git.run(ctx, args...); err != nil {
		return errors.New(r.Login.Scrub(err.Error()))
	}
	return nil
}

// Init makes an empty repository at dir, in which every file is checked out as it is stored.
func Init(ctx context.Context, dir string) (History, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if _, err := History(dir).run(ctx, "init", "--quiet", "--template="); err != nil {
		return "", err
	}
	// So a diff fits the commit, no filter runs, and a file in LFS stays its pointer.
	return History(dir), disk.Write(filepath.Join(dir, ".git", "info", "attributes"), []byte("* -text -filter -ident -working-tree-encoding\n"))
}

// Fetch brings one commit, without its history, by its ID or a full ref.
func (r Remote) Fetch(ctx context.Context, h History, what string) (string, error) {
	if err := r.run(ctx, h, "fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", r.URL, what); err != nil {
		return "", err
	}
	return h.Resolve(ctx, "FETCH_HEAD")
}

// FetchBranch is Fetch for a branch's head, and returns "" if there is no such branch.
func (r Remote) FetchBranch(ctx context.Context, h History, name string) (string, error) {
	commit, err := r.Fetch(ctx, h, "refs/heads/"+name)
	if err != nil && strings.Contains(err.Error(), "couldn't find remote ref") {
		return "", nil
	}
	return commit, err
}

// Clone checks a commit out into dir, which is emptied first.
func (r Remote) Clone(ctx context.Context, dir, commit string) (History, error) {
	if err := disk.RemoveAll(dir); err != nil {
		return "", err
	}
	h, err := Init(ctx, dir)
	if err == nil {
		commit, err = r.Fetch(ctx, h, commit)
	}
	if err == nil {
		_, err = h.run(ctx, "config", "remote.origin.url", r.URL)
	}
	if err == nil {
		_, err = h.run(ctx, "checkout", "--quiet", "--detach", "--no-recurse-submodules", commit)
	}
	return h, err
}

// Push moves a branch to a commit that descends from its head. If over is not
// "", it need not descend, but the head must still be that commit.
func (r Remote) Push(ctx context.Context, h History, commit, branch, over string) error {
	args, ref := []string{"push", "--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--no-recurse-submodules"}, "refs/heads/"+branch
	if over != "" {
		args = append(args, "--force-with-lease="+ref+":"+over)
	}
	err := r.run(ctx, h, append(args, "--", r.URL, commit+":"+ref)...)
	switch said := fmt.Sprint(err); {
	case strings.Contains(said, "rejected]"):
		return fmt.Errorf("%w: %w", ErrRejected, err)
	case strings.Contains(said, "returned error: 403") || strings.Contains(said, "Authentication failed"):
		return fmt.Errorf("%w: %w", ErrForbidden, err)
	}
	return err
}

// Submodule is another repository's commit at a path.
type Submodule struct{ Path, URL, Commit string }

// Submodules lists those of HEAD. Their addresses are as the repository has written them.
func (h History) Submodules(ctx context.Context) []Submodule {
	settings, _ := h.run(ctx, "config", "--null", "--blob", "HEAD:.gitmodules", "--no-includes", "--list") // there may be none
	values := map[string]string{}
	var keys []string
	for entry := range strings.SplitSeq(settings, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		values[key], keys = value, append(keys, key)
	}
	var found []Submodule
	for _, key := range keys {
		if name, isPath := strings.CutSuffix(key, ".path"); isPath {
			entry, _ := h.run(ctx, "--literal-pathspecs", "ls-tree", "-z", "HEAD", "--", values[key])
			about, path, _ := strings.Cut(strings.TrimSuffix(entry, "\x00"), "\t")
			if commit, isLink := strings.CutPrefix(about, "160000 commit "); isLink && path == values[key] {
				found = append(found, Submodule{path, values[name+".url"], commit})
			}
		}
	}
	return found
}
