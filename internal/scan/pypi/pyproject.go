package pypi

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
)

// PyprojectFile is the standard manifest.
const PyprojectFile = "pyproject.toml"

// Pyproject is what a pyproject.toml says of its dependencies.
type Pyproject struct {
	Name    string
	Python  pep.Constraint
	Entries []Entry
	// UV is the versions of uv that may be used.
	UV pep.Constraint
	// Overrides says that it has uv disregard what some packages require.
	Overrides bool

	file, content string
	// line is the number of the line in which the offset counted lies.
	line, counted int
}

// ParsePyproject reads plain text.
func ParsePyproject(name, content string) (Pyproject, *manifest.Problem) {
	if err := toml.Unmarshal([]byte(content), &struct{}{}); err != nil {
		return Pyproject{}, tomlProblem(name, err, "mend it")
	}
	p := Pyproject{file: name, content: content, line: 1}
	var parser unstable.Parser
	var table []string
	for parser.Reset([]byte(content)); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			p.walk(table, node)
		} else {
			table = withKey(nil, node)
		}
	}
	return p, nil
}

func tomlProblem(name string, err error, step string) *manifest.Problem {
	problem := &manifest.Problem{File: name, Reason: strings.TrimPrefix(err.Error(), "toml: ") + "; " + step}
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		problem.Line, _ = located.Position()
	}
	return problem
}

// longestKey is that of a version in one of Poetry's groups.
const longestKey = 7

func withKey(key []string, node *unstable.Node) []string {
	key = slices.Clip(key)
	for parts := node.Key(); parts.Next() && len(key) <= longestKey; {
		key = append(key, string(parts.Node().Data))
	}
	return key
}

func (p *Pyproject) walk(key []string, node *unstable.Node) {
	switch node.Kind {
	case unstable.KeyValue:
		p.walk(withKey(key, node), node.Value())
	case unstable.Array, unstable.InlineTable:
		for children := node.Children(); children.Next(); {
			p.walk(key, children.Node())
		}
	case unstable.String:
		start := int(node.Raw.Offset)
		p.line, p.counted = p.line+strings.Count(p.content[p.counted:start], "\n"), start
		// Escapes occur only in markers, and so after all that is ever edited.
		opening, _, _ := bytes.Cut(node.Data, []byte(";"))
		at := strings.Index(p.content[start:start+int(node.Raw.Length)], string(opening))
		if at >= 0 && len(node.Data) <= maxLineBytes {
			p.read(key, string(node.Data), Entry{File: p.file, Line: p.line, Start: start + max(at, 1)})
		}
	default:
	}
}

// matches compares a key with a pattern in which * stands for one part.
func matches(key []string, pattern string) bool {
	return slices.EqualFunc(key, strings.Split(pattern, "."), func(part, want string) bool { return want == "*" || part == want })
}

func (p *Pyproject) read(key []string, value string, entry Entry) {
	switch last := key[len(key)-1]; {
	case matches(key, "project.name"), matches(key, "tool.poetry.name"):
		p.Name = cmp.Or(p.Name, value)
	case matches(key, "project.requires-python"):
		p.Python = cmp.Or(p.Python, pep.Constraint(value))
	case matches(key, "tool.poetry.dependencies.python"):
		p.Python = pep.Constraint(value) // it narrows the other for locking
	case matches(key, "tool.uv.required-version"):
		p.UV = pep.Constraint(value)
	case matches(key, "project.dependencies"):
		p.add(entry, value)
	case matches(key, "project.optional-dependencies.*"):
		entry.Extra = last
		p.add(entry, value)
	case matches(key, "dependency-groups.*"), matches(key, "tool.uv.dev-dependencies"):
		entry.Group = strings.TrimSuffix(last, "-dependencies")
		p.add(entry, value)
	case matches(key, "tool.uv.override-dependencies"), matches(key, "tool.uv.constraint-dependencies"):
		entry.OnlyLimits, p.Overrides = true, p.Overrides || last == "override-dependencies"
		p.add(entry, value)
	case len(key) > 3 && matches(key[:2], "tool.poetry"):
		p.addPoetry(entry, key[2:], value)
	}
}

func (p *Pyproject) add(entry Entry, value string) {
	if requirement, ok := pep.ParseRequirement(value); ok {
		entry.Requirement = requirement
		entry.At += entry.Start
		p.Entries = append(p.Entries, entry)
	}
}

func (p *Pyproject) addPoetry(entry Entry, key []string, value string) {
	switch {
	case key[0] == "dependencies":
	case key[0] == "dev-dependencies":
		entry.Group = "dev"
	case len(key) > 3 && matches(key[:3], "group.*.dependencies"):
		entry.Group, key = key[1], key[2:]
	default:
		return
	}
	entry.Name, entry.At = pep.Normalize(key[1]), entry.Start
	switch field := strings.Join(key[2:], "."); field {
	case "", "version":
		entry.Constraint = pep.Constraint(value)
	case "git", "path", "url":
		entry.IsURL = true
	default:
		return
	}
	if entry.Group == "main" {
		entry.Group = ""
	}
	p.Entries = append(p.Entries, entry)
}

// IsDev reports whether only developers install the entry of a pyproject.toml.
func (e Entry) IsDev() bool { return e.Group != "" || isDevName(e.Extra) }
