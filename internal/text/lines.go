package text

import (
	"bytes"
	"io"
	"strings"
)

const maxLineBytes = 1 << 20

// Lines splits a stream into lines. A line above 1 MiB is split.
type Lines struct{ partial []byte }

// Feed calls each with every line that p completes, its newline included.
func (l *Lines) Feed(p []byte, each func(line []byte)) {
	for line := range bytes.Lines(p) {
		l.partial = append(l.partial, line...)
		if line[len(line)-1] == '\n' || len(l.partial) > maxLineBytes {
			l.Flush(each)
		}
	}
}

// Flush calls each with the unfinished last line, if there is one.
func (l *Lines) Flush(each func(line []byte)) {
	if len(l.partial) > 0 {
		each(l.partial)
	}
	l.partial = l.partial[:0]
}

// Excerpt is a writer that keeps the first few telling lines of a tool's output.
type Excerpt struct {
	lines Lines
	kept  []string
}

const (
	excerptLines = 6
	excerptWidth = 300
)

func (e *Excerpt) Write(p []byte) (int, error) {
	if len(e.kept) < excerptLines {
		e.lines.Feed(p, e.keep)
	}
	return len(p), nil
}

func (e *Excerpt) keep(raw []byte) {
	line := strings.TrimSpace(WithoutColour(string(raw)))
	for _, chatter := range []string{"# ", "go: downloading ", "go: finding ", "go: found ", "Compiling ", "Downloading ", "Downloaded ", "Updating ", "[INFO]", "[WARNING]", "npm warn ", "> ", "warning: "} {
		if strings.HasPrefix(line, chatter) {
			return
		}
	}
	if line != "" && !strings.Contains(line, ": warning: ") && len(e.kept) < excerptLines {
		e.kept = append(e.kept, Shorten(line, excerptWidth))
	}
}

func (e *Excerpt) String() string {
	e.lines.Flush(e.keep)
	return strings.Join(e.kept, "\n")
}

// EachLine returns a writer that calls read with every whole line.
func EachLine(read func(line string)) io.Writer { return &lineWriter{read: read} }

type lineWriter struct {
	lines Lines
	read  func(line string)
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.lines.Feed(p, func(line []byte) { w.read(string(line)) })
	return len(p), nil
}
