package npm

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/text"
)

func replacing(value gjson.Result, with string) text.Splice {
	return text.Splice{Start: value.Index, End: value.Index + len(value.Raw), Text: with}
}

func quoteJSON(s string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return strings.TrimSpace(out.String())
}

// field returns the last value under a name, which is the one that Node takes.
func field(object gjson.Result, name string) (key, value gjson.Result) {
	for k, v := range npm.Fields(object) {
		if k.Str == name {
			key, value = k, v
		}
	}
	return key, value
}

func find(content string, path []string) gjson.Result {
	value := gjson.Parse(content)
	for _, name := range path {
		_, value = field(value, name)
	}
	return value
}

// indentOf returns what the first indented line starts with.
func indentOf(content string) string {
	for line := range strings.Lines(content) {
		if rest := strings.TrimLeft(line, " \t"); len(rest) < len(line) && strings.TrimSpace(rest) != "" {
			return line[:len(line)-len(rest)]
		}
	}
	return ""
}

// setJSON writes a value at a path, adding the keys that are missing at the end of their object.
func setJSON(content string, path []string, raw string) string {
	depth := len(path)
	for !find(content, path[:depth]).Exists() || depth < len(path) && depth > 0 && !find(content, path[:depth]).IsObject() {
		if depth--; find(content, path[:depth+1]).Exists() { // null, or the like, where an object is needed
			return setJSON(setJSON(content, path[:depth+1], "{}"), path, raw)
		}
	}
	object := find(content, path[:depth])
	if depth == len(path) {
		return text.Spliced(content, replacing(object, raw))
	}
	unit, body := indentOf(content), strings.TrimRight(object.Raw, " \t\r\n")
	inner := strings.TrimRight(body[:len(body)-1], " \t\r\n")
	newline := func(level int) string { return "\n" + strings.Repeat(unit, level) }
	if unit == "" || inner != "{" && !strings.Contains(body, "\n") {
		newline = func(int) string { return " " }
	}
	for level := len(path) - 1; level > depth; level-- {
		raw = "{" + newline(level+1) + quoteJSON(path[level]) + ": " + raw + newline(level) + "}"
	}
	added, at := newline(depth+1)+quoteJSON(path[depth])+": "+raw, object.Index+len(inner)
	if inner == "{" {
		return text.Spliced(content, text.Splice{Start: at, End: object.Index + len(body) - 1, Text: added + newline(depth)})
	}
	return text.Spliced(content, text.Splice{Start: at, End: at, Text: "," + added})
}

// setYAML replaces a scalar, or adds one to a mapping of the top level.
func setYAML(name, content string, path []string, value string) (string, error) {
	root, err := npm.ParseYAML(name, content)
	if err != nil {
		return "", fixer.Refuse("%v", err)
	}
	parent, node := root, root
	for _, key := range path {
		parent, node = node, npm.Child(node, key)
	}
	lines := strings.SplitAfter(content, "\n")
	entry := quoteYAML(path[len(path)-1], 0) + ": " + quoteYAML(value, 0) + "\n"
	switch {
	case node.Kind == yaml.ScalarNode:
		line := []rune(lines[node.Line-1])
		before, rest := string(line[:node.Column-1]), string(line[node.Column-1:])
		if node.Anchor != "" {
			anchor, _, _ := strings.Cut(rest, " ")
			before, rest = before+anchor+" ", strings.TrimLeft(rest[len(anchor):], " ")
		}
		quote := map[yaml.Style]string{yaml.SingleQuotedStyle: "'", yaml.DoubleQuotedStyle: `"`}[node.Style]
		if after, found := strings.CutPrefix(rest, quote+node.Value+quote); found && node.Value != "" {
			lines[node.Line-1] = before + quoteYAML(value, node.Style) + after
			return strings.Join(lines, ""), nil
		}
	case parent.Kind == 0 && root.Style != yaml.FlowStyle:
		if content != "" && !strings.HasSuffix(content, "\n") {
			content += "\n"
		}
		return content + path[0] + ":\n  " + entry, nil
	case parent.Kind == yaml.MappingNode && parent.Style != yaml.FlowStyle:
		first := parent.Content[0]
		return strings.Join(slices.Insert(lines, first.Line-1, strings.Repeat(" ", first.Column-1)+entry), ""), nil
	}
	return "", fixer.Refuse("%s in %s is written in a form that cannot be edited; write it as one plain line", strings.Join(path, "."), name)
}

func quoteYAML(s string, style yaml.Style) string {
	var plain string
	switch {
	case style == yaml.DoubleQuotedStyle:
		return quoteJSON(s)
	case style == 0 && !strings.ContainsAny(s, ",#") && yaml.Unmarshal([]byte(s), &plain) == nil && plain == s:
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", "''") + "'"
}
