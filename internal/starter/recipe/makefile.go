package recipe

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

// makefile is what can be told from a makefile without running it.
type makefile struct {
	variables map[string]string
	// targets come in order, so the first is the default goal.
	targets       []string
	prerequisites map[string][]string
	recipes       map[string]string
	included      int
}

var (
	assignment   = text.Pattern(`^\s*(?:(?:export|override)\s+)*([\w.-]+)\s*([:?+!]*)=\s*(.*)$`)
	rule         = text.Pattern(`^([^\s:=][^:=]*)::?([^=;]*)(?:;(.*))?$`)
	includeLine  = text.Pattern(`^\s*[-s]?include\s+(.*)$`)
	reference    = text.Pattern(`\$[({]([\w.-]+)(?::%?([\w.]*)=%?([\w.]*))?[)}]`)
	continuation = text.Pattern(`[ \t]*\\\n\s*`)
)

const (
	maxIncluded  = 32
	maxExpansion = 4 << 10
	maxTargets   = 5000
)

func readMakefile(project *source.Project, name string) *makefile {
	m := &makefile{variables: map[string]string{}, prerequisites: map[string][]string{}, recipes: map[string]string{}}
	m.read(project, path.Dir(name), name)
	return m
}

func (m *makefile) read(project *source.Project, dir, name string) {
	var current []string
	conditions := 0
	for line := range strings.SplitSeq(withoutComments(continuation().ReplaceAllString(project.Text(name), " ")), "\n") {
		directive, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(line, "\t") && current != nil {
			for _, target := range current {
				if len(m.recipes[target]) < maxExpansion {
					m.recipes[target] += strings.TrimSpace(line) + "\n"
				}
			}
		} else if source.Vocabulary("ifeq ifneq ifdef ifndef").Has(directive) {
			conditions++
		} else if directive == "endif" {
			conditions--
		} else if match := assignment().FindStringSubmatch(line); match != nil {
			m.assign(match[1], match[2], strings.TrimSpace(match[3]), conditions > 0)
		} else if match := includeLine().FindStringSubmatch(line); match != nil {
			for file := range strings.FieldsSeq(m.expand(match[1])) {
				if m.included++; m.included <= maxIncluded {
					m.read(project, dir, path.Join(dir, file))
				}
			}
		} else if match := rule().FindStringSubmatch(m.expand(line)); match != nil && len(m.targets) < maxTargets {
			current = strings.Fields(match[1])
			for _, target := range current {
				m.addRule(target, strings.Fields(match[2]), match[3])
			}
		}
	}
}

// assign leaves out what is set under a condition, unless nothing else sets it.
func (m *makefile) assign(name, operator, value string, conditional bool) {
	switch old, isSet := m.variables[name]; {
	case isSet && (conditional || operator == "?"):
	case operator == "+" && conditional:
	case operator == "+" && len(old) < maxExpansion:
		m.variables[name] = old + " " + value
	case strings.HasPrefix(operator, ":"):
		m.variables[name] = m.expand(value)
	default:
		m.variables[name] = value
	}
}

func (m *makefile) addRule(target string, prerequisites []string, recipe string) {
	if _, known := m.prerequisites[target]; !known && !strings.HasPrefix(target, ".") && !strings.ContainsAny(target, "%*") {
		m.targets = append(m.targets, target)
	}
	m.prerequisites[target] = append(m.prerequisites[target], prerequisites...)
	m.recipes[target] += recipe
}

// expand replaces the variables that it knows, and leaves the others as they are.
func (m *makefile) expand(line string) string {
	for range 6 {
		grown := len(line)
		line = reference().ReplaceAllStringFunc(line, func(written string) string {
			match := reference().FindStringSubmatch(written)
			value, known := m.variables[match[1]]
			if grown += len(value); !known || grown > maxExpansion {
				return written
			}
			if match[2] != "" {
				return strings.TrimSpace(strings.ReplaceAll(value+" ", match[2]+" ", match[3]+" "))
			}
			return value
		})
	}
	return line
}

// reach returns goals and everything that they depend on.
func (m *makefile) reach(goals ...string) []string {
	reached, seen := slices.Clone(goals), map[string]bool{}
	for i := 0; i < len(reached); i++ {
		for _, next := range m.prerequisites[reached[i]] {
			if !seen[next] {
				reached, seen[next] = append(reached, next), true
			}
		}
	}
	return reached
}

func (m *makefile) has(target string) bool { return slices.Contains(m.targets, target) }
