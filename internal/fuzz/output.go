package fuzz

import (
	"io"

	"github.com/caulk-project/caulk/internal/text"
)

// Tail is a writer that keeps the end of a stream.
type Tail struct {
	limit int
	data  []byte
}

// NewTail returns a Tail of limit bytes.
func NewTail(limit int) *Tail { return &Tail{limit: limit} }

func (t *Tail) Write(p []byte) (int, error) {
	if t.data = append(t.data, p...); len(t.data) > 2*t.limit {
		t.data = append(t.data[:0], t.Bytes()...)
	}
	return len(p), nil
}

// Bytes returns what is kept.
func (t *Tail) Bytes() []byte { return t.data[max(len(t.data)-t.limit, 0):] }

// EachLine returns a writer that calls read with every whole line.
func EachLine(read func(line string)) io.Writer { return &lineWriter{read: read} }

type lineWriter struct {
	lines text.Lines
	read  func(line string)
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.lines.Feed(p, func(line []byte) { w.read(string(line)) })
	return len(p), nil
}
