package report

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
)

// Style is a terminal's graphic rendition.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Cell is text to show. Printing is the only way out, and it escapes the text.
type Cell struct {
	Style Style
	Text  string
}

// Terminal writes text for a person.
type Terminal struct {
	Out    io.Writer
	Colour bool
	// Width is where table rows are cut; zero for nowhere.
	Width int
}

// Paint returns a cell as one safe line.
func (t Terminal) Paint(c Cell) string {
	if line := text.Line(c.Text); !t.Colour || c.Style == Plain || line == "" {
		return line
	}
	return "\x1b[" + string(c.Style) + "m" + text.Line(c.Text) + "\x1b[0m"
}

// Line prints cells side by side, after indent.
func (t Terminal) Line(indent string, cells ...Cell) {
	var words []string
	for _, c := range cells {
		if c.Text != "" {
			words = append(words, t.Paint(c))
		}
	}
	fmt.Fprintln(t.Out, indent+strings.Join(words, " "))
}

// Textf prints one line in a style.
func (t Terminal) Textf(style Style, format string, args ...any) {
	t.Line("", Cell{style, fmt.Sprintf(format, args...)})
}

// Block prints text of several lines, each after indent.
func (t Terminal) Block(indent string, style Style, block string) {
	for line := range strings.Lines(block) {
		own := line[:len(line)-len(strings.TrimLeft(line, " \t"))] // YAML and diffs need it
		t.Line(indent+own, Cell{style, line})
	}
}

// Blank prints an empty line.
func (t Terminal) Blank() { fmt.Fprintln(t.Out) }

// Table prints rows in aligned columns.
func (t Terminal) Table(indent string, rows [][]Cell) {
	const gap, leastLastWidth = 2, 30
	widthOf := func(c Cell) int { return utf8.RuneCountInString(text.Line(c.Text)) }
	widths := map[int]int{}
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], widthOf(c))
		}
	}
	for _, row := range rows {
		line, used := indent, len(indent)
		for i, c := range row {
			if i == len(row)-1 && t.Width > 0 {
				c.Text = text.Shorten(text.Line(c.Text), max(t.Width-used, leastLastWidth))
			}
			if widths[i] > 0 {
				line += t.Paint(c) + strings.Repeat(" ", max(widths[i]-widthOf(c), 0)+gap)
				used += widths[i] + gap
			}
		}
		fmt.Fprintln(t.Out, strings.TrimRight(line, " "))
	}
}

// Heading returns a table's first row.
func Heading(titles ...string) []Cell {
	row := make([]Cell, len(titles))
	for i, title := range titles {
		row[i] = Cell{Dim, title}
	}
	return row
}

// Row returns a row of plain cells.
func Row(texts ...string) []Cell {
	row := make([]Cell, len(texts))
	for i, s := range texts {
		row[i] = Cell{Text: s}
	}
	return row
}

// Mark is the sign for a step's status.
func Mark(status proof.Status) Cell {
	switch status {
	case proof.Passed:
		return Cell{Green, "✓"}
	case proof.Failed:
		return Cell{Red, "✗"}
	default:
		return Cell{Yellow, "-"}
	}
}

// Elapsed rounds a time to what a person cares about.
func Elapsed(milliseconds int64) string {
	d := time.Duration(milliseconds) * time.Millisecond
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func severityCell(f finding.Finding) Cell {
	style := map[finding.Severity]Style{finding.Critical: Red, finding.High: Red, finding.Medium: Yellow, finding.Unknown: Dim}[f.Severity]
	if f.Score > 0 {
		return Cell{style, fmt.Sprintf("%s %.1f", f.Severity, f.Score)}
	}
	return Cell{style, f.Severity.String()}
}

func displayName(pkg string) string {
	if gomod.IsGo(pkg) {
		return "Go"
	}
	return pkg
}

func cveOf(f finding.Finding) string {
	for _, alias := range f.Aliases {
		if strings.HasPrefix(alias, "CVE-") && !strings.HasSuffix(f.ID, alias) {
			return alias
		}
	}
	return ""
}
