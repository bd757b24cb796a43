package pypi

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/text"
)

// Entry is a requirement in a file. Its offsets count from the start of the file's plain text.
type Entry struct {
	pep.Requirement
	File string
	Line int
	// Start and End enclose its lines in a requirements file.
	Start, End int
	Hashes     []Hash
	// Via holds the parents that a compiler noted. The project itself is "".
	Via []string
	// OnlyLimits marks a constraint, which installs nothing.
	OnlyLimits bool
	// Group is the dependency group in a pyproject.toml, and Extra the extra.
	Group, Extra string
}

// Hash is the value of a --hash option, and where it starts.
type Hash struct {
	Value string
	At    int
}

// Requirements is one file in pip's format.
type Requirements struct {
	Entries  []Entry
	Includes []Include
	// Elsewhere holds the paths and URLs that it installs or includes.
	Elsewhere []string
	// Header is the comments before anything else.
	Header string
	// Problem is the first line that makes no sense.
	Problem *manifest.Problem
}

// Include is a -r or -c option.
type Include struct {
	File       string
	Line       int
	OnlyLimits bool
}

const maxLineBytes = 1 << 20

// ParseRequirements reads plain text, and passes over the lines that it cannot.
func ParseRequirements(name, content string) Requirements {
	var file Requirements
	var joined strings.Builder // with blanks for comments and continuations, so that offsets hold
	offset, number, first := 0, 0, 1
	inVia, begun := false, false
	for line := range strings.Lines(content) {
		offset, number = offset+len(line), number+1
		code, comment := cutComment(strings.TrimSuffix(line, "\n"))
		code, continues := strings.CutSuffix(code, `\`)
		joined.WriteString(code + strings.Repeat(" ", len(line)-len(code)))
		if continues && offset < len(content) {
			continue
		}
		if strings.TrimSpace(joined.String()) != "" {
			if !begun {
				file.Header = content[:offset-joined.Len()]
			}
			file.add(Entry{File: name, Line: first, Start: offset - joined.Len(), End: offset}, joined.String())
			begun, inVia = true, false
		}
		inVia = file.noteVia(comment, inVia, offset-len(line))
		joined.Reset()
		first = number + 1
	}
	return file
}

func cutComment(line string) (code, comment string) {
	for i := range len(line) {
		if line[i] == '#' && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t') {
			return line[:i], line[i+1:]
		}
	}
	return line, ""
}

// noteVia reads "# via a, b", or the list below "# via", and reports whether more may follow.
func (r *Requirements) noteVia(comment string, inVia bool, at int) bool {
	parents, starts := strings.CutPrefix(strings.TrimSpace(comment)+" ", "via ")
	if len(r.Entries) == 0 || !starts && (!inVia || !strings.HasPrefix(comment, "  ")) {
		return false
	}
	last := &r.Entries[len(r.Entries)-1]
	if starts && at > last.End { // it belongs to a path or URL
		return false
	}
	for parent := range strings.SplitSeq(parents, ",") {
		switch words := strings.Fields(parent); {
		case len(words) == 0 || words[0] == "-c" || words[0] == "--override":
		case len(words) == 1:
			last.Via = append(last.Via, pep.Normalize(words[0]))
		default:
			last.Via = append(last.Via, "")
		}
	}
	return true
}

func (r *Requirements) add(entry Entry, line string) {
	if strings.HasPrefix(strings.TrimSpace(line), "-") {
		r.addOption(entry, strings.Fields(line))
		return
	}
	spec, options, _ := strings.Cut(strings.ReplaceAll(line, "\t", " "), " --")
	location, _, _ := strings.Cut(strings.TrimSpace(spec), ";")
	ok := len(line) <= maxLineBytes
	if ok {
		entry.Requirement, ok = pep.ParseRequirement(spec)
	}
	switch {
	case entry.IsURL || isLocation(location):
		r.Elsewhere = append(r.Elsewhere, strings.TrimSpace(location))
	case ok:
		entry.At += entry.Start
		entry.Hashes = hashesIn("--"+options, entry.Start+len(spec)+1)
		r.Entries = append(r.Entries, entry)
	case r.Problem == nil:
		r.Problem = &manifest.Problem{File: entry.File, Line: entry.Line, Reason: fmt.Sprintf("%q is no requirement; write it like name==1.2.3", text.Shorten(strings.TrimSpace(spec), 60))}
	}
}

func isLocation(spec string) bool {
	return strings.HasPrefix(spec, ".") || strings.ContainsAny(spec, `/\`) || strings.Contains(spec, "${") ||
		slices.Contains([]string{".whl", ".zip", ".gz"}, path.Ext(spec))
}

func hashesIn(options string, at int) (hashes []Hash) {
	expected := false
	for word := range strings.SplitSeq(options, " ") {
		if value, joined := strings.CutPrefix(word, "--hash="); joined || expected && word != "" {
			hashes = append(hashes, Hash{value, at + len(word) - len(value)})
		}
		expected = word == "--hash" || expected && word == ""
		at += len(word) + 1
	}
	return hashes
}

func (r *Requirements) addOption(entry Entry, words []string) {
	option, value, _ := strings.Cut(words[0], "=")
	if !strings.HasPrefix(words[0], "--") && len(words[0]) > 2 {
		option, value = words[0][:2], words[0][2:]
	}
	value = strings.Trim(value+" "+strings.Join(words[1:], " "), ` "'`)
	limits := option == "-c" || option == "--constraint"
	includes := limits || option == "-r" || option == "--requirement"
	switch {
	case option == "-e" || option == "--editable" || includes && (strings.Contains(value, "://") || strings.Contains(value, "${")):
		r.Elsewhere = append(r.Elsewhere, value)
	case includes:
		r.Includes = append(r.Includes, Include{path.Join(path.Dir(entry.File), strings.ReplaceAll(value, `\`, "/")), entry.Line, limits})
	}
}

// IsComplete reports whether a tool wrote the file, and so listed all that it needs.
func (r Requirements) IsComplete() bool {
	return strings.Contains(r.Header, "autogenerated") || strings.Contains(r.Header, "generated by") ||
		slices.ContainsFunc(r.Entries, func(e Entry) bool { return e.Hashes != nil || e.Via != nil })
}
