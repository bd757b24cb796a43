package text

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Block makes s safe to print: control characters other than newline and tab,
// and characters that reorder text or cannot be seen, are spelt out.
func Block(s string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		switch {
		case r == '\n' || r == '\t':
			b.WriteRune(r)
		case unicode.IsControl(r):
			fmt.Fprintf(&b, `\x%02x`, r)
		case r > unicode.MaxASCII && r != '\u200c' && r != '\u200d' && r != '\ufe0f' && // ordinary writing and emoji need those
			unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Line is Block on a single line, so s cannot pose as further output.
func Line(s string) string {
	return Block(strings.Join(strings.Fields(s), " "))
}

// Shorten cuts s to at most width characters.
func Shorten(s string, width int) string {
	if utf8.RuneCountInString(s) <= width {
		return s
	}
	return string([]rune(s)[:max(width-1, 0)]) + "…"
}

// Count returns "1 finding" or "2 findings".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins the first few items and counts the rest.
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// TerminalWriter passes a stream through Block.
func TerminalWriter(w io.Writer) io.Writer { return &terminalWriter{to: w} }

type terminalWriter struct {
	to      io.Writer
	partial []byte // the start of a character that the last write cut
}

func (t *terminalWriter) Write(p []byte) (int, error) {
	data := slices.Concat(t.partial, p)
	end := len(data)
	for i := max(end-utf8.UTFMax+1, 0); i < end; i++ {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			end = i
		}
	}
	whole := strings.ReplaceAll(string(data[:end]), "\r\n", "\n")
	t.partial = append([]byte(nil), data[end:]...)
	// Progress meters redraw with a carriage return, which could also hide a line.
	_, err := io.WriteString(t.to, Block(strings.ReplaceAll(whole, "\r", "\n")))
	return len(p), err
}

// Amount shortens a large count, as in 1.2M.
func Amount(n int64) string {
	return strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", "")
}

// WithoutColour removes a terminal's escape sequences.
func WithoutColour(line string) string {
	if strings.IndexByte(line, '\x1b') < 0 {
		return line
	}
	var plain strings.Builder
	for {
		before, sequence, found := strings.Cut(line, "\x1b[")
		plain.WriteString(before)
		end := strings.IndexFunc(sequence, func(r rune) bool { return r >= '@' && r <= '~' })
		if !found || end < 0 {
			return plain.String()
		}
		line = sequence[end+1:]
	}
}

// ShortDigest keeps twelve digits of the digest that s ends in, if it does.
func ShortDigest(s string) string {
	if at := strings.Index(s, "sha256:"); at >= 0 {
		return s[:min(len(s), at+len("sha256:")+12)]
	}
	return s
}
