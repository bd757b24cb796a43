package crash

import "strings"

const kindUndefined = "undefined-behavior"

// The kinds are those that UBSan itself gives with report_error_type=1.
var undefinedPhrases = []phrase{
	{"unsigned integer overflow", "unsigned-integer-overflow"}, {"signed integer overflow", "signed-integer-overflow"},
	{"negation of", "signed-integer-overflow"}, {"division of", "signed-integer-overflow"}, {"division by zero", "integer-divide-by-zero"},
	{"shift exponent", "invalid-shift-exponent"}, {"left shift of", "invalid-shift-base"},
	{"out of bounds for type", "out-of-bounds-index"}, {"insufficient space", "insufficient-object-size"},
	{"misaligned address", "misaligned-pointer-use"}, {"null pointer passed as", "invalid-null-argument"}, {"null pointer returned", "invalid-null-return"},
	{"applying zero offset", "nullptr-with-offset"}, {"applying non-zero offset", "nullptr-with-nonzero-offset"},
	{"overflowed to", "pointer-overflow"}, {"null pointer", "null-pointer-use"},
	{"outside the range of representable", "float-cast-overflow"}, {"valid value for type 'bool'", "invalid-bool-load"},
	{"valid value for type '_Bool'", "invalid-bool-load"}, {"not a valid value for type", "invalid-enum-load"},
	{"variable length array", "non-positive-vla-index"}, {"unreachable program point", "unreachable-call"},
	{"without returning a value", "missing-return"}, {"implicit conversion", "implicit-conversion"},
	{"incorrect function type", "function-type-mismatch"}, {"does not point to an object", "dynamic-type-mismatch"},
}

// undefinedReader keeps the place in UBSan's first line, which often is all there is.
type undefinedReader struct {
	*sanitizerReader
	place Frame
}

func beginUndefined(p *parser, line string) reader {
	before, words, found := strings.Cut(line, ": runtime error: ")
	place := parseFrame(lastWord(before))
	if !found || place.Line == 0 && place.Module == "" || strings.HasSuffix(place.File, ".go") {
		return nil
	}
	return undefinedReader{newSanitizerReader(p, Report{Tool: UBSan, Kind: kindOf(words, undefinedPhrases, kindUndefined), Message: message(words)}), place}
}

func (r undefinedReader) reports() []Report {
	if len(r.Stack) == 0 {
		r.Stack = []Frame{r.place}
	}
	switch {
	case strings.HasPrefix(r.Message, "store to"):
		r.Access = "write"
	case strings.HasPrefix(r.Message, "load of"):
		r.Access = "read"
	}
	return []Report{r.Report}
}
