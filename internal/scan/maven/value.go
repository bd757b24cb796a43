package maven

import (
	"slices"
	"strings"
)

const (
	maxValueBytes = 4 << 10
	// maxReferences bounds the work for one value, and ends a cycle.
	maxReferences = 100
)

// Version is the version of an artifact, and how it came about.
type Version struct {
	Coordinates
	// Written is the <version> element.
	Written *Element
	// Properties are the definitions that it leads through, in order. It has
	// none if it is put together from several.
	Properties []*Element
	// Prefix and Suffix stand around the last one's value.
	Prefix, Suffix string
	// Overridable says that a property in the module's own POM would replace them.
	Overridable bool
}

// Definition returns the element that holds the version's digits.
func (v Version) Definition() *Element {
	if len(v.Properties) > 0 {
		return v.Properties[len(v.Properties)-1]
	}
	return v.Written
}

// text returns the text at a path of names, with properties filled in.
func (m *model) text(e *Element, names ...string) string {
	budget := maxReferences
	return m.expand(e.Text(names...), &budget)
}

func (m *model) expand(raw string, budget *int) string {
	var out strings.Builder
	for {
		before, name, after, found := cutReference(raw)
		if *budget--; !found || *budget < 0 || out.Len() > maxValueBytes {
			return out.String() + raw
		}
		out.WriteString(before)
		if value, _, known := m.lookUp(name); known && len(value) <= maxValueBytes {
			out.WriteString(m.expand(value, budget))
		} else {
			out.WriteString("${" + name + "}")
		}
		raw = after
	}
}

func cutReference(raw string) (before, name, after string, found bool) {
	before, rest, _ := strings.Cut(raw, "${")
	name, after, found = strings.Cut(rest, "}")
	return before, name, after, found
}

// lookUp also returns the definition, if the name is that of a property in a POM.
func (m *model) lookUp(name string) (value string, definition *Element, known bool) {
	field := strings.TrimPrefix(strings.TrimPrefix(name, "project."), "pom.")
	if value := m.field(field); value != "" && field != name {
		return value, nil, true
	}
	if value, given := m.given[name]; given {
		return value, nil, true
	}
	if definition := m.properties[name]; definition != nil {
		return definition.Text(), definition, true
	}
	return m.field(name), nil, m.field(name) != ""
}

func (m *model) field(name string) string {
	pom := m.lineage[0]
	if (name == "groupId" || name == "version") && pom.Text(name) == "" {
		return pom.Text("parent", name)
	}
	return pom.Text(strings.Split(name, ".")...)
}

func (m *model) nameOf(e *Element) string {
	return m.text(e, "groupId") + ":" + m.text(e, "artifactId")
}

// versionOf reads a <dependency> or <parent>.
func (m *model) versionOf(e *Element) Version {
	v := Version{Coordinates: Coordinates{m.nameOf(e), m.text(e, "version")}, Written: e.Child("version"), Overridable: m.lineage[0].IsLocal()}
	for {
		before, name, after, found := cutReference(v.Definition().Text())
		if !found {
			return v
		}
		_, definition, _ := m.lookUp(name)
		if definition == nil || strings.Contains(after, "${") || len(v.Properties) > maxReferences || slices.Contains(v.Properties, definition) {
			v.Properties, v.Prefix, v.Suffix = nil, "", ""
			return v
		}
		v.Properties, v.Prefix, v.Suffix = append(v.Properties, definition), v.Prefix+before, after+v.Suffix
	}
}
