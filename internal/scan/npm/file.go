package npm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// maxDepth bounds nested dependencies and overrides.
const maxDepth = 64

// readText returns a file with LF line endings, unless it holds a merge conflict.
func readText(files tree.Tree, name string) (string, error) {
	data, err := manifest.ReadFile(files, name)
	if err != nil {
		return "", unreadable{File: name, Reason: err.Error()}
	}
	content, number := strings.ReplaceAll(string(data), "\r\n", "\n"), 0
	for line := range strings.Lines(content) {
		if number++; strings.HasPrefix(line, "<<<<<<<") || strings.HasPrefix(line, ">>>>>>>") {
			return "", unreadable{name, number, "a merge conflict is left in it; resolve the conflict"}
		}
	}
	return content, nil
}

// lineIndex holds the offsets of a text's line endings.
type lineIndex []int

func newLineIndex(content string) lineIndex {
	var index lineIndex
	for i := range len(content) {
		if content[i] == '\n' {
			index = append(index, i)
		}
	}
	return index
}

func (l lineIndex) at(offset int) int {
	before, _ := slices.BinarySearch(l, offset)
	return before + 1
}

func parseJSON(name, content string) (gjson.Result, error) {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(content), &struct{}{})); ok {
		return gjson.Result{}, unreadable{name, newLineIndex(content).at(int(syntax.Offset) - 1), fmt.Sprintf("it is not valid JSON (%v); mend it", syntax)}
	}
	root := gjson.Parse(content)
	if !root.IsObject() {
		return root, unreadable{name, 1, "it holds no JSON object; mend it"}
	}
	return root, nil
}

// Fields yields the keys and values of a JSON object, and nothing for any other value.
func Fields(object gjson.Result) iter.Seq2[gjson.Result, gjson.Result] {
	if !object.IsObject() {
		return func(func(gjson.Result, gjson.Result) bool) {}
	}
	return object.ForEach
}

// ParseYAML returns a file's last document, since pnpm may put one about itself first.
func ParseYAML(name, content string) (*yaml.Node, error) {
	root, decoder := &yaml.Node{}, yaml.NewDecoder(strings.NewReader(content))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			line, cause := 0, strings.TrimPrefix(err.Error(), "yaml: ")
			if _, err := fmt.Sscanf(cause, "line %d:", &line); err == nil {
				_, cause, _ = strings.Cut(cause, ": ")
			}
			return nil, unreadable{name, line, fmt.Sprintf("it is not valid YAML (%s); mend it", cause)}
		}
		root = document.Content[0]
	}
}

func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
			value := mapping.Content[i+1]
			if value.Alias != nil && value.Alias.Kind == yaml.ScalarNode {
				value = value.Alias
			}
			if !yield(mapping.Content[i], value) {
				return
			}
		}
	}
}

// Child returns the value under a key, or a zero node.
func Child(mapping *yaml.Node, name string) *yaml.Node {
	for key, value := range pairs(mapping) {
		if key.Value == name {
			return value
		}
	}
	return &yaml.Node{}
}
