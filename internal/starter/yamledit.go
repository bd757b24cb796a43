package starter

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/text"
)

// appendToBuild adds lines to fuzz.build, and touches no line outside it.
func appendToBuild(content string, added []string) string {
	lines := strings.SplitAfter(content, "\n")
	splice := func(from, to int, inserted []string) string {
		head := strings.Join(lines[:from], "")
		gap := ""
		if strings.TrimPrefix(head, text.BOM) != "" && !strings.HasSuffix(head, "\n") {
			gap = "\n"
		}
		return head + string(text.KeepLineEndings([]byte(content), []byte(gap+joinLines(inserted)))) + strings.Join(lines[to:], "")
	}
	block := func(indent string, script []string) []string {
		return append([]string{indent + "build: |"}, indented(indent+"  ", script)...)
	}
	var document yaml.Node
	if yaml.Unmarshal([]byte(content), &document) != nil {
		return content
	}
	var top *yaml.Node
	if len(document.Content) > 0 {
		top = document.Content[0]
	}
	fuzzKey, fuzz := entry(top, "fuzz")
	key, build := entry(fuzz, "build")
	switch {
	case fuzzKey == nil:
		return splice(len(lines), len(lines), append([]string{"fuzz:"}, block("  ", added)...))
	case fuzzKey.Line > len(lines) || key != nil && key.Line > len(lines):
		return content // YAML counts more kinds of line break than we do
	case key == nil && len(fuzz.Content) > 0:
		return splice(fuzzKey.Line, fuzzKey.Line, block(spaces(fuzz.Content[0].Column-1), added))
	case key == nil:
		return splice(fuzzKey.Line, fuzzKey.Line, block("  ", added))
	}
	end, indent := endOfValue(lines, key, build)
	switch {
	case build.Style == yaml.LiteralStyle && end > key.Line:
		return splice(end, end, indented(indent, added))
	case build.Kind == yaml.SequenceNode && build.Style != yaml.FlowStyle:
		return splice(end, end, append([]string{indent + "- |"}, indented(indent+"  ", added)...))
	}
	// One line, or a list in brackets, has to become a block.
	var script []string
	for _, item := range append([]*yaml.Node{build}, build.Content...) {
		script = append(script, strings.FieldsFunc(item.Value, func(r rune) bool { return r == '\n' })...)
	}
	rewritten := block(spaces(key.Column-1), append(script, added...))
	rewritten[0] = strings.TrimRight(rewritten[0]+" "+build.LineComment+key.LineComment, " ")
	return splice(key.Line-1, end, rewritten)
}

func entry(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if strings.EqualFold(mapping.Content[i].Value, name) {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

// endOfValue returns the last line of a key's value, and the indentation of its first line below the key.
func endOfValue(lines []string, key, value *yaml.Node) (end int, indent string) {
	end = key.Line
	for i := key.Line; i < len(lines); i++ {
		content := strings.TrimLeft(lines[i], " ")
		depth := len(lines[i]) - len(content)
		if strings.TrimSpace(content) == "" || strings.HasPrefix(content, "#") && (value.Style != yaml.LiteralStyle || depth < max(len(indent), key.Column)) {
			continue
		}
		if depth < key.Column && (depth < key.Column-1 || !strings.HasPrefix(content, "-") || strings.HasPrefix(content, "---")) {
			break
		}
		if end == key.Line {
			indent = spaces(depth)
		}
		end = i + 1
	}
	return end, indent
}

func spaces(n int) string { return strings.Repeat(" ", n) }
