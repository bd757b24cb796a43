package hunt

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Origin says where a hunt's code came from.
type Origin struct {
	// Dir is the directory that the user named.
	Dir string `json:"dir"`
	// Name is that of the source's root, and Scope leads from there to the target.
	Name  string `json:"name"`
	Scope string `json:"scope"`
	// History is empty for code that is not under git.
	History    git.History  `json:"history,omitempty"`
	Revision   git.Revision `json:"revision"`
	Submodules []string     `json:"submodules,omitempty"`
	// Upstream is the remote that --novelty asks, if it is not the checkout's own.
	Upstream string `json:"upstream,omitempty"`
	// DroppedIn are the files of a drop-in target, which lie over its source.
	DroppedIn []string          `json:"dropped_in,omitempty"`
	Settings  config.Repository `json:"settings"`

	// added are the harnesses that agents have written.
	added []fuzz.Addition
}

// Open reads the target that the operator named, and makes sure that it has something to hunt with.
func (p Pipeline) Open(ctx context.Context, dir string, operator config.Operator) (Origin, tree.Tree, error) {
	dir, dockerfile := splitDockerfile(dir)
	checkout, files, err := git.Open(ctx, dir)
	if err != nil {
		return Origin{}, files, err
	}
	o := originOf(ctx, checkout)
	if o.Settings, err = operator.For(files, checkout.Scope, func() string { return checkout.Name(ctx) }); err != nil {
		return o, files, err
	}
	if dockerfile != "" {
		o.useDockerfile(dockerfile)
	}
	if o.Settings.Source.URL != "" && p.Cloned {
		err = fault.Input("its caulk.yaml has source:, which a fleet does not follow; name the repository that has the code")
	} else if o.Settings.Source.URL != "" {
		o, files, err = p.dropIn(ctx, o, files)
	} else if recipe, is := o.ossFuzzRecipe(files); is {
		o, files, err = p.fromImage(ctx, o, files, recipe)
	}
	if err != nil {
		return o, files, err
	}
	target := o.target(files)
	if missing := target.Unmatched(); len(missing) > 0 {
		return o, files, fault.Input("caulk.yaml: fuzz names %s, where there is no file that git does not ignore; correct the path", text.List(missing, 3))
	}
	if len(detect(target)) == 0 && !p.Agency.Has(role.Harness().Definition) {
		return o, files, fault.Input("%s has no harness: no Go Fuzz function, cargo-fuzz crate, OSS-Fuzz build.sh or fuzz.build in caulk.yaml\n"+
			"run `caulk init` there, with `--harness FUNCTION` to write a first one; or name a model with --model, which writes its own", dir)
	}
	return o, files, nil
}

func originOf(ctx context.Context, c git.Checkout) Origin {
	o := Origin{Dir: filepath.Join(c.Root, c.Scope), Name: workspaceName(c.Root), Scope: c.Scope, Revision: c.Revision(ctx), Submodules: c.Submodules}
	if o.Revision.Commit != "" {
		o.History = git.History(c.Root)
	}
	return o
}

// workspaceName leaves out what build scripts, which seldom quote $SRC, would trip over.
func workspaceName(dir string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || strings.ContainsRune("\"'$&()*:;<>?[\\]`{|}#%,=", r) {
			return '_'
		}
		return r
	}, strings.TrimSuffix(path.Base(dir), ".git"))
}

// dropIn lays a target's folder over the source that it names.
func (p Pipeline) dropIn(ctx context.Context, folder Origin, around tree.Tree) (Origin, tree.Tree, error) {
	p.Show.Notef("the source is %s, as caulk.yaml says", git.WithoutLogin(folder.Settings.Source.URL))
	o, files, err := p.fetchSource(ctx, folder.Dir, folder.Settings.Source)
	if err != nil {
		return o, files, err
	}
	overlay := tree.Edits{}
	for _, name := range around.Paths() {
		if tree.Within(name, folder.Scope) {
			overlay[path.Join(o.Scope, tree.Relative(folder.Scope, name))] = around.File(name)
		}
	}
	project := folder.target(around).Settings
	o.Dir, o.DroppedIn, o.Settings = folder.Dir, overlay.Paths(), config.Repository{Project: project}
	if o.Scope != "." {
		o.Settings = config.Repository{Projects: map[string]config.Project{o.Scope: project}}
	}
	if files, err = files.With(overlay); err != nil {
		return o, files, fault.Input("the target's files do not fit over its source: %w", err)
	}
	return o, files, nil
}

func (p Pipeline) fetchSource(ctx context.Context, folder string, source config.Source) (o Origin, files tree.Tree, err error) {
	local := source.URL
	if !filepath.IsAbs(local) {
		local = filepath.Join(folder, local)
	}
	_, notBare := os.Stat(filepath.Join(local, "objects"))
	if _, err := os.Stat(local); notBare != nil && (err == nil || !strings.Contains(source.URL, ":")) {
		checkout, files, err := git.Open(ctx, local)
		if err != nil {
			return o, files, fault.Input("source: %w", err)
		}
		if o = originOf(ctx, checkout); source.Ref == "" {
			return o, files, nil
		}
		o.History = git.History(checkout.Root)
	} else {
		if notBare == nil {
			source.URL = local
		}
		o = Origin{Name: workspaceName(source.URL), Scope: ".", Upstream: git.WithoutLogin(source.URL)}
		if err := p.Show.Step("fetch", func() (_ string, err error) {
			o.History, err = git.Mirror(ctx, p.Mirrors, source.URL)
			return o.Upstream, err
		}); err != nil {
			return o, files, err
		}
	}
	o.Revision = git.Revision{}
	if o.Revision.Commit, err = o.History.Resolve(ctx, cmp.Or(source.Ref, "HEAD")); err != nil {
		return o, files, err
	}
	files, err = o.History.Tree(ctx, o.Revision.Commit)
	return o, files, err
}
