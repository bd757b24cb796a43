package text

import (
	"strings"
)

// Markdown makes s plain inline text: no markup, link, mention or issue
// reference survives, and it fits in a table cell.
func Markdown(s string) string {
	const wordJoiner = "&#8288;" // forges find mentions and links after unescaping
	s = Line(s)
	var b strings.Builder
	for i, r := range s {
		switch {
		case r == '@' || r == '#':
			b.WriteString(`\` + string(r) + wordJoiner)
		case r == ':' && strings.HasPrefix(s[i:], "://"),
			r == '.' && strings.EqualFold(s[max(i-3, 0):i], "www"):
			b.WriteString(wordJoiner + string(r))
		case strings.ContainsRune("\\`*_[]<>|~&!$", r):
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Code makes s an inline code span that fits in a table cell.
func Code(s string) string {
	s = strings.ReplaceAll(Line(s), "|", `\|`)
	ticks := backticksAround(s, 1)
	if len(ticks) > 1 || s == "" {
		s = " " + s + " "
	}
	return ticks + s + ticks
}

// Fenced makes s a code block that s cannot close.
func Fenced(s string) string {
	s = strings.TrimRight(Block(s), "\n")
	ticks := backticksAround(s, 3)
	return ticks + "text\n" + s + "\n" + ticks + "\n"
}

func backticksAround(s string, least int) string {
	run := 0
	for _, r := range s {
		if r != '`' {
			run = 0
			continue
		}
		run++
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// ShellWord quotes s for a POSIX shell, where it needs it.
func ShellWord(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// ShellCommand shows an argument list as a person would type it.
func ShellCommand(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = ShellWord(arg)
	}
	return strings.Join(words, " ")
}

// A spreadsheet may split at semicolons, whatever the quotes say.
var formulaStart = Pattern(`(^|;)([ "]*[-=+@＝＋－＠])`)

// Cell keeps a spreadsheet from taking a value of a CSV file for a formula.
func Cell(s string) string {
	if s = Line(s); !strings.Contains(s, ";") && (s == "" || s[0] > '@' && s[0] <= 'z' || s[0] >= '0' && s[0] <= '9') {
		return s
	}
	return formulaStart().ReplaceAllString(s, "$1'$2")
}
