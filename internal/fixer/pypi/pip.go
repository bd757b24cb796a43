package pypi

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
)

// raisePip resolves each set that has a moving pin. What must move in one set moves in all, which may ask more of them.
func (j job) raisePip(ctx context.Context, moves []limit) error {
	r := &pipResolver{job: j, stubs: versions{}}
	err := j.prepare("get_uv", "uv")
	if _, lacksUV := errors.AsType[fixer.Refusal](err); err != nil && !lacksUV {
		return err
	}
	r.hasUV = err == nil
	sets := pypi.Sets(j.Files, j.project)
	solvedFor, added := make([][]limit, len(sets)), make([][]pypi.Entry, len(sets))
	for i := 0; i < len(sets); i++ {
		own := movesIn(sets[i], moves)
		if slices.Equal(own, solvedFor[i]) {
			continue
		}
		settled, news, err := r.settle(ctx, sets[i], own)
		if err != nil {
			return err
		}
		for _, l := range settled {
			moves = with(moves, l)
		}
		solvedFor[i], added[i], i = movesIn(sets[i], moves), news, -1
	}
	for _, l := range moves {
		if r.stubs.has(l.name, l.low) {
			j.noteUnresolved(l.name)
		}
	}
	contents := map[string]string{}
	for name, content := range j.inputs {
		if contents[name], err = j.rewrite(ctx, name, content, moves, slices.Concat(added...)); err != nil {
			return err
		}
	}
	return j.save(contents)
}

func (j job) noteUnresolved(name string) {
	j.Notef("%s has no wheel, and no build script runs while resolving, so only the proof checks what it needs", name)
}

func movesIn(set pypi.Set, moves []limit) []limit {
	return slices.DeleteFunc(slices.Clone(moves), func(l limit) bool {
		return !slices.ContainsFunc(set.Entries, func(e pypi.Entry) bool { return e.Name == l.name && isPinnedAt(e, l.from) })
	})
}

func isPinnedAt(e pypi.Entry, version string) bool {
	return e.Constraint.Pin() != "" && pep.Compare(e.Constraint.Pin(), version) == 0
}

// settle returns the pins that move, and those that a complete list has to gain.
func (r *pipResolver) settle(ctx context.Context, set pypi.Set, wanted []limit) ([]limit, []pypi.Entry, error) {
	before, err := r.resolve(ctx, set, nil)
	if c, conflicts := errors.AsType[conflict](err); conflicts {
		r.Notef("%s does not resolve even before the change, so only the vulnerable pins were raised: %s", set.File, c.summary())
		return wanted, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	pins := versions{}
	for _, e := range before {
		if at := slices.IndexFunc(set.Entries, func(own pypi.Entry) bool { return own.Name == e.Name && isPinnedAt(own, e.Constraint.Pin()) }); at >= 0 {
			pins[e.Name] = append(pins[e.Name], set.Entries[at].Constraint.Pin())
		}
	}
	var after []pypi.Entry
	moves, err := r.settler(ctx, pins, func(limits []limit) (found versions, err error) {
		after, err = r.resolve(ctx, set, limits)
		return versionsOf(after), err
	}).settle(wanted)
	if err != nil || !set.Complete && !isFrozen(before, pins) {
		return moves, nil, err
	}
	return moves, newcomers(set, moves, before, after), nil
}

func versionsOf(pins []pypi.Entry) versions {
	found := versions{}
	for _, e := range pins {
		found[e.Name] = append(found[e.Name], e.Constraint.Pin())
	}
	return found
}

// isInstaller picks the packages that `pip freeze` and pip-compile leave out.
func isInstaller(name string) bool { return name == "pip" || name == "setuptools" || name == "wheel" }

// isFrozen reports whether a list pins all that it brings in, and that is more than itself.
func isFrozen(resolved []pypi.Entry, pins versions) bool {
	return !slices.ContainsFunc(resolved, func(e pypi.Entry) bool { return pins[e.Name] == nil && !isInstaller(e.Name) }) &&
		slices.ContainsFunc(resolved, func(e pypi.Entry) bool { return len(parentsOf(e)) > 0 })
}

func parentsOf(e pypi.Entry) []string {
	return slices.DeleteFunc(slices.Clone(e.Via), func(parent string) bool { return parent == "" })
}

// newcomers returns the packages that only the change brings in, each for the file of a parent.
func newcomers(set pypi.Set, moves []limit, before, after []pypi.Entry) (news []pypi.Entry) {
	listed := map[string]pypi.Entry{}
	for _, e := range set.Entries {
		if old, twice := listed[e.Name]; !twice || old.Constraint.Pin() == "" {
			listed[e.Name] = e
		}
	}
	known := versionsOf(before)
	maps.Copy(known, versionsOf(slices.DeleteFunc(slices.Clone(set.Entries), func(e pypi.Entry) bool { return e.OnlyLimits && e.Hashes == nil })))
	for _, e := range after {
		parent := listed[moves[0].name]
		if at := slices.IndexFunc(e.Via, func(name string) bool { return listed[name].File != "" }); at >= 0 {
			parent = listed[e.Via[at]]
		}
		if known[e.Name] == nil && listed[e.Name].File != parent.File && (!isInstaller(e.Name) || parent.Hashes != nil) && !isPyproject(parent.File) {
			e.File, e.Via = parent.File, parentsOf(e)
			news = append(news, e)
		}
	}
	return news
}
