package download

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/tree"
)

const maxChecksumFileBytes = 1 << 20

// sumsIn returns where s holds what may be a checksum: not a part of a URL, nor an image's digest.
func sumsIn(s string) [][2]int {
	isAlphanumeric := func(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }
	var found [][2]int
	for start := 0; start < len(s); {
		end := start
		for end < len(s) && isAlphanumeric(s[end]) {
			end++
		}
		if slices.Contains([]int{32, 40, 64, 96, 128}, end-start) && strings.Trim(s[start:end], "0123456789abcdefABCDEF") == "" &&
			!strings.HasSuffix(s[:start], "/") && !strings.HasSuffix(s[:start], "@sha256:") {
			found = append(found, [2]int{start, end})
		}
		start = end + 1
	}
	return found
}

// related returns the instructions that fetch what has moved, and the later ones that check those files.
func (v *view) related(moved []*fetch) []*dockerfile.Instruction {
	return slices.DeleteFunc(slices.Clone(v.instructions), func(in *dockerfile.Instruction) bool {
		said := strings.Join(v.words(in), " ")
		return !slices.ContainsFunc(moved, func(f *fetch) bool {
			return f.in.Line == in.Line || f.in.Line < in.Line && f.output != "" && hasWord(said, path.Base(f.output)) && v.checks(in)
		})
	})
}

func (v *view) checks(in *dockerfile.Instruction) bool {
	return slices.ContainsFunc(v.commands[in], func(c *dockerfile.Command) bool { return strings.HasSuffix(c.Name(), "sum") || c.Name() == "openssl" })
}

// sumsOf returns the checksums that an instruction holds or refers to, also in branches that no known platform takes.
func (v *view) sumsOf(in *dockerfile.Instruction) []string {
	var written []string
	for _, word := range v.writtenWords(in) {
		written = append(written, word.String())
	}
	source := strings.Join(written, " ")
	said := append(v.words(in), source)
	for _, reference := range regexp.MustCompile(`\$\{?(\w+)`).FindAllStringSubmatch(source, -1) {
		value, _ := in.Variables.Get(reference[1])
		said = append(said, value.String())
	}
	var found []string
	source = strings.ToLower(source)
	for _, s := range said {
		for _, at := range sumsIn(s) {
			// A key's fingerprint and a commit are as long as a SHA-1.
			if size := at[1] - at[0]; size > 40 || size == 40 && containsAny(source, "sha1", "shasum") || size == 32 && strings.Contains(source, "md5") {
				found = append(found, strings.ToLower(s[at[0]:at[1]]))
			}
		}
	}
	return found
}

// list is a file of the repository with checksums.
type list struct {
	name string
	data []byte
}

// listsOf returns the checksum files that instructions name.
func (v *view) listsOf(instructions []*dockerfile.Instruction) ([]list, error) {
	var words []string
	for _, in := range instructions {
		if v.checks(in) {
			words = append(words, v.words(in)...)
		}
	}
	if words == nil {
		return nil, nil
	}
	for _, in := range v.instructions { // a file may be copied under another name
		if in.Keyword == "COPY" && len(in.Args) == 2 && mentions(words, path.Base(in.Args[1].String())) {
			words = append(words, in.Args[0].String())
		}
	}
	var lists []list
	for _, name := range v.Files.Paths() {
		if !tree.Within(name, v.Context) || !isChecksumFile(path.Base(name)) && !isChecksumFile(path.Base(path.Dir(name))) || !mentions(words, path.Base(name)) {
			continue
		}
		data, err := v.Files.Read(name, maxChecksumFileBytes)
		if err != nil {
			return nil, fixer.Refuse("%s", err)
		}
		lists = append(lists, list{name, data})
	}
	return lists, nil
}

func mentions(words []string, base string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.ContainsFunc(strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("/=, ", r) }), func(part string) bool {
			return strings.Trim(part, "*"+dockerfile.Unknown) != "" && alike(part, base)
		})
	})
}

// entry is one line of a list. A lone checksum has no file.
type entry struct{ sum, file string }

// entriesOf reads the lines of sha256sum, with or without --tag.
func entriesOf(data []byte) []entry {
	var entries []entry
	for line := range strings.Lines(string(data)) {
		found := sumsIn(line)
		if len(found) == 0 || strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		at := found[0]
		e := entry{sum: strings.ToLower(line[at[0]:at[1]])}
		if _, tagged, isTagged := strings.Cut(line[:at[0]], "("); isTagged {
			e.file, _, _ = strings.Cut(tagged, ")")
		} else if len(found) > 1 {
			continue // a table of several kinds, of which sha256sum cannot tell the order
		} else {
			e.file = strings.TrimLeft(strings.TrimSpace(line[at[1]:]), "*")
		}
		if e.file != "" {
			e.file = path.Base(e.file)
		}
		entries = append(entries, e)
	}
	return entries
}
