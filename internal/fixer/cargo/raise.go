package cargo

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/scan/cargo"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/text"
)

// maxChain bounds how many crates may have to move for the sake of the next.
const maxChain = 8

type raiser struct {
	bench      *language.Bench
	project    manifest.Project
	registries *registries
	// workspace is as of the last command.
	workspace cargo.Workspace
	// tried are the crates that the current bump has set out to move.
	tried []*cargo.Package
}

// Raise implements language.Manager.
func (m Manager) Raise(ctx context.Context, bench *language.Bench, project manifest.Project, bumps []fixer.Bump) error {
	r := &raiser{bench: bench, project: project}
	original, err := manifest.ReadFile(bench.Files, project.File)
	if err != nil {
		return err
	}
	if r.workspace, err = load(bench.Files, project); err != nil {
		return err
	}
	if r.registries, err = m.registries(ctx, r.workspace); err != nil {
		return err
	}
	for _, bump := range bumps {
		r.tried = nil
		err := r.move(ctx, bump.Package, bump.From, bump.To, 0)
		if sandbox.IsFailure(err) {
			err = r.moveTogether(bump, err)
		}
		if err != nil {
			return err
		}
	}
	updated, err := manifest.ReadFile(bench.Files, project.File)
	if err != nil {
		return err
	}
	kept, err := keepFormat(string(original), string(updated))
	if err != nil {
		return fixer.Refusal(err.Error())
	}
	return bench.Put(project.File, []byte(kept))
}

// move takes a crate from one version to another, after whatever holds it back.
func (r *raiser) move(ctx context.Context, name, from, to string, depth int) error {
	p := r.workspace.Lock.Find(name, from)
	if p == nil {
		return nil
	}
	if depth > maxChain {
		return fixer.Refuse("more than %d crates in a row would have to move, up to %s", maxChain, name)
	}
	r.tried = append(r.tried, p)
	before := r.workspace.Lock
	for _, parent := range r.dependentsOf(p) {
		if err := r.moveParent(ctx, parent, p, to, depth); err != nil {
			return err
		}
	}
	if p = r.workspace.Lock.Find(name, from); p != nil {
		if err := r.widen(p, to); err != nil {
			return err
		}
	}
	if err := r.updateWithRoom(ctx, name, from, to, depth); err != nil {
		return err
	}
	if r.workspace.Lock.Find(name, from) != nil {
		return fixer.Refuse("cargo keeps %s %s, since a dependency does not accept %s", name, from, to)
	}
	return r.lower(ctx, before, name, to)
}

func (r *raiser) dependentsOf(p *cargo.Package) []*cargo.Package {
	return slices.DeleteFunc(slices.Clone(r.workspace.Lock.Packages), func(q *cargo.Package) bool { return !slices.Contains(q.Dependencies, p) })
}

// updateWithRoom also moves the crates that are locked below what the new version needs.
func (r *raiser) updateWithRoom(ctx context.Context, name, from, to string, depth int) error {
	conflict := regexp.MustCompile("(?s)versions that meet the requirements `([^`]+)`.*?previously selected package `(\\S+) v([^` ]+)")
	for {
		p := r.workspace.Lock.Find(name, from)
		if p == nil {
			return nil
		}
		said, err := r.update(specOf(p), "--precise", to)
		match := conflict.FindStringSubmatch(said)
		if !sandbox.IsFailure(err) || match == nil {
			return err
		}
		locked := r.workspace.Lock.Find(match[2], match[3])
		if locked == nil || slices.ContainsFunc(r.tried, func(q *cargo.Package) bool { return q.Reference() == locked.Reference() }) {
			return err
		}
		version, searchErr := r.lowest(ctx, locked, locked.Version, func(c release) bool { return c.Version != locked.Version && cargo.Accepts(match[1], c.Version) })
		if searchErr != nil {
			return searchErr
		} else if version == "" {
			return err
		}
		if err := r.move(ctx, locked.Name, locked.Version, version, depth+1); err != nil {
			return err
		}
	}
}

// moveTogether is for crates that pin each other, so that none can go first.
// Cargo takes exact versions only one at a time, so they go to their newest.
func (r *raiser) moveTogether(bump fixer.Bump, failure error) error {
	var specs []string
	for _, tried := range r.tried {
		if p := r.workspace.Lock.Find(tried.Name, tried.Version); p != nil {
			for _, q := range append(r.dependentsOf(p), p) {
				if q.Index() != "" && (q == p || tried.Name == bump.Package) {
					specs = append(specs, specOf(q))
				}
			}
		}
	}
	if specs = slices.Compact(slices.Sorted(slices.Values(specs))); len(specs) < 2 {
		return failure
	}
	if _, err := r.update(specs...); err != nil && !sandbox.IsFailure(err) {
		return err
	} else if err != nil || r.workspace.Lock.Find(bump.Package, bump.From) != nil {
		return failure
	}
	r.bench.Notef("%s can only move together with the crates that pin it, so they went to their newest compatible versions.", bump.Package)
	return nil
}

func specOf(p *cargo.Package) string { return "--package=" + p.Name + "@" + p.Version }

// update runs `cargo update`, which compiles nothing, and returns what it said.
func (r *raiser) update(args ...string) (string, error) {
	var said strings.Builder
	_, err := r.bench.Box.Run(io.MultiWriter(r.bench.Log, &said), r.project.Dir, append([]string{"cargo", "update", "--quiet"}, args...)...)
	if err != nil {
		return text.Shorten(said.String(), 64<<10), err
	}
	if err := r.bench.Collect(); err != nil {
		return "", err
	}
	r.workspace, err = load(r.bench.Files, r.project)
	return "", err
}
