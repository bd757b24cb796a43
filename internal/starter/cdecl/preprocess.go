package cdecl

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// Include is an #include line.
type Include struct {
	Path   string
	Angled bool
	// Conditional means that it is under an #if other than the include guard.
	Conditional bool
}

var (
	directivePattern = text.Pattern(`(?s)^#\s*(\w*)\s*(.*?)\s*$`)
	includePattern   = text.Pattern(`^(["<])([^">]+)[">]`)
	objectMacro      = text.Pattern(`^(\w+)(?:\s+(.*))?$`)
	plainMacro       = text.Pattern(`^[A-Za-z]\w*$`)
	definedCall      = text.Pattern(`defined|[()\s]`)
	otherPlatform    = text.Pattern(`^(0|_*(WIN(32|64|DOWS)|MSC_VER|MSDOS|APPLE|CYGWIN|MINGW32|BORLANDC|WATCOMC|OS2|VMS|DOXYGEN)_*)$`)
	implementation   = text.Pattern(`^\w+_(IMPLEMENTATION|IMPL)$`)
)

// conditional is one open #if.
type conditional struct {
	condition string
	skipped   bool
	// settled means that the later branches must be skipped.
	settled bool
	// depth is the nesting of brackets at the #if.
	depth int
	guard bool
}

// preprocessor keeps every branch that might be compiled on Linux, since the
// build's own definitions are unknown.
type preprocessor struct {
	file  *File
	open  []conditional
	depth int
}

func (p *preprocessor) skipping() bool { return len(p.open) > 0 && p.open[len(p.open)-1].skipped }

func (p *preprocessor) run(all tokens) tokens {
	kept := all[:0]
	for _, tok := range all {
		if match := matchDirective(tok.text); match != nil {
			p.directive(match[1], match[2])
		} else if !p.skipping() {
			switch kept = append(kept, tok); tok.text {
			case "{", "(":
				p.depth++
			case "}", ")":
				p.depth--
			case EntryPoint:
				p.noteGuard()
			}
		}
	}
	return kept
}

func (p *preprocessor) noteGuard() {
	for _, open := range p.open {
		if _, isSet := p.file.Macros[open.condition]; !isSet && plainMacro().MatchString(open.condition) {
			p.file.EntryGuard = open.condition
		}
	}
}

func matchDirective(text string) []string {
	if text[0] != '#' {
		return nil
	}
	return directivePattern().FindStringSubmatch(text)
}

func (p *preprocessor) directive(name, rest string) {
	last := len(p.open) - 1
	switch name {
	case "if", "ifdef", "ifndef":
		if name == "ifndef" {
			rest = "!" + rest
		} else if name == "if" && p.file.Macros[rest] == "0" { // an option that is off by default
			rest = "0"
		}
		p.open = append(p.open, conditional{settled: p.skipping(), depth: p.depth})
		p.branch(rest)
	case "elif", "else":
		if last >= 0 {
			// Two branches that each open a bracket would open it twice.
			p.open[last].settled = p.open[last].settled || p.open[last].depth != p.depth
			p.branch(rest)
		}
	case "endif":
		p.open = p.open[:max(last, 0)]
	default:
		if !p.skipping() {
			p.record(name, rest)
		}
	}
}

func (p *preprocessor) branch(condition string) {
	c := &p.open[len(p.open)-1]
	c.condition, c.guard = definedCall().ReplaceAllString(condition, ""), false
	never := !slices.ContainsFunc(strings.Split(c.condition, "||"), func(alternative string) bool {
		return !slices.ContainsFunc(strings.Split(alternative, "&&"), otherPlatform().MatchString)
	})
	negated, isNegated := strings.CutPrefix(c.condition, "!")
	c.skipped = c.settled || never
	c.settled = c.settled || c.condition == "1" || isNegated && otherPlatform().MatchString(negated)
	if p.file.Implementation == "" && implementation().MatchString(c.condition) {
		p.file.Implementation = c.condition
	}
}

func (p *preprocessor) record(name, rest string) {
	var innermost conditional
	if len(p.open) > 0 {
		innermost = p.open[len(p.open)-1]
	}
	switch name {
	case "include":
		if match := includePattern().FindStringSubmatch(rest); match != nil {
			p.file.Includes = append(p.file.Includes, Include{match[2], match[1] == "<", len(p.open) > 1 || len(p.open) == 1 && !innermost.guard})
		}
	case "define":
		if match := objectMacro().FindStringSubmatch(rest); match != nil {
			if _, defined := p.file.Macros[match[1]]; !defined {
				p.file.Macros[match[1]] = match[2]
			}
			if len(p.open) == 1 && innermost.condition == "!"+match[1] {
				p.open[0].guard = true
			}
		}
	case "error":
		if macro, missing := strings.CutPrefix(innermost.condition, "!"); missing && len(p.open) == 1 && plainMacro().MatchString(macro) {
			p.file.Requires = append(p.file.Requires, macro)
		}
	}
}
