package crash

import (
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

var rustPhrases = []phrase{
	{"index out of bounds", "index-out-of-bounds"}, {"out of range for slice", "slice-out-of-range"}, {"slice index starts at", "slice-out-of-range"},
	{"is out of bounds of", "slice-out-of-range"}, {"not a char boundary", "not-a-char-boundary"},
	{"with overflow", "arithmetic-overflow"}, {"divide by zero", "divide-by-zero"}, {"divisor of zero", "divide-by-zero"},
	{"::unwrap()` on", "unwrap-failed"}, {"assertion", "assertion-failed"}, {"unreachable code", "unreachable"},
	{"has overflowed its stack", KindStackOverflow}, {"memory allocation of", KindOutOfMemory},
	{"capacity overflow", "capacity-overflow"}, {"already borrowed", "borrow-failed"}, {"already mutably borrowed", "borrow-failed"},
}

type rustReader struct {
	parser *parser
	Report
	place Frame
	// awaited is the number of the backtrace's next frame; -1 before it begins.
	awaited int
	// abort is libFuzzer's report of the abort that follows a panic.
	abort *sanitizerReader
}

func beginRust(p *parser, line string) reader {
	r := &rustReader{parser: p, Report: Report{Tool: Rust}, awaited: -1}
	if strings.HasSuffix(line, " has overflowed its stack") && strings.Contains(line, "thread '") {
		r.Message = "a thread has overflowed its stack"
		return r
	}
	if words, found := after(line, "memory allocation of "); found && strings.HasSuffix(words, " bytes failed") {
		r.Message = message("memory allocation of " + words)
		return r
	}
	rest, found := after(line, " panicked at ")
	if !found || !strings.Contains(line, "thread '") {
		return nil
	}
	if i := strings.LastIndex(rest, "', "); strings.HasPrefix(rest, "'") && i > 0 { // before Rust 1.73
		r.Message, rest = message(rest[1:i]), rest[i+len("', "):]
	}
	r.place.File, r.place.Line = splitPlace(strings.Clone(strings.TrimSuffix(rest, ":")))
	r.place.File = strings.TrimPrefix(r.place.File, "./")
	return r
}

func (r *rustReader) read(line string) bool {
	switch {
	case r.abort != nil:
		return r.abort.read(line)
	case strings.Contains(line, "ERROR: libFuzzer: deadly signal"), strings.Contains(line, "Sanitizer: ABRT"):
		r.abort = newSanitizerReader(r.parser, Report{})
	case strings.HasSuffix(line, "stack backtrace:"):
		r.awaited = 0
	case r.Message == "" && r.awaited < 0:
		r.Message = message(leadingTime().ReplaceAllString(line, ""))
	default:
		return r.awaited >= 0 && r.readBacktrace(line)
	}
	return true
}

var leadingTime = text.Pattern(`^.{0,80}?\d\d:\d\d:\d\d[\d.,:+Z]*\]? `)

func (r *rustReader) readBacktrace(line string) bool {
	if name, found := after(line, " "+strconv.Itoa(r.awaited)+": "); found {
		if _, symbol, isFull := strings.Cut(name, " - "); isFull {
			name = symbol
		}
		r.awaited++
		push(&r.Stack, Frame{Function: rustFunction(strings.Clone(strings.TrimSpace(name)))})
		return true
	}
	place, found := after(line, "  at ")
	if last := len(r.Stack) - 1; found && last >= 0 && r.Stack[last].File == "" {
		r.Stack[last].File, r.Stack[last].Line = splitPlace(strings.Clone(strings.TrimPrefix(place, "./")))
	}
	return found
}

func (r *rustReader) reports() []Report {
	if r.abort != nil && len(r.Stack) == 0 && len(r.abort.Stack) > 0 && r.abort.Stack[0].Function != "" {
		r.Stack = r.abort.Stack
	}
	if len(r.Stack) == 0 {
		r.Stack = []Frame{r.place}
	}
	r.Kind = kindOf(r.Message, rustPhrases, KindPanic)
	return []Report{r.Report}
}

const rustHashLength = len("::h0123456789abcdef")

func hasRustHash(name string) bool {
	return len(name) > rustHashLength && strings.HasPrefix(name[len(name)-rustHashLength:], "::h") &&
		strings.Trim(name[len(name)-rustHashLength+len("::h"):], "0123456789abcdef") == ""
}

var (
	rustEscapes = strings.NewReplacer("_$LT$", "<", "_$u7b$", "{", "$LT$", "<", "$GT$", ">", "$u20$", " ", "$RF$", "&", "$BP$", "*", "$C$", ",",
		"$LP$", "(", "$RP$", ")", "$u7b$", "{", "$u7d$", "}", "$u5b$", "[", "$u5d$", "]", "$u3b$", ";", "..", "::")
	rustNoise = text.Pattern(`\[[0-9a-f]{8,16}\]|::\{\{closure\}\}|::\{closure#\d+\}|::<.*>$`)
)

// rustFunction gives the same name under both of Rust's manglings and all of its printers.
func rustFunction(name string) string {
	if name, _, _ = strings.Cut(name, " (.llvm."); hasRustHash(name) {
		name = name[:len(name)-rustHashLength]
	}
	name = rustNoise().ReplaceAllString(rustEscapes.Replace(name), "")
	if self, method, found := strings.Cut(name, ">::"); found && strings.HasPrefix(self, "<") && !strings.ContainsAny(self[1:], "< ") {
		return self[1:] + "::" + method
	}
	return name
}
