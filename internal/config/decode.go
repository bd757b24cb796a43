package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxSettingsBytes = 1 << 20
	maxSettingsNodes = 200_000 // after expanding aliases
	formatVersion    = 1
)

// Decode reads YAML into v, a pointer to a struct. Keys match in any letter
// case, and an unknown one is an error with its line and the nearest known key.
func Decode(name string, data []byte, v any) error {
	if len(data) > maxSettingsBytes {
		return tooLarge(name, maxSettingsBytes)
	}
	if err := decodeDocument(text.Decode(data), v); err != nil {
		message := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "").Replace(err.Error())
		return fault.Input("%s: %s", name, message)
	}
	return nil
}

// DecodeFile is Decode for a file.
func DecodeFile(name string, v any) error {
	data, err := ReadFile(name, maxSettingsBytes)
	if err != nil {
		return err
	}
	return Decode(name, data, v)
}

func decodeDocument(data []byte, v any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var document, second yaml.Node
	if err := decoder.Decode(&document); err != nil {
		if errors.Is(err, io.EOF) {
			return nil
		}
		return fmt.Errorf("%w; correct the YAML (tabs, no-break spaces and ``` fences are common causes)", err)
	}
	if decoder.Decode(&second) == nil && second.Content[0].Tag != "!!null" {
		return fmt.Errorf("line %d: a second YAML document begins; keep all settings in one", second.Line)
	}
	if err := checkVersion(document.Content[0]); err != nil {
		return err
	}
	checker := keyChecker{budget: maxSettingsNodes}
	if err := checker.check(document.Content[0], reflect.TypeOf(v).Elem()); err != nil {
		return err
	}
	return document.Decode(v)
}

type keyChecker struct{ budget int }

func (c *keyChecker) check(node *yaml.Node, want reflect.Type) error {
	if c.budget--; c.budget < 0 {
		return fmt.Errorf("more than the limit of %d values; remove some, or aliases that repeat them", maxSettingsNodes)
	}
	switch {
	case want.Kind() == reflect.Pointer:
		return c.check(node, want.Elem())
	case node.Kind == yaml.AliasNode:
		return c.check(node.Alias, want)
	case node.Kind == yaml.MappingNode && (want.Kind() == reflect.Struct || want.Kind() == reflect.Map):
		return c.checkMapping(node, want)
	case node.Kind == yaml.SequenceNode && want.Kind() == reflect.Slice:
		for _, item := range node.Content {
			if err := c.check(item, want.Elem()); err != nil {
				return err
			}
		}
		return nil
	case node.Tag == "!!null", reflect.PointerTo(want).Implements(reflect.TypeFor[yaml.Unmarshaler]()):
		return nil
	case want.Kind() == reflect.Slice:
		// One item where a list is expected is a list of one.
		item := *node
		*node = yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq", Line: item.Line, Content: []*yaml.Node{&item}}
		return c.check(&item, want.Elem())
	case want.Kind() == reflect.Struct || want.Kind() == reflect.Map:
		return fmt.Errorf("line %d: expected `key: value` settings here", node.Line)
	case node.Kind != yaml.ScalarNode:
		return fmt.Errorf("line %d: expected a single value here; put it in quotes if it holds a colon", node.Line)
	}
	return nil
}

func (c *keyChecker) checkMapping(node *yaml.Node, want reflect.Type) error {
	fields := KeysOf(want)
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		var valueType reflect.Type
		switch {
		case key.Tag == "!!merge":
			valueType = want
			if value.Kind == yaml.SequenceNode {
				valueType = reflect.SliceOf(want)
			}
		case want.Kind() == reflect.Map:
			valueType = want.Elem()
		default:
			key.Value = strings.ReplaceAll(strings.ToLower(key.Value), "-", "_")
			if valueType = fields[key.Value]; valueType == nil {
				return unknownKey(key, want, slices.Sorted(maps.Keys(fields)))
			}
		}
		if err := c.check(value, valueType); err != nil {
			return err
		}
	}
	return nil
}

// KeysOf returns the settings that a struct takes, with their types.
func KeysOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() != reflect.Struct {
		return fields
	}
	for field := range t.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if option == "inline" {
			maps.Copy(fields, KeysOf(field.Type))
		} else if name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}

func unknownKey(key *yaml.Node, in reflect.Type, known []string) error {
	name := text.Shorten(key.Value, 64)
	if in == reflect.TypeFor[Repository]() && KeysOf(reflect.TypeFor[Operator]())[name] != nil {
		return fmt.Errorf("line %d: a repository cannot set %q; move it to the operator's settings (--config)", key.Line, name)
	}
	nearest := slices.MinFunc(append(known, ""), func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
	if nearest != "" && levenshtein.ComputeDistance(name, nearest) <= 2 {
		return fmt.Errorf("line %d: unknown setting %q; did you mean %q?", key.Line, name, nearest)
	}
	return fmt.Errorf("line %d: unknown setting %q; the settings here are %s", key.Line, name, strings.Join(known, ", "))
}

// checkVersion comes before the keys, which a later version may have more of. Each kind of YAML file is at formatVersion.
func checkVersion(top *yaml.Node) error {
	for i := 0; top.Kind == yaml.MappingNode && i < len(top.Content); i += 2 {
		if value := top.Content[i+1]; strings.EqualFold(top.Content[i].Value, "version") && value.Tag != "!!null" {
			version, err := strconv.ParseFloat(value.Value, 64)
			if err != nil {
				return fmt.Errorf("line %d: version is that of the file's format; write `version: %d`", value.Line, formatVersion)
			} else if version > formatVersion {
				return fmt.Errorf("it is of version %s, and this caulk reads up to %d; upgrade caulk", value.Value, formatVersion)
			}
			*value = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: strconv.Itoa(formatVersion), Line: value.Line}
		}
	}
	return nil
}
