package maven

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/maven"
	"github.com/caulk-project/caulk/internal/tree"
)

// treeGoal is pinned, since the newest release may need a newer Maven.
const treeGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:tree"

// raiser tries edits against the host's own resolution, which takes milliseconds.
type raiser struct {
	bench      *language.Bench
	project    manifest.Project
	repository *maven.Repository
	// build is as of the last edit.
	build maven.Build
}

// goal is a bump, in the modules that had its version to begin with.
type goal struct {
	fixer.Bump
	modules []bool
}

// Raise implements language.Manager.
func (m Manager) Raise(ctx context.Context, bench *language.Bench, project manifest.Project, bumps []fixer.Bump) (err error) {
	r := &raiser{bench: bench, project: project, repository: m.Reader.Open()}
	if r.build, err = r.resolve(ctx, bench.Files); err != nil {
		return err
	}
	goals := make([]goal, len(bumps))
	for i, bump := range bumps {
		goals[i].Bump = bump
		for _, module := range r.build.Modules {
			goals[i].modules = append(goals[i].modules, slices.ContainsFunc(module.Nodes, func(n *maven.Node) bool { return n.Name == bump.Package && n.Version == bump.From }))
		}
	}
	// Raising a dependency often clears what it brings in.
	slices.SortStableFunc(goals, func(a, b goal) int { return r.depthOf(a) - r.depthOf(b) })
	for _, g := range goals {
		if err := r.reach(ctx, g); err != nil {
			return err
		}
	}
	return r.confirm(bumps)
}

func (r *raiser) depthOf(g goal) int {
	i := slices.IndexFunc(r.project.Dependencies, func(d manifest.Dependency) bool { return d.Name == g.Package && d.Version == g.From })
	if i < 0 {
		return 0
	}
	return len(r.project.Dependencies[i].Via)
}

func (r *raiser) resolve(ctx context.Context, files tree.Tree) (maven.Build, error) {
	build, err := r.repository.Resolve(ctx, files, r.project.File)
	if err == nil {
		err = r.repository.Failure()
	}
	return build, err
}

// behind returns the nodes that have not reached the goal, by module.
func (g goal) behind(build maven.Build) (modules []maven.Module, nodes []*maven.Node) {
	for i, module := range build.Modules {
		for _, n := range module.Nodes {
			if i < len(g.modules) && g.modules[i] && n.Name == g.Package && maven.Compare(n.Version, g.To) < 0 {
				modules, nodes = append(modules, module), append(nodes, n)
			}
		}
	}
	return modules, nodes
}

func (r *raiser) reach(ctx context.Context, g goal) error {
	for {
		modules, nodes := g.behind(r.build)
		if len(nodes) == 0 {
			return nil
		}
		// A module that only has it through another goes last, when it may need nothing.
		i := max(0, slices.IndexFunc(nodes, func(n *maven.Node) bool { return !n.Direct().InBuild }))
		moved, err := r.move(ctx, g, modules[i], nodes[i])
		if err != nil {
			return err
		}
		if !moved {
			return fixer.Refusal(fmt.Sprintf("no change to %s gives it %s %s with POMs that your repositories serve", modules[i].POMs[0].File, g.Package, g.To))
		}
	}
}

func (r *raiser) move(ctx context.Context, g goal, module maven.Module, n *maven.Node) (bool, error) {
	for _, w := range waysFor(module, n) {
		found, err := r.search(ctx, g, w)
		if err != nil {
			return false, err
		}
		if found != nil {
			if r.build = found.build; w.note != nil {
				r.bench.Notef("%s", w.note(found.version))
			}
			return true, r.bench.Put(w.file, found.data)
		}
	}
	return false, nil
}

// isSound rejects a change that loses a POM, lowers or splits off the package, or overshoots into another vulnerability.
func (r *raiser) isSound(g goal, next maven.Build) (bool, error) {
	if len(next.Modules) != len(r.build.Modules) || slices.ContainsFunc(next.Unread, func(c maven.Coordinates) bool { return !slices.Contains(r.build.Unread, c) }) {
		return false, nil
	}
	accepted, err := r.bench.FindingsAt(g.Package, g.To)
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
			found, err := r.bench.FindingsAt(n.Name, n.Version)
			if err != nil || isPrerelease(n.Version) && !isPrerelease(g.To) || !g.modules[i] && lineOf(was, 1) != lineOf(n.Version, 1) ||
				slices.ContainsFunc(found, func(f finding.Finding) bool { return !slices.Contains(finding.IDs(accepted), f.ID) }) {
				return false, err
			}
		}
	}
	return true, nil
}

// confirm has Maven itself resolve the changed build.
func (r *raiser) confirm(bumps []fixer.Bump) error {
	const listing = "/tmp/dependency-tree"
	if _, err := r.bench.Run(r.project.Dir, "rm", "-f", listing); err != nil {
		return err
	}
	if _, err := r.bench.Run(r.project.Dir, "mvn", "-B", "-q", treeGoal, "-DoutputFile="+listing, "-DappendOutput=true", "-DoutputType=text"); err != nil {
		return err
	}
	out, err := r.bench.Run(r.project.Dir, "cat", listing)
	if err != nil {
		return err
	}
	for word := range strings.FieldsSeq(string(out)) {
		// group:artifact:type[:classifier]:version:scope
		parts := strings.Split(word, ":")
		for _, bump := range bumps {
			if len(parts) >= 5 && parts[0]+":"+parts[1] == bump.Package && parts[len(parts)-2] == bump.From {
				return fixer.Refusal(fmt.Sprintf("Maven still resolves %s %s after the change; `mvn dependency:tree` shows why", bump.Package, bump.From))
			}
		}
	}
	return nil
}
