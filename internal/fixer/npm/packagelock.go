package npm

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/text"
)

// entriesOf returns an npm lockfile's entries by the directory that each is installed in.
func entriesOf(content string) map[string]gjson.Result {
	entries := map[string]gjson.Result{}
	for key, entry := range npm.Fields(find(content, []string{"packages"})) {
		entries[key.Str] = entry
	}
	return entries
}

// nestedEntriesOf is entriesOf for the section that npm 6 reads.
func nestedEntriesOf(content string) map[string]gjson.Result {
	entries := map[string]gjson.Result{}
	var add func(dir string, parent gjson.Result)
	add = func(dir string, parent gjson.Result) {
		for key, entry := range npm.Fields(parent.Get("dependencies")) {
			entries[dir+key.Str] = entry
			if strings.Count(dir, "node_modules/") < maxHeight*maxHeight {
				add(dir+key.Str+"/node_modules/", entry)
			}
		}
	}
	add("node_modules/", gjson.Parse(content))
	return entries
}

// narrowNPM edits the lockfile's copy of each dependent's range, which npm believes.
func (j *job) narrowNPM(moves []move) error {
	return j.setRecordedRanges(moves, func(m move) string { return m.spec.Prefix + m.to })
}

func (j *job) widenNPM(moves []move) error {
	return j.setRecordedRanges(moves, func(m move) string { return m.edge.Spec })
}

func (j *job) setRecordedRanges(moves []move, spec func(move) string) error {
	return j.edit(j.lock.File, func(content string) (string, error) {
		var splices []text.Splice
		// npm may have moved a dependent to another directory.
		for key, entry := range entriesOf(content) {
			for _, m := range moves {
				parent := m.edge.From
				if m.written != nil || key != parent.Key && !strings.HasSuffix(key, "node_modules/"+parent.Name) || entry.Get("version").Str != parent.Version {
					continue
				}
				_, recorded := field(entry.Get(m.edge.Section), m.edge.Alias)
				if recorded.Exists() {
					splices = append(splices, replacing(recorded, quoteJSON(spec(m))))
				}
			}
		}
		return text.Spliced(content, splices...), nil
	})
}

// seedNPM6 leaves only the new version in each entry. npm 6 fills the rest in, where a narrowed range would make it nest a copy.
func (j *job) seedNPM6(moves []move) error {
	return j.edit(j.lock.File, func(content string) (string, error) {
		entries := nestedEntriesOf(content)
		var splices []text.Splice
		for _, m := range moves {
			entry := entries[m.edge.To.Key]
			splices = append(splices, replacing(entry.Get("version"), quoteJSON(m.spec.Prefix+m.to)))
			for _, stale := range []string{"resolved", "integrity", "requires"} {
				splices = append(splices, without(content, entry, stale)...)
			}
		}
		return text.Spliced(content, splices...), nil
	})
}

// without removes a field that is not its object's first.
func without(content string, object gjson.Result, name string) []text.Splice {
	key, value := field(object, name)
	before := strings.TrimRight(content[:key.Index], " \t\n")
	if !value.Exists() || !strings.HasSuffix(before, ",") {
		return nil
	}
	return []text.Splice{{Start: len(before) - 1, End: value.Index + len(value.Raw)}}
}

func tidyNPM(old, now *npm.Lock, style addressStyle) (string, error) {
	content := reindent(now.Text, indentOf(old.Text))
	content = strings.TrimRight(content, "\n") + old.Text[len(strings.TrimRight(old.Text, "\n")):]
	oldFlat, oldNested := entriesOf(old.Text), nestedEntriesOf(old.Text)
	for _, node := range old.Packages {
		entry, flat := oldFlat[node.Key]
		if !flat {
			entry = oldNested[node.Key]
		}
		if node.Published && !node.Bundled {
			style.learn(node.Name, entry.Get("resolved").Str)
		}
	}
	names := map[string]string{}
	for _, node := range now.Packages {
		if node.Published {
			names[node.Key] = node.Name
		}
	}
	var splices []text.Splice
	for _, name := range []string{"name", "version"} { // npm names a nameless project after its directory
		if was, is := find(old.Text, []string{name}), find(content, []string{name}); was.Exists() && is.Exists() {
			splices = append(splices, replacing(is, was.Raw))
		}
	}
	for key, entry := range entriesOf(content) {
		if was := oldFlat[key]; was.Exists() && names[key] == "" && !strings.Contains(key, "node_modules/") {
			splices = append(splices, replacing(entry, withRangesOf(was, entry)))
		} else if was.Exists() && agree(was, entry, "version", "name", "link", "dev", "optional", "devOptional", "extraneous") {
			splices = append(splices, replacing(entry, was.Raw))
		} else {
			splices = append(splices, readdress(content, entry, names[key], was, style)...)
		}
	}
	for key, entry := range nestedEntriesOf(content) {
		was := oldNested[key]
		oldHead, oldNests := headOf(was)
		if head, nests := headOf(entry); was.Exists() && nests == oldNests && agree(was, entry, "version", "dev", "optional", "devOptional", "requires") {
			splices = append(splices, text.Splice{Start: entry.Index, End: entry.Index + len(head), Text: oldHead})
		} else {
			splices = append(splices, readdress(content, entry, names[key], was, style)...)
		}
	}
	return text.Spliced(content, splices...), nil
}

func agree(a, b gjson.Result, fields ...string) bool {
	return !slices.ContainsFunc(fields, func(name string) bool { return a.Get(name).Raw != b.Get(name).Raw })
}

// headOf returns an entry up to the entries that are nested in it.
func headOf(entry gjson.Result) (head string, nests bool) {
	if key, _ := field(entry, "dependencies"); key.Exists() {
		return entry.Raw[:key.Index-entry.Index], true
	}
	return entry.Raw, false
}

// withRangesOf returns a member's old entry with its new ranges.
func withRangesOf(was, is gjson.Result) string {
	var splices []text.Splice
	for _, section := range npm.Sections() {
		old, now := gjson.Get(was.Raw, section), is.Get(section)
		if old.Exists() != now.Exists() {
			return is.Raw
		}
		if old.Exists() {
			splices = append(splices, replacing(old, now.Raw))
		}
	}
	return text.Spliced(was.Raw, splices...)
}

func readdress(content string, entry gjson.Result, name string, was gjson.Result, style addressStyle) []text.Splice {
	resolved := entry.Get("resolved")
	if name == "" || !resolved.Exists() {
		return nil
	}
	address := style.restyle(name, resolved.Str)
	if was.Exists() && agree(was, entry, "version", "name") {
		address = was.Get("resolved").Str
	}
	if address == "" {
		return without(content, entry, "resolved")
	}
	return []text.Splice{replacing(resolved, quoteJSON(address))}
}

// reindent undoes npm's giving the lockfile the indentation of package.json.
func reindent(content, unit string) string {
	present := indentOf(content)
	if present == unit || present == "" {
		return content
	}
	var out strings.Builder
	for line := range strings.Lines(content) {
		rest := strings.TrimLeft(line, " \t")
		out.WriteString(strings.Repeat(unit, (len(line)-len(rest))/len(present)) + rest)
	}
	return out.String()
}
