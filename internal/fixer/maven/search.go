package maven

import (
	"context"
	"errors"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/maven"
	"github.com/caulk-project/caulk/internal/tree"
)

// maxTries bounds the versions that are tried one by one, past the lowest that helps.
const maxTries = 6

// trial is the outcome of a way with one version.
type trial struct {
	version string
	files   tree.Tree
	build   maven.Build
	helps   bool
}

// search returns the way's lowest version that helps and is sound, or nil.
func (r *raiser) search(ctx context.Context, g goal, w way) (*trial, error) {
	versions, err := r.candidates(ctx, g, w)
	if err != nil || len(versions) == 0 {
		return nil, err
	}
	// Later releases bring later dependencies, so halving finds the first.
	low, high := 0, len(versions)
	for probe := high - 1; low < high && len(versions) > 1; probe = (low + high) / 2 {
		t, err := r.try(ctx, g, w, versions[probe])
		if err != nil {
			return nil, err
		}
		if t.helps {
			high = probe
		} else {
			low = probe + 1
		}
	}
	for _, version := range versions[low:min(low+maxTries, len(versions))] {
		t, err := r.try(ctx, g, w, version)
		if err != nil {
			return nil, err
		}
		if sound, err := r.isSound(g, t.build); err != nil {
			return nil, err
		} else if t.helps && sound {
			return &t, nil
		}
	}
	return nil, nil
}

func (r *raiser) candidates(ctx context.Context, g goal, w way) ([]string, error) {
	if w.shared == 0 {
		return []string{g.To}, nil
	}
	versions, err := r.repository.Versions(ctx, w.of.Name)
	if errors.Is(err, maven.ErrNotServed) {
		return nil, nil
	}
	current := w.of.Version
	return slices.DeleteFunc(alike(versions, current), func(version string) bool {
		return isPrerelease(version) || maven.Compare(version, current) <= 0 || lineOf(version, w.shared) != lineOf(current, w.shared)
	}), err
}

func (r *raiser) try(ctx context.Context, g goal, w way, version string) (trial, error) {
	data, err := manifest.ReadFile(r.files, w.file)
	if err != nil {
		return trial{}, err
	}
	t := trial{version: version}
	if t.files, err = r.files.With(tree.Edits{w.file: tree.NewFile(r.files.File(w.file).Mode, w.edit(data, version))}); err != nil {
		return t, err
	}
	t.build, err = r.resolve(ctx, t.files)
	_, before := g.behind(r.build)
	_, after := g.behind(t.build)
	t.helps = len(after) < len(before)
	return t, err
}

// isSound rejects a change that loses a POM, lowers or splits off the package, or overshoots into another vulnerability.
func (r *raiser) isSound(g goal, next maven.Build) (bool, error) {
	if len(next.Modules) != len(r.build.Modules) || slices.ContainsFunc(next.Unread, func(c maven.Coordinates) bool { return !slices.Contains(r.build.Unread, c) }) {
		return false, nil
	}
	accepted, err := r.findingsAt(g.Package, g.To)
	if err != nil {
		return false, err
	}
	for i, module := range next.Modules {
		old := map[string]string{}
		for _, n := range r.build.Modules[i].Nodes {
			old[n.Name+" "+n.Type+" "+n.Classifier] = n.Version
		}
		for _, n := range module.Nodes {
			was := old[n.Name+" "+n.Type+" "+n.Classifier]
			if was == "" || was == n.Version {
				continue
			}
			if lowered := maven.Compare(n.Version, was) < 0; n.InBuild || lowered && (n.Name == g.Package || n.Parent == nil) {
				return false, nil
			}
			if n.Name != g.Package {
				continue
			}
			found, err := r.findingsAt(n.Name, n.Version)
			if err != nil || isPrerelease(n.Version) && !isPrerelease(g.To) || !g.modules[i] && lineOf(was, 1) != lineOf(n.Version, 1) ||
				!finding.NoneNew(found, accepted) {
				return false, err
			}
		}
	}
	return true, nil
}
