package gitlab

import (
	"strings"
	"unicode"
)

// joiner has no width, so a line that it starts looks the same, in code too.
const joiner = "\u2060"

// defuse keeps GitLab from running a line such as /merge as a command. It goes by the
// line's shape, since the commands and the blocks that shield them differ by version.
func defuse(text string) string {
	// GitLab drops carriage returns before it looks.
	lines := strings.Split(strings.ReplaceAll(text, "\r", ""), "\n")
	for i, line := range lines {
		if words := strings.FieldsFunc(line, isBlank); len(words) > 0 && strings.LastIndex(words[0], "/") == 0 {
			lines[i] = strings.Replace(line, "/", joiner+"/", 1)
		}
	}
	return strings.Join(lines, "\n")
}

// restore undoes defuse, so that a text reads back as it was given.
func restore(text string) string { return strings.ReplaceAll(text, joiner+"/", "/") }

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
