package dockerfile

import (
	"slices"
	"strings"
)

// Value is text whose every byte knows where in the file it is written, if anywhere.
type Value struct {
	text    string
	origins []origin
}

// origin is an offset in the file, or one of the reasons to have none.
type origin int32

const (
	fromArgument origin = -1 - iota
	fromPlatform
	computed
)

// Unknown stands in a Value for text that only a build would tell, such as a
// command's output or a variable of the base image.
const Unknown = "\x00"

func unknown() Value { return unwritten(Unknown, computed) }

func unwritten(s string, why origin) Value { return Value{s, slices.Repeat([]origin{why}, len(s))} }

// Written returns data[start:end] as a Value, for editing any file with Apply.
func Written(data []byte, start, end int) Value {
	v := Value{string(data[start:end]), make([]origin, end-start)}
	for i := range v.origins {
		v.origins[i] = origin(start + i) //nolint:gosec // files are far below 2 GiB
	}
	return v
}

func join(values ...Value) Value {
	var b strings.Builder
	var origins []origin
	for _, v := range values {
		b.WriteString(v.text)
		origins = append(origins, v.origins...)
	}
	return Value{b.String(), origins}
}

func (v Value) String() string { return v.text }

// Len returns the number of bytes.
func (v Value) Len() int { return len(v.text) }

// Known reports whether v holds no Unknown.
func (v Value) Known() bool { return !strings.Contains(v.text, Unknown) }

// Slice returns the bytes from i up to j.
func (v Value) Slice(i, j int) Value { return Value{v.text[i:j], v.origins[i:j]} }

func (v Value) from(i int) Value { return v.Slice(i, v.Len()) }

// Cut is strings.Cut.
func (v Value) Cut(sep string) (before, after Value, found bool) {
	if i := strings.Index(v.text, sep); i >= 0 {
		return v.Slice(0, i), v.from(i + len(sep)), true
	}
	return v, Value{}, false
}

func (v Value) split(sep string) []Value {
	var parts []Value
	for more := true; more; {
		var part Value
		part, v, more = v.Cut(sep)
		parts = append(parts, part)
	}
	return parts
}

const blanks = " \t\v\f\r\n"

func (v Value) trimLeft(set string) Value {
	return v.from(v.Len() - len(strings.TrimLeft(v.text, set)))
}

func (v Value) trimRight(set string) Value { return v.Slice(0, len(strings.TrimRight(v.text, set))) }

// Span returns where v stands in the file, if it stands there in one piece.
func (v Value) Span() (start, end int, ok bool) {
	if pieces := v.pieces(); len(pieces) != 1 || v.origins[0] < 0 {
		return 0, 0, false
	}
	return int(v.origins[0]), int(v.origins[0]) + v.Len(), true
}

// Offset returns where the byte at i is written, or -1.
func (v Value) Offset(i int) int { return max(int(v.origins[i]), -1) }

// pieces cuts v wherever the next byte is written somewhere else.
func (v Value) pieces() []Value {
	var pieces []Value
	start := 0
	for i := 1; i <= v.Len(); i++ {
		if i == v.Len() || !follows(v.origins[i-1], v.origins[i]) {
			pieces, start = append(pieces, v.Slice(start, i)), i
		}
	}
	return pieces
}

func follows(a, b origin) bool { return a >= 0 && b == a+1 || a < 0 && b == a }

// derive returns s, which was computed from v, with the origins of the part that it has kept.
func (v Value) derive(s string) Value {
	if strings.HasSuffix(v.text, s) && !strings.HasPrefix(v.text, s) {
		return v.from(v.Len() - len(s))
	}
	if i := strings.Index(v.text, s); i >= 0 {
		return v.Slice(i, i+len(s))
	}
	head, tail := commonEnds(v.text, s)
	return join(v.Slice(0, head), unwritten(s[head:len(s)-tail], computed), v.from(v.Len()-tail))
}

// commonEnds returns how many bytes a and b share at the start, and then at the end.
func commonEnds(a, b string) (head, tail int) {
	most := min(len(a), len(b))
	for head < most && a[head] == b[head] {
		head++
	}
	for head+tail < most && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}
