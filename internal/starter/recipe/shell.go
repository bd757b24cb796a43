package recipe

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// word quotes a path so that neither the shell nor a program reads anything into it.
func word(name string) string {
	if strings.HasPrefix(name, "-") || strings.HasPrefix(name, "@") {
		name = "./" + name
	}
	return text.ShellWord(name)
}

func unique(items []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		defer func() { seen[item] = true }()
		return seen[item]
	})
}

const lineWidth = 100

// wrap joins words between a prefix and a suffix, on continued lines.
func wrap(prefix string, words []string, suffix string) []string {
	lines := []string{prefix}
	for i, next := range words {
		switch last := &lines[len(lines)-1]; {
		case i == 0:
			*last += next
		case len(*last)+len(next) < lineWidth:
			*last += " " + next
		default:
			*last += ` \`
			lines = append(lines, "  "+next)
		}
	}
	lines[len(lines)-1] += suffix
	return lines
}
