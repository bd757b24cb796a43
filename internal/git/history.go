package git

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/tree"
)

// History is a repository on the host, whose commits can be read without touching its work tree.
type History string

func (h History) run(ctx context.Context, args ...string) (string, error) {
	return command{dir: string(h)}.run(ctx, args...)
}

// Mirror brings a bare copy of a remote repository, kept below store, up to
// date. Its HEAD is the remote's.
func Mirror(ctx context.Context, store, remote string) (History, error) {
	if err := admit(ctx, remote); err != nil {
		return "", err
	}
	dir := filepath.Join(store, fmt.Sprintf("%.12x", sha256.Sum256([]byte(remote))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := disk.WaitLock(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer lock.Release()
	// Other transports run programs that the address names.
	git := command{dir: dir, talks: strings.HasPrefix(remote, "http"), env: []string{"GIT_DIR=" + dir, "GIT_ALLOW_PROTOCOL=https:http:ssh:git:file", "GIT_TERMINAL_PROMPT=0"}}
	if egress.HasPerimeter() {
		git.options = []string{"-c", "http.followRedirects=false"}
	}
	for _, args := range [][]string{
		{"init", "--quiet", "--bare", "--template="}, {"symbolic-ref", "HEAD", "refs/caulk/head"},
		{"fetch", "--quiet", "--prune", "--no-write-fetch-head", "--update-head-ok", "--", remote, "+HEAD:refs/caulk/head", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"},
	} {
		if _, err := git.run(ctx, args...); err != nil {
			return "", fmt.Errorf("%s could not be fetched; check the address and your access to it: %s", WithoutLogin(remote), strings.ReplaceAll(err.Error(), remote, WithoutLogin(remote)))
		}
	}
	return History(dir), nil
}

// WithoutLogin makes a remote's address fit to show and to keep.
func WithoutLogin(remote string) string {
	if !strings.HasPrefix(remote, "http") {
		return remote
	} else if u, _, err := secret.SplitURL(remote); err == nil {
		return u.String()
	} else if scheme, rest, found := strings.Cut(remote, "://"); found { // a password that is not escaped
		return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
	}
	return remote
}

// Upstream returns the address of the remote named upstream, or else of origin, or "".
func (h History) Upstream(ctx context.Context) string {
	for _, name := range []string{"upstream", "origin"} {
		if remote, err := h.run(ctx, "config", "--get", "remote."+name+".url"); err == nil {
			if !strings.Contains(remote, ":") && !filepath.IsAbs(remote) {
				return filepath.Join(string(h), remote)
			}
			return remote
		}
	}
	return ""
}

// Resolve returns the commit that ref names.
func (h History) Resolve(ctx context.Context, ref string) (string, error) {
	commit, err := h.run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return "", fault.Input("git knows no commit %q; check the name, and in a shallow clone fetch it first", ref)
	}
	return commit, nil
}

// Fork returns where head left the line of base, or base if they have nothing in common here.
func (h History) Fork(ctx context.Context, base, head string) string {
	if commit, err := h.run(ctx, "merge-base", base, head); err == nil {
		return commit
	}
	return base
}

// Commit is what a person needs to recognise one.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}

// Log returns commits as `git log` chooses them.
func (h History) Log(ctx context.Context, args ...string) ([]Commit, error) {
	out, err := h.run(ctx, append([]string{"log", "--no-show-signature", "--no-ext-diff", "--no-textconv", "--format=%x00%H %s"}, args...)...)
	var commits []Commit
	for _, entry := range strings.Split(out, "\x00")[1:] {
		line, _, _ := strings.Cut(entry, "\n")
		id, subject, _ := strings.Cut(line, " ")
		commits = append(commits, Commit{id, subject})
	}
	return commits, err
}

// FilesWith returns the text files of a commit that hold a word.
func (h History) FilesWith(ctx context.Context, commit, word string) []string {
	out, _ := h.run(ctx, "grep", "-I", "-l", "-z", "-w", "-F", "--no-textconv", "-e", word, commit, "--") // it fails if there are none
	var names []string
	for entry := range strings.SplitSeq(out, "\x00") {
		if name, found := strings.CutPrefix(entry, commit+":"); found {
			names = append(names, name)
		}
	}
	return names
}

// IsShallow reports whether the history is cut off.
func (h History) IsShallow(ctx context.Context) bool {
	out, _ := h.run(ctx, "rev-parse", "--is-shallow-repository")
	return out == "true"
}

// Tree returns a commit's files, or only those at the given paths, held in memory. Submodules are left out.
func (h History) Tree(ctx context.Context, commit string, paths ...string) (tree.Tree, error) {
	listing, err := h.run(ctx, append([]string{"--literal-pathspecs", "ls-tree", "-r", "-l", "-z", "--full-tree", commit, "--"}, paths...)...)
	if err != nil {
		return tree.Tree{}, err
	}
	type blob struct {
		name       string
		mode, size int64
	}
	var blobs []blob
	var wanted []byte
	left := tree.EditLimits
	for entry := range strings.SplitSeq(listing, "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(about)
		if len(fields) != 4 || fields[1] != "blob" {
			continue
		}
		b := blob{name: name}
		b.mode, _ = strconv.ParseInt(fields[0], 8, 32)
		if b.size, _ = strconv.ParseInt(fields[3], 10, 64); !left.Take(b.size) {
			return tree.Tree{}, fault.Input("commit %.12s holds more than the limit of %s; check it out, and name that directory", commit, tree.EditLimits)
		}
		blobs, wanted = append(blobs, b), append(wanted, fields[2]+"\n"...)
	}
	contents, err := command{dir: string(h), stdin: wanted}.run(ctx, "cat-file", "--batch=")
	if err != nil {
		return tree.Tree{}, err
	}
	edits := tree.Edits{}
	for _, b := range blobs { // each stands between two newlines
		if int64(len(contents)) < b.size+1 {
			return tree.Tree{}, fmt.Errorf("git could not read %s at %.12s; run `git fsck`", b.name, commit)
		}
		mode := tree.Mode(b.mode) //nolint:gosec // parsed as 32 bits
		if mode != tree.Executable && mode != tree.Symlink {
			mode = tree.Regular
		}
		edits[b.name], contents = tree.NewFile(mode, []byte(contents[1:1+b.size])), contents[min(b.size+2, int64(len(contents))):]
	}
	return tree.Tree{}.With(edits)
}
