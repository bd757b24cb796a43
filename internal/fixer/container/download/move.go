package download

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// mover takes one program to another version, on every platform.
type mover struct {
	*view
	place
	name, to string
	pattern  *regexp.Regexp
	// views are those of all platforms, and family their fetches of this release.
	views  []*view
	family []*fetch
}

// move returns the edits that make a bump.
func (v *view) move(ctx context.Context, bump fixer.Bump) (tree.Edits, []string, error) {
	m := &mover{view: v, name: bump.Package, to: bump.To, pattern: versionPattern()}
	if err := m.gather(bump.From); err != nil || compare(m.version, m.to) >= 0 {
		return nil, nil, err
	}
	edits, err := m.versionEdits()
	if err != nil {
		return nil, nil, fixer.Refuse("the version of %s in %s cannot become %s: %s", m.name, m.where(m.family[0].in), m.to, err)
	}
	data, err := dockerfile.Apply(v.file.Data, edits)
	if err != nil {
		return nil, nil, fixer.Refuse("%s: %s", v.Path, err)
	}
	r, err := m.renewal(data)
	if err != nil {
		return nil, nil, err
	}
	files, notes, err := r.run(ctx, data)
	if shared(m.version, m.to) == 0 {
		notes = append(notes, fmt.Sprintf("%s goes from %s to %s, a major step; read its release notes", m.name, m.version, m.to))
	}
	return files, notes, err
}

// gather finds the fetches of the lowest version that is at least from: a variable that another bump shares may have moved it.
func (m *mover) gather(from string) (err error) {
	for _, f := range m.fetches {
		if p, ok := placeOf(f, m.pattern); ok && p.name() == m.name && compare(p.version, from) >= 0 && (m.version == "" || compare(p.version, m.version) < 0) {
			m.place = p
		}
	}
	if m.version == "" {
		return fixer.Refuse("%s no longer fetches %s %s", m.Path, m.name, from)
	}
	if m.views, err = m.everywhere(); err != nil {
		return err
	}
	for _, v := range m.views {
		for _, f := range v.fetches {
			if m.isOwn(f) {
				m.family = append(m.family, f)
			}
		}
	}
	return nil
}

func (m *mover) isOwn(f *fetch) bool {
	p, ok := placeOf(f, m.pattern)
	return ok && p.version == m.version && p.name() == m.name
}

// versionEdits changes the version in the fetches, and in the words that go with them.
func (m *mover) versionEdits() ([]dockerfile.Edit, error) {
	var edits []dockerfile.Edit
	for _, f := range m.family {
		more, err := rewrite(f.word, m.version, m.to)
		if err != nil {
			return nil, err
		}
		edits = append(edits, more...)
	}
	for _, in := range slices.Concat(m.file.Arguments, m.instructions) {
		words := in.Args
		if in.Keyword != "ARG" && in.Keyword != "ENV" {
			words = m.writtenWords(in)
		}
		isOwn := m.onlyFetchesThis(in)
		for _, word := range words {
			if in.Keyword != "FROM" && m.goesAlong(word.String(), isOwn) {
				more, _ := rewrite(word, m.version, m.to) // what is not written needs no change
				edits = append(edits, more...)
			}
		}
	}
	return edits, nil
}

// onlyFetchesThis reports whether an instruction fetches the release, and nothing else with its number.
func (m *mover) onlyFetchesThis(in *dockerfile.Instruction) bool {
	return slices.ContainsFunc(m.family, func(f *fetch) bool { return f.in.Line == in.Line }) && !slices.ContainsFunc(m.fetches, func(f *fetch) bool {
		return f.in == in && !m.isOwn(f) && len(occurrences(f.word.String(), m.version)) > 0
	})
}

// goesAlong reports whether the version in a word is the program's, as in a file name or in TOOL_VERSION=1.2.
func (m *mover) goesAlong(word string, inOwnInstruction bool) bool {
	if len(occurrences(word, m.version)) == 0 || strings.HasPrefix(word, "--from=") || strings.HasPrefix(word, "--mount=") {
		return false
	}
	if _, address, isURL := strings.Cut(word, "://"); isURL {
		host, _, _ := strings.Cut(m.name, "/")
		return inOwnInstruction && strings.HasPrefix(address, host)
	}
	if name, _, isPair := strings.Cut(word, "="); isPair && !inOwnInstruction {
		return m.isNamedIn(name) && strings.Contains(strings.ToLower(name), "version")
	}
	return m.isNamedIn(word) || inOwnInstruction && !strings.ContainsAny(word, "=@")
}

// isNamedIn reports whether a word holds the program's name.
func (m *mover) isNamedIn(word string) bool {
	plain := strings.NewReplacer("_", "-")
	word = plain.Replace(strings.ToLower(word))
	names := []string{programName(m.name)}
	if f := m.family[0]; !f.isInstall() {
		stem := f.file()[:strings.IndexAny(f.file()+".", ".0123456789")]
		stem, _, _ = strings.Cut(plain.Replace(strings.ToLower(stem)), "-linux")
		names = append(names, strings.TrimSuffix(strings.TrimSuffix(stem, "-v"), "-"))
	}
	return slices.ContainsFunc(names, func(name string) bool { return len(name) > 1 && hasWord(word, plain.Replace(strings.ToLower(name))) })
}

// writtenWords returns the words of an instruction as they stand in the file, without its comment lines.
func (v *view) writtenWords(in *dockerfile.Instruction) []dockerfile.Value {
	var words []dockerfile.Value
	start := in.Start
	for line := range strings.Lines(string(v.file.Data[in.Start:in.End])) {
		at := 0
		for word := range strings.FieldsSeq(line) {
			if word[0] == '#' && at == 0 {
				break
			}
			at += strings.Index(line[at:], word) + len(word)
			words = append(words, dockerfile.Written(v.file.Data, start+at-len(word), start+at))
		}
		start += len(line)
	}
	return words
}

// replaced returns the edit that gives a file of the tree new content.
func (v *view) replaced(name string, data []byte) (tree.Edits, error) {
	resolved, inside := v.Files.Resolve(name)
	if !inside || v.Files.File(resolved) == nil {
		return nil, fixer.Refuse("%s is a link to something that is not a file of this project", text.Line(path.Clean(name)))
	}
	return tree.Edits{resolved: tree.NewFile(v.Files.File(resolved).Mode, data)}, nil
}
