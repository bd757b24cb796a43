package npm

import (
	"strings"
)

// YarnEntry is one block of a yarn.lock. Yarn 1's own syntax and the YAML of later versions differ only in colons and quotes.
type YarnEntry struct {
	// Descriptors are the needs that it meets, each as name@range.
	Descriptors []string
	Line        int
	// Start, Body and End are the offsets of its heading, of the lines below that, and of their end.
	Start, Body, End int
	Fields           map[string]YarnValue
	Dependencies     []YarnValue
}

// YarnValue is a line of an entry. Start and End enclose the value with its quotes.
type YarnValue struct {
	Name, Value string
	Start, End  int
}

// ParseYarn splits a lockfile with LF line endings into its entries.
func ParseYarn(name, content string) ([]*YarnEntry, error) {
	var entries []*YarnEntry
	var entry *YarnEntry
	section, number, end := "", 0, 0
	for whole := range strings.Lines(content) {
		start, line := end, strings.TrimRight(whole, " \t\n")
		number, end = number+1, end+len(whole)
		indent := len(line) - len(strings.TrimLeft(line, " "))
		switch {
		case line == "" || line[indent] == '#':
			continue
		case line == ":" && entry != nil: // ends a long heading, which YAML starts with a question mark
			entry.Body = end
		case indent == 0 && (strings.HasSuffix(line, ":") || strings.HasPrefix(line, "? ")):
			entry = &YarnEntry{Line: number, Start: start, Body: end, Fields: map[string]YarnValue{}}
			for descriptor := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(line, "? "), ":"), ", ") {
				entry.Descriptors = append(entry.Descriptors, strings.Trim(descriptor, `"'`))
			}
			entries = append(entries, entry)
		case indent == 0 || entry == nil:
			return nil, unreadable{name, number, "this is no line of a Yarn lockfile; mend it, or make the file anew with `yarn install`"}
		case indent <= 2:
			field := parseYarnValue(line[indent:], start+indent)
			section, entry.Fields[field.Name] = field.Name, field
		case section == Regular || section == Optional:
			entry.Dependencies = append(entry.Dependencies, parseYarnValue(line[indent:], start+indent))
		}
		entry.End = end
	}
	return entries, nil
}

func parseYarnValue(line string, offset int) YarnValue {
	name, value, _ := strings.Cut(line, " ")
	value = strings.TrimLeft(value, " ")
	return YarnValue{strings.Trim(name, `"':`), strings.Trim(value, `"'`), offset + len(line) - len(value), offset + len(line)}
}
