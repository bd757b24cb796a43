package main

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/caulk-project/caulk/internal/config"
)

type schema = jsonschema.Schema

// schemas holds each struct's once, by its name.
type schemas map[string]*schema

func schemaOfFile(title string, settings reflect.Type) *schema {
	defined := schemas{}
	root := defined.object(settings)
	root.Schema, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", title, defined
	return root
}

func ofTypes(names ...string) *schema { return &schema{Types: append(names, "null")} }

// of follows how settings are decoded: any may be empty, a word may be written as a number, and one item stands for a list.
func (d schemas) of(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[config.Size](), reflect.TypeFor[config.Duration](), reflect.TypeFor[config.Count](), reflect.TypeFor[config.Money]():
		return ofTypes("string", "number")
	case reflect.TypeFor[config.Instructions]():
		return &schema{Types: []string{"object", "string", "null"}, AdditionalProperties: ofTypes("string")}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return d.of(t.Elem())
	case reflect.Struct:
		if t.Name() == "" {
			return d.object(t)
		}
		d[t.Name()] = d.object(t)
		return &schema{Ref: "#/definitions/" + t.Name()}
	case reflect.Slice:
		return &schema{AnyOf: []*schema{{Type: "array", Items: d.of(t.Elem())}, d.of(t.Elem())}}
	case reflect.Map:
		return &schema{Types: []string{"object", "null"}, AdditionalProperties: d.of(t.Elem())}
	case reflect.String:
		d["text"] = ofTypes("string", "number", "boolean")
		return &schema{Ref: "#/definitions/text"}
	case reflect.Bool:
		return ofTypes("boolean")
	default:
		return ofTypes("integer")
	}
}

// takesText has the structs that may be written as one line of text.
var takesText = map[reflect.Type]bool{
	reflect.TypeFor[config.Service](): true, reflect.TypeFor[config.KnownBug](): true, reflect.TypeFor[config.Source](): true,
	reflect.TypeFor[config.CLI](): true, reflect.TypeFor[config.RootBuild](): true,
}

func (d schemas) object(t reflect.Type) *schema {
	s := &schema{Types: []string{"object", "null"}, Properties: map[string]*schema{}, AdditionalProperties: &schema{Not: &schema{}}}
	if takesText[t] {
		s.Types = append(s.Types, "string")
	}
	for key, field := range config.KeysOf(t) {
		s.Properties[key] = d.of(field)
	}
	return s
}
