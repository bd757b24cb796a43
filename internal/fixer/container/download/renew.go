package download

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// maxFiles bounds the files of one release that are hashed.
const maxFiles = 32

// renewal gives every checksum of a release its new value.
type renewal struct {
	*mover
	// moves are the addresses that change, this platform's first, and others those beside them that do not.
	moves  [][2]string
	others []string
	lists  []list
	// due are the checksums that must be accounted for, with where each is used.
	due map[string]string
	// fresh maps old checksums to new ones, and hashed has the addresses that those are of.
	fresh  map[string]string
	hashed []string
}

// renewal compares what each platform fetches before and after the version has changed.
func (m *mover) renewal(data []byte) (*renewal, error) {
	r := &renewal{mover: m, due: map[string]string{}, fresh: map[string]string{}}
	var outputs []string
	for _, before := range m.views {
		after, err := look(before.Subject, data)
		if err != nil || len(after.fetches) != len(before.fetches) {
			return nil, fixer.Refuse("%s would fetch other files with version %s of %s; change it by hand", m.Path, m.to, m.name)
		}
		var moved []*fetch
		for i, f := range before.fetches {
			if move := [2]string{f.address, after.fetches[i].address}; move[0] != move[1] {
				moved, outputs = append(moved, f), append(outputs, path.Base(f.output), f.file())
				r.addMove(move)
			}
		}
		if err := r.note(before, moved); err != nil {
			return nil, err
		}
	}
	for _, l := range r.lists {
		r.noteList(l, outputs)
	}
	return r, nil
}

func (r *renewal) addMove(move [2]string) {
	if !slices.Contains(r.moves, move) {
		r.moves = append(r.moves, move)
	}
}

// note records the checks that one platform makes of what has moved.
func (r *renewal) note(v *view, moved []*fetch) error {
	related := v.related(moved)
	for _, in := range related {
		for _, sum := range v.sumsOf(in) {
			r.due[sum] = v.where(in)
		}
	}
	for _, f := range v.fetches {
		isBeside := slices.ContainsFunc(related, func(in *dockerfile.Instruction) bool {
			return f.in == in || f.output != "" && hasWord(strings.Join(v.words(in), " "), path.Base(f.output))
		})
		if isBeside && !f.isInstall() && !slices.Contains(moved, f) && !slices.Contains(r.others, f.address) {
			r.others = append(r.others, f.address)
		}
	}
	lists, err := v.listsOf(related)
	for _, l := range lists {
		if !slices.ContainsFunc(r.lists, func(known list) bool { return known.name == l.name }) {
			r.lists = append(r.lists, l)
		}
	}
	return err
}

// noteList records a list's entries for this release. One may be for a file of the release that no platform here fetches.
func (r *renewal) noteList(l list, outputs []string) {
	for _, e := range entriesOf(l.data) {
		isVersioned := len(occurrences(e.file, r.version)) > 0
		isSibling := r.isNamedIn(e.file) && (isVersioned || !r.pattern.MatchString(e.file))
		if isSibling || e.file == "" || e.file == "-" || slices.Contains(outputs, e.file) {
			r.due[e.sum] = l.name
		}
		if dir, _ := path.Split(r.family[0].address); isSibling && dockerfile.IsPlain(e.file) {
			r.addMove([2]string{dir + e.file, respell(dir+e.file, r.version, r.to)})
		}
	}
}

func (r *renewal) run(ctx context.Context, data []byte) (tree.Edits, []string, error) {
	if err := r.match(ctx, data); err != nil {
		return nil, nil, err
	}
	published, err := r.confirm(ctx)
	if err != nil {
		return nil, nil, err
	}
	edits, err := r.write(data)
	if err != nil || len(r.fresh) == 0 {
		return edits, nil, err
	}
	note := fmt.Sprintf("%s %s: renewed %s from the downloaded files", r.name, r.to, text.Count(len(r.fresh), "checksum"))
	if published == "" {
		return edits, []string{note + "; the release has no checksum file to compare them with"}, nil
	}
	return edits, []string{note + ", which agree with the release's " + published}, nil
}

// match hashes the old release's files until every checksum is known to be of one of them, or of another download.
func (r *renewal) match(ctx context.Context, data []byte) error {
	written := strings.ToLower(string(data))
	for _, move := range r.moves[:min(len(r.moves), maxFiles)] {
		if len(r.due) == 0 {
			return nil
		}
		old, err := r.Web.asset(ctx, move[0])
		if err != nil {
			return err
		}
		used := slices.DeleteFunc(old.all(), func(sum string) bool { return r.due[sum] == "" && !strings.Contains(written, sum) })
		if len(used) > 0 {
			if err := r.renew(ctx, old, used, move[1]); err != nil {
				return err
			}
		}
	}
	for _, address := range r.others[:min(len(r.others), maxFiles)] {
		if len(r.due) == 0 {
			return nil
		}
		other, err := r.Web.asset(ctx, address)
		if err != nil && !fixer.IsRefusal(err) {
			return err
		}
		for _, sum := range other.all() {
			delete(r.due, sum)
		}
	}
	for _, sum := range slices.Sorted(maps.Keys(r.due)) {
		return fixer.Refuse("the checksum %.12s… of %s matches no file of %s %s that caulk can name, so it cannot be renewed; a check is never dropped", sum, r.due[sum], r.name, r.version)
	}
	return nil
}

// all returns the checksums of a file and of the programs in it.
func (a *asset) all() []string {
	if a == nil {
		return nil
	}
	all := slices.Collect(maps.Values(a.sums))
	for _, p := range a.programs {
		all = slices.AppendSeq(all, maps.Values(p.sums))
	}
	return all
}

func (r *renewal) renew(ctx context.Context, old *asset, used []string, address string) error {
	next, err := r.Web.asset(ctx, address)
	if err != nil {
		return err
	}
	if next == nil {
		return fixer.Refuse("%s does not exist, so its checksum cannot be renewed; a check is never dropped", shown(address))
	}
	r.hashed = append(r.hashed, address)
	for _, sum := range used {
		renewed := next.sums[len(sum)]
		if old.sums[len(sum)] != sum {
			was := old.programs[slices.IndexFunc(old.programs, func(p program) bool { return p.sums[len(sum)] == sum })]
			i := slices.IndexFunc(next.programs, func(p program) bool { return programName(p.Path) == programName(was.Path) })
			if i < 0 {
				return fixer.Refuse("%s no longer holds %s, so its checksum cannot be renewed", shown(address), programName(was.Path))
			}
			renewed = next.programs[i].sums[len(sum)]
		}
		if earlier := r.fresh[sum]; earlier != "" && earlier != renewed {
			return fixer.Refuse("one checksum stands for several files of %s %s, which differ in %s", r.name, r.version, r.to)
		}
		r.fresh[sum] = renewed
		delete(r.due, sum)
	}
	return nil
}
