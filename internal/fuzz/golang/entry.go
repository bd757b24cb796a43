package golang

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/fuzz"
)

// header opens an entry of a corpus. One value follows on each line.
const header = "go test fuzz v1\n"

// splitEntry returns an entry's strings and byte slices, and a way to put others in their place.
func splitEntry(entry []byte) ([][]byte, func([][]byte) []byte) {
	lines := strings.Split(string(entry), "\n")
	var parts [][]byte
	var places []int
	for i, line := range lines {
		kind, rest, _ := strings.Cut(line, "(")
		if value, err := strconv.Unquote(strings.TrimSuffix(rest, ")")); err == nil && (kind == "[]byte" || kind == "string") {
			parts, places, lines[i] = append(parts, []byte(value)), append(places, i), kind
		}
	}
	return parts, func(parts [][]byte) []byte {
		joined := slices.Clone(lines)
		for i, at := range places {
			joined[at] = fmt.Sprintf("%s(%q)", lines[at], parts[i])
		}
		return []byte(strings.Join(joined, "\n"))
	}
}

// Entry implements fuzz.Engine.
func (Language) Entry(h fuzz.Harness, input []byte) []byte {
	if h.Raw {
		return fmt.Appendf(nil, header+"[]byte(%q)\n", input)
	}
	return input
}

// Input implements fuzz.Engine.
func (Language) Input(h fuzz.Harness, entry []byte) []byte {
	if parts, _ := splitEntry(entry); h.Raw && len(parts) == 1 {
		return parts[0]
	}
	return entry
}

// CutShort implements fuzz.Engine. `go test` tries no entry at all while one is malformed.
func (Language) CutShort(entry []byte) bool {
	entry = bytes.TrimSpace(entry)
	last, err := parser.ParseExpr(string(entry[bytes.LastIndexByte(entry, '\n')+1:]))
	_, isValue := last.(*ast.CallExpr)
	return err != nil || !isValue
}

// Parts implements fuzz.Engine.
func (Language) Parts(h fuzz.Harness, input []byte) ([][]byte, func([][]byte) []byte) {
	if h.Raw {
		return [][]byte{input}, func(parts [][]byte) []byte { return parts[0] }
	}
	return splitEntry(input)
}

// sameStrings allows for numbers that the guard and the fuzzer write differently.
func sameStrings(a, b []byte) bool {
	ofA, _ := splitEntry(a)
	ofB, _ := splitEntry(b)
	return slices.EqualFunc(ofA, ofB, bytes.Equal)
}

// shapeOf lists the types of an entry's values.
func shapeOf(entry []byte) (shape string) {
	for line := range strings.Lines(strings.TrimPrefix(string(entry), header)) {
		kind, _, _ := strings.Cut(line, "(")
		shape += "." + strings.Replace(kind, "[]byte", "bytes", 1)
	}
	return shape
}
