package crash

import (
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
)

// Class sorts crashes by what they can lead to.
type Class string

// The classes.
const (
	Corruption  Class = "memory-corruption"
	Stop        Class = "crash"
	Race        Class = "race"
	Undefined   Class = "undefined-behavior"
	Timeout     Class = "timeout"
	OutOfMemory Class = "out-of-memory"
	Leak        Class = "leak"
)

// The causes that several kinds share. Any other kind is a cause of its own.
const (
	causeBounds    = "out-of-bounds"
	causeLifetime  = "lifetime"
	causeNull      = "null"
	causeUninit    = "uninitialized"
	causeDivision  = "division"
	causeAbort     = "abort"
	causeShift     = "shift"
	causeMemoryUse = "memory-use"
	causeLeak      = "leak"
	causeHang      = "hang"
)

var causes = func() map[string]string {
	byKind := map[string]string{}
	for cause, kinds := range map[string]string{
		causeBounds: `SEGV BUS unknown-crash wild-addr container-overflow intra-object-overflow use-after-poison negative-size-param checkptr
			out-of-bounds-index insufficient-object-size pointer-overflow index-out-of-range slice-bounds-out-of-range index-out-of-bounds slice-out-of-range`,
		causeLifetime:  "heap-use-after-free stack-use-after-return stack-use-after-scope double-free bad-free alloc-dealloc-mismatch new-delete-type-mismatch",
		causeNull:      "null-pointer-use invalid-null-argument nullptr-with-nonzero-offset nil-dereference nil-map-write",
		causeUninit:    "use-of-uninitialized-value",
		causeDivision:  "FPE integer-divide-by-zero divide-by-zero",
		causeAbort:     "ABRT ILL TRAP assertion-failed " + KindSignal + " " + KindPanic + " " + KindExit,
		causeShift:     "invalid-shift-base invalid-shift-exponent",
		causeMemoryUse: "allocation-size-too-big calloc-overflow makeslice-out-of-range capacity-overflow " + KindOutOfMemory,
		causeLeak:      KindLeak,
		causeHang:      "deadlock " + KindTimeout,
	} {
		for kind := range strings.FieldsSeq(kinds) {
			byKind[kind] = cause
		}
	}
	return byKind
}()

func causeOf(r Report) string {
	switch cause := causes[r.Kind]; {
	case r.nearNull:
		return causeNull
	case cause != "":
		return cause
	case containsAny(r.Kind, "buffer-overflow", "buffer-underflow", "-param-overlap"):
		return causeBounds
	}
	return r.Kind
}

// IsFatal reports whether the program ends at the crash. UBSan goes on, and a leak shows at the end.
func (c Crash) IsFatal() bool { return c.Class != Undefined && c.Class != Leak }

func (c *Crash) rate() {
	rate := func(class Class, severity finding.Severity, reason string) {
		c.Class, c.Severity, c.Reason = class, severity, reason
	}
	checked := c.Tool == Go && c.Kind != "SEGV" && c.Kind != "checkptr" || c.Tool == Rust
	switch {
	case c.Cause == causeHang:
		rate(Timeout, finding.Low, "an input keeps the program busy or blocked, which can deny service")
	case c.Kind == KindOutOfMemory || c.Cause == causeMemoryUse && !checked:
		rate(OutOfMemory, finding.Low, "an input makes the program ask for too much memory, which can deny service")
	case c.Cause == causeLeak:
		rate(Leak, finding.Low, "memory is lost with each such input, which matters in a program that runs for long")
	case c.Kind == KindRace || c.Tool == TSan && c.Cause == c.Kind:
		rate(Race, finding.Medium, "threads share data without order, which can corrupt it")
	case c.Kind == KindTestFailure:
		rate(Stop, finding.Low, "a check in the harness does not hold; the result is wrong, but nothing crashed")
	case c.Tool == UBSan && c.Cause != causeBounds && !c.nearNull:
		rate(Undefined, finding.Low, "the behaviour is undefined, though no memory was misused on this input")
	case checked:
		rate(Stop, finding.Medium, "an input stops the program, which can deny service; memory stays intact")
	case c.Cause == causeLifetime:
		rate(Corruption, finding.High, "memory is used or freed when it is not the program's to use, which can corrupt the heap")
	case c.Cause == causeBounds && c.Access == "read":
		rate(Corruption, finding.Medium, "it reads outside an object, which can disclose memory or stop the program")
	case c.Cause == causeBounds:
		rate(Corruption, finding.High, "it can write outside an object, which corrupts memory")
	case c.Cause == causeUninit:
		rate(Corruption, finding.Medium, "it uses memory that was never set, which can disclose old data")
	default:
		rate(Stop, finding.Medium, "an input stops the program, which can deny service; no corruption was seen")
	}
	if c.Fault == HarnessFault {
		c.Severity, c.Reason = finding.Low, "the fault is in the harness, not in the code that it tests"
	}
}
