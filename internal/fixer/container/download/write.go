package download

import (
	"context"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/tree"
)

// confirm compares the new files with what their release publishes, and returns the name of that, if all are in it.
func (r *renewal) confirm(ctx context.Context) (string, error) {
	name, complete := "", true
	pages := map[string][]entry{}
	for _, address := range r.hashed {
		file, _ := url.PathUnescape(path.Base(shown(address)))
		sums, found := r.Web.assets[address].sums, false
		for _, candidate := range r.checksumFiles(ctx, r.place, r.to, address) {
			if _, asked := pages[candidate]; !asked {
				body, _, _ := r.Web.page(ctx, candidate) // without it, the note says that nothing was compared
				pages[candidate] = entriesOf(body)
			}
			isOwn := strings.HasPrefix(path.Base(candidate), file+".")
			entries := slices.DeleteFunc(slices.Clone(pages[candidate]), func(e entry) bool { return e.file != file && (e.file != "" || !isOwn) })
			if len(entries) == 0 {
				continue
			}
			if !slices.ContainsFunc(entries, func(e entry) bool { return sums[len(e.sum)] == e.sum }) {
				return "", fixer.Refuse("%s does not have the checksum that %s gives for it; tell its makers", shown(address), path.Base(candidate))
			}
			name, found = path.Base(candidate), true
			break
		}
		complete = complete && found
	}
	if !complete {
		name = ""
	}
	return name, ctx.Err()
}

// write puts the new checksums into the Dockerfile, which has the new version already, and into the lists.
func (r *renewal) write(data []byte) (tree.Edits, error) {
	data = []byte(r.withFreshSums(string(data)))
	edits, err := r.replaced(r.Path, data)
	if err != nil {
		return nil, err
	}
	var said []string
	for _, before := range r.views {
		after, err := look(before.Subject, data)
		if err != nil {
			return nil, err
		}
		for _, in := range after.instructions {
			words := after.words(in)
			said = append(said, words...)
			if sum := r.staleIn(words); sum != "" {
				return nil, fixer.Refuse("the checksum %.12s… of %s comes from a build argument or is put together, so it cannot be renewed here", sum, after.where(in))
			}
		}
	}
	for _, l := range r.lists {
		more, err := r.writeList(l, said)
		if err != nil {
			return nil, err
		}
		maps.Copy(edits, more)
	}
	return edits, nil
}

func (r *renewal) staleIn(words []string) string {
	said := strings.ToLower(strings.Join(words, " "))
	for _, sum := range slices.Sorted(maps.Keys(r.fresh)) {
		if r.fresh[sum] != sum && strings.Contains(said, sum) {
			return sum
		}
	}
	return ""
}

// writeList renews a list's lines, and its name if the Dockerfile now says another.
func (r *renewal) writeList(l list, said []string) (tree.Edits, error) {
	var b strings.Builder
	for line := range strings.Lines(string(l.data)) {
		if renewed := r.withFreshSums(line); renewed != line {
			line = respell(renewed, r.version, r.to)
		}
		b.WriteString(line)
	}
	dir, base := path.Split(l.name)
	if next := respell(base, r.version, r.to); next != base && mentions(said, next) {
		return tree.Edits{l.name: nil, dir + next: tree.NewFile(tree.Regular, []byte(b.String()))}, nil
	}
	if b.String() == string(l.data) {
		return nil, nil
	}
	return r.replaced(l.name, []byte(b.String()))
}

// withFreshSums keeps each checksum's letter case.
func (r *renewal) withFreshSums(s string) string {
	out := []byte(s)
	for _, at := range sumsIn(s) {
		old := s[at[0]:at[1]]
		renewed := r.fresh[strings.ToLower(old)]
		if old != strings.ToLower(old) {
			renewed = strings.ToUpper(renewed)
		}
		copy(out[at[0]:], renewed)
	}
	return string(out)
}
