package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/text"
)

// Mistake is an error of the model's, which it is told about and can mend.
type Mistake string

func (m Mistake) Error() string { return string(m) }

// Mistakef returns a Mistake.
func Mistakef(format string, args ...any) error { return Mistake(fmt.Sprintf(format, args...)) }

// Tool is something that an agent can do.
type Tool struct {
	model.Tool
	// Changes marks a tool that alters the agent's sandbox.
	Changes bool
	// check returns an input in the one spelling that both the hook and the tool see.
	check func(input string) (json.RawMessage, error)
	run   func(ctx context.Context, w *Workspace, input json.RawMessage) (string, error)
}

// NewTool makes a tool whose input is a struct. Its `jsonschema` tags describe
// the fields, an `enum` tag lists a field's words, and omitempty makes one optional.
func NewTool[I any](name, description string, run func(context.Context, *Workspace, I) (string, error)) Tool {
	schema, resolved := schemaOf[I]()
	return Tool{
		Tool: model.Tool{Name: name, Description: description, Schema: schema},
		check: func(input string) (json.RawMessage, error) {
			var typed I
			err := validate(resolved, input)
			if err == nil {
				err = json.Unmarshal([]byte(input), &typed)
			}
			if err != nil {
				return nil, Mistakef("That does not fit the schema: %s. Send it again as one JSON object.", text.Shorten(err.Error(), 400))
			}
			return plainJSON(typed)
		},
		run: func(ctx context.Context, w *Workspace, input json.RawMessage) (string, error) {
			var typed I
			if err := json.Unmarshal(input, &typed); err != nil {
				return "", err
			}
			return run(ctx, w, typed)
		},
	}
}

func plainJSON(value any) (json.RawMessage, error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return plain.Bytes(), err
}

// Changing marks a tool as one that alters the sandbox.
func (t Tool) Changing() Tool {
	t.Changes = true
	return t
}

// schemaOf panics for a type that JSON cannot hold, which any test of the tool shows.
func schemaOf[I any]() (json.RawMessage, *jsonschema.Resolved) {
	schema, err := jsonschema.For[I](nil)
	if err != nil {
		panic(err)
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[I]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		for word := range strings.FieldsSeq(field.Tag.Get("enum")) {
			schema.Properties[name].Enum = append(schema.Properties[name].Enum, word)
		}
	}
	withoutNull(schema)
	resolved, err := schema.Resolve(nil)
	if err != nil {
		panic(err)
	}
	encoded, _ := json.Marshal(schema) // it was made from a type that can be
	return encoded, resolved
}

// withoutNull gives each value one type, as some servers take no more.
func withoutNull(s *jsonschema.Schema) {
	if len(s.Types) == 2 {
		s.Type, s.Types = s.Types[1], nil
	}
	if s.Items != nil {
		withoutNull(s.Items)
	}
	for _, property := range s.Properties {
		withoutNull(property)
	}
}

func validate(schema *jsonschema.Resolved, input string) error {
	var object map[string]any // what the validator takes
	if err := json.Unmarshal([]byte(input), &object); err != nil {
		return err
	}
	maps.DeleteFunc(object, func(_ string, value any) bool { return value == nil }) // models write null for what they leave out
	return schema.Validate(object)
}

// choose returns the role's tools, from the built-in ones and those offered. Every role can submit.
func (p post) choose(offered []Tool) ([]Tool, error) {
	all, names := append(workspaceTools(), offered...), p.Tools
	if len(names) == 0 {
		names = []string{role.Submit}
	}
	chosen := make([]Tool, len(names))
	for i, name := range names {
		at := slices.IndexFunc(all, func(t Tool) bool { return t.Name == name })
		if at < 0 {
			return nil, fmt.Errorf("the role %s lists the tool %s, which its pipeline does not offer", p.Name, name)
		}
		chosen[i] = all[at]
	}
	return chosen, nil
}

// gist returns the first two values of an input, for a progress line.
func gist(input json.RawMessage) string {
	var values []string
	decoder := json.NewDecoder(bytes.NewReader(input))
	_, _ = decoder.Token() // the brace
	for decoder.More() && len(values) < 2 {
		var value any
		if _, err := decoder.Token(); err != nil || decoder.Decode(&value) != nil {
			break
		}
		values = append(values, strings.Join(strings.Fields(clip(fmt.Sprint(value), 400)), " "))
	}
	return strings.Join(values, " ")
}
