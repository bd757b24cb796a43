package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/tree"
)

// Checkout is a directory of source, under git or not.
type Checkout struct {
	// Root is the top of the repository, or the directory itself outside git.
	Root string `json:"root"`
	// Scope is the directory that the user named, relative to Root.
	Scope     string `json:"scope"`
	Versioned bool   `json:"versioned"`
	// Submodules are the directories that belong to other repositories.
	Submodules []string `json:"submodules,omitempty"`
}

// Open returns the checkout around dir and its files: no .git, nothing that
// git ignores, and no untracked .env file. The whole repository comes along
// because a module can refer to its neighbours.
func Open(ctx context.Context, dir string) (Checkout, tree.Tree, error) {
	return open(ctx, dir, true)
}

// Files is Open for what lies below dir alone.
func Files(ctx context.Context, dir string) (tree.Tree, error) {
	_, files, err := open(ctx, dir, false)
	return files, err
}

func open(ctx context.Context, dir string, wholeRepository bool) (Checkout, tree.Tree, error) {
	dir, err := realDirectory(dir)
	if err != nil {
		return Checkout{}, tree.Tree{}, err
	}
	checkout := Checkout{Root: dir, Scope: "."}
	top := repositoryAround(dir)
	if top != "" && wholeRepository {
		checkout.Root, checkout.Scope = top, tree.Relative(filepath.Join(".", top), filepath.Join(".", dir))
	}
	var found listing
	if top != "" {
		// An unreadable repository (another owner, no git) is listed as a plain directory.
		found, err = list(ctx, command{dir: checkout.Root})
		checkout.Versioned = err == nil && (top == dir || found.tracksBelow(checkout.Scope))
	}
	if !checkout.Versioned {
		checkout = Checkout{Root: dir, Scope: "."}
		if found, err = listUnversioned(ctx, dir, top); err != nil {
			return Checkout{}, tree.Tree{}, fault.Input("reading %s: %w", dir, err)
		}
	}
	checkout.Submodules = found.submodules
	files, err := tree.FromDir(checkout.Root, append(found.tracked, slices.DeleteFunc(found.untracked, isEnvFile)...))
	if err != nil {
		return Checkout{}, tree.Tree{}, fault.Input("%w", err)
	}
	return checkout, files, nil
}

func realDirectory(dir string) (string, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fault.Input("%s does not exist; name a directory of source code", dir)
	case err != nil:
		return "", fault.Input("%w", err)
	case !info.IsDir():
		return "", fault.Input("%s is not a directory; name the directory that holds the project", dir)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func repositoryAround(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if isRepository(dir) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

func isEnvFile(name string) bool {
	return strings.Contains("/"+strings.ToLower(name), "/.env")
}

type listing struct{ tracked, untracked, submodules []string }

func (l listing) tracksBelow(dir string) bool {
	return slices.ContainsFunc(l.tracked, func(name string) bool { return tree.Within(name, dir) })
}

func list(ctx context.Context, git command) (listing, error) {
	out, err := git.run(ctx, "ls-files", "-z", "-t", "--stage", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return listing{}, err
	}
	var found listing
	for entry := range strings.SplitSeq(out, "\x00") {
		name, untracked := strings.CutPrefix(entry, "? ")
		stage := ""
		if !untracked {
			stage, name, _ = strings.Cut(entry, "\t")
		}
		switch {
		case name == "":
		case strings.HasSuffix(name, "/") || strings.Contains(stage, " 160000 "):
			if err := found.addRepository(ctx, git.dir, path.Clean(name), !untracked); err != nil {
				return listing{}, err
			}
		case untracked:
			found.untracked = append(found.untracked, name)
		default:
			found.tracked = append(found.tracked, name)
		}
	}
	return found, nil
}

func (l *listing) addRepository(ctx context.Context, parent, name string, submodule bool) error {
	dir := filepath.Join(parent, name)
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() || !isRepository(dir) {
		return nil //nolint:nilerr // a submodule that is not checked out has no files
	}
	inner, err := list(ctx, command{dir: dir})
	if err != nil {
		return err
	}
	if submodule {
		l.submodules = append(l.submodules, name)
	}
	for _, file := range inner.tracked {
		l.tracked = append(l.tracked, path.Join(name, file))
	}
	for _, file := range inner.untracked {
		l.untracked = append(l.untracked, path.Join(name, file))
	}
	return nil
}

// listUnversioned lists a directory in which nothing is tracked. The ignore
// rules of a repository at top still hold, unless they ignore all of it.
func listUnversioned(ctx context.Context, dir, top string) (listing, error) {
	if top != "" {
		found, err := list(ctx, command{dir: dir})
		if err != nil {
			found, err = listAsUntracked(ctx, dir, top)
		}
		if err == nil && len(found.untracked) > 0 {
			return found, nil
		}
	}
	if _, err := os.Lstat(filepath.Join(dir, ".gitignore")); err != nil {
		names, err := tree.Walk(dir)
		if err != nil || !slices.ContainsFunc(names, func(name string) bool { return path.Base(name) == ".gitignore" }) {
			return listing{untracked: names}, err
		}
	}
	return listAsUntracked(ctx, dir, dir)
}

// listAsUntracked honours .gitignore files by lending git an empty repository.
func listAsUntracked(ctx context.Context, dir, top string) (listing, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return listing{}, errors.New("git is needed to leave out what .gitignore names; install git")
	}
	empty, err := os.MkdirTemp("", "caulk-git-")
	if err != nil {
		return listing{}, err
	}
	defer os.RemoveAll(empty)
	if _, err := (command{dir: empty}).run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return listing{}, err
	}
	return list(ctx, command{dir: dir, env: []string{"GIT_DIR=" + empty, "GIT_WORK_TREE=" + top}})
}

// Name is how the operator's settings refer to the checkout: the host and path
// of its origin, such as example.com/acme/api, or else its directory's name.
func (c Checkout) Name(ctx context.Context) string {
	if c.Versioned {
		if origin, err := (command{dir: c.Root}).run(ctx, "config", "--get", "remote.origin.url"); err == nil {
			return NameOfRemote(origin)
		}
	}
	return filepath.Base(c.Root)
}

// NameOfRemote returns an address as HOST/PATH.
func NameOfRemote(remote string) string {
	if _, rest, isURL := strings.Cut(remote, "://"); isURL {
		remote = rest[strings.LastIndex(rest, "@")+1:]
	} else {
		remote = strings.Replace(remote[strings.LastIndex(remote, "@")+1:], ":", "/", 1)
	}
	return strings.TrimSuffix(strings.Trim(remote, "/"), ".git")
}

// Revision is the commit that a checkout is based on.
type Revision struct {
	Commit string `json:"commit,omitempty"`
	// Tag is the nearest tag, for builds that ask git for a version.
	Tag string `json:"tag,omitempty"`
	// Dirty means that the files differ from the commit.
	Dirty bool `json:"dirty,omitempty"`
}

// Revision returns the zero value outside git and before the first commit.
func (c Checkout) Revision(ctx context.Context) Revision {
	if !c.Versioned {
		return Revision{}
	}
	git := command{dir: c.Root}
	commit, _ := git.run(ctx, "rev-parse", "--verify", "--quiet", "HEAD")
	tag, _ := git.run(ctx, "describe", "--tags", "--abbrev=0")
	changes, _ := git.withoutOwnFilters(ctx).run(ctx, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
	return Revision{Commit: commit, Tag: tag, Dirty: commit != "" && changes != ""}
}
