package crash

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
)

// Code tells a target's own frames from others. The zero value guesses.
type Code struct {
	// Root is where the source was when it was built. Files below it are named relative to it.
	Root string
	// Harnesses are the files that hold nothing but harness.
	Harnesses []string
}

// Crash is a report that has been traced to a function and a cause.
type Crash struct {
	Report
	// Function, File and Line are the first frame in the target's own code.
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	// Cause is the same for kinds that one mistake can show as.
	Cause string `json:"cause"`
	// Variant tells bugs apart where the function does not: it is the caller of
	// an allocator or panic helper, or a message's fixed words.
	Variant string `json:"variant,omitempty"`
	Class   Class  `json:"class"`
	// Fault is "target" or "harness".
	Fault    string           `json:"fault"`
	Severity finding.Severity `json:"severity"`
	Reason   string           `json:"severity_reason"`
	// Path is the stack's frames in the target's own code, without the harness.
	Path []Frame `json:"own_frames"`
	// Rival is the function on the other side of a race.
	Rival *Frame `json:"rival,omitempty"`
}

// Whose fault a crash is.
const (
	TargetFault  = "target"
	HarnessFault = "harness"
)

// ID is the same for a function and a cause in every run.
func (c Crash) ID() string {
	sum := sha256.Sum256([]byte(c.identity()))
	return hex.EncodeToString(sum[:4])
}

// Title says what happens and where.
func (c Crash) Title() string {
	switch {
	case c.Function != "":
		return c.Kind + " in " + ShortName(c.Function)
	case c.File != "":
		return c.Kind + " in " + c.File
	}
	return c.Kind
}

// Site is the frame that the crash is blamed on.
func (c Crash) Site() Frame { return Frame{Function: c.Function, File: c.File, Line: c.Line} }

// ShortName drops the import path of a Go function.
func ShortName(function string) string { return function[strings.LastIndexByte(function, '/')+1:] }

// BareName is a function's name as its definition spells it.
func BareName(function string) string {
	function = Stable(function)
	return function[strings.LastIndexAny(function, ".:")+1:]
}

// JudgeAll judges a log's reports. Where UBSan warned of the very access that
// then ended the program, only the fatal report is kept.
func (code Code) JudgeAll(reports []Report) []Crash {
	var crashes []Crash
	for _, report := range reports {
		c := code.Judge(report)
		for last := len(crashes) - 1; last >= 0 && c.Tool != UBSan && crashes[last].foretells(c); last-- {
			crashes = crashes[:last]
		}
		crashes = append(crashes, c)
	}
	return crashes
}

func (c Crash) foretells(next Crash) bool {
	return c.Tool == UBSan && (Same(c, next) || c.Line > 0 && c.Line == next.Line && path.Base(c.File) == path.Base(next.File))
}

// Judge traces a report to its function and cause, and rates it.
func (code Code) Judge(report Report) Crash {
	c := Crash{Report: report, Cause: causeOf(report), Fault: TargetFault}
	frames := code.blamed(report.Stack, report)
	var site Frame
	if len(frames) > 0 {
		site = frames[0]
	}
	if report.Kind == KindStackOverflow {
		site = recurring(frames, site)
	}
	if rivals := code.blamed(report.Previous, report); len(rivals) > 0 && report.Kind == KindRace {
		if c.Rival = &rivals[0]; c.Rival.Name() < site.Name() { // either side may come first
			site, *c.Rival = *c.Rival, site
		}
	}
	c.Function, c.File, c.Line = site.Name(), site.File, site.Line
	c.Path = slices.DeleteFunc(append([]Frame{}, frames...), code.isHarness)
	freed := code.blamed(report.Freed, report)
	if report.Kind != KindTestFailure && code.isHarness(site) || len(freed) > 0 && code.isHarness(freed[0]) && c.Kind == "heap-use-after-free" {
		c.Fault = HarnessFault
	}
	c.Variant = c.variant(site)
	c.rate()
	for _, stack := range []*[]Frame{&c.Stack, &c.Allocated, &c.Freed, &c.Previous} {
		*stack = code.shown(*stack)
	}
	return c
}

// blamed returns the frames of a stack that can be at fault, innermost first.
func (code Code) blamed(stack []Frame, report Report) []Frame {
	if len(stack) > 1 && !slices.ContainsFunc(stack, func(f Frame) bool { return f.Function != "" && !isRuntime(f) }) && stack[0].Function == "" {
		return unnamed(stack, report)
	}
	var own, others []Frame
	for _, f := range stack {
		inRoot := code.Root != "" && strings.HasPrefix(path.Clean(f.File), code.Root+"/") && !strings.HasSuffix(f.File, GoGuardFile)
		switch {
		case !inRoot && isRuntime(f), f.Function == "" && f.File == "" && len(stack) > 1:
		case isDependency(f) || !inRoot && code.Root != "" && (path.IsAbs(f.File) || f.File == "" && len(stack) > 1):
			others = append(others, f)
		default:
			own = append(own, code.relative(f))
		}
		if isEntry(f) && strings.HasPrefix(f.Function, "LLVMFuzzer") {
			break
		}
	}
	// A harness that calls a dependency directly is testing that dependency.
	if len(own) == 0 || len(others) > 0 && code.isHarness(own[0]) && others[0].Function != "main" {
		return append(others, own...)
	}
	return own
}

// unnamed picks from a stack that has no symbols.
func unnamed(stack []Frame, report Report) []Frame {
	skipped := 0
	if report.intercepted && !isRuntime(stack[0]) {
		skipped = 1
	}
	if report.Tool == LibFuzzer { // its handler lies above the signal's frame in the C library
		skipped = max(slices.IndexFunc(stack, isRuntime), 0)
	}
	return slices.DeleteFunc(slices.Clone(stack[skipped:]), isRuntime)
}

func (code Code) relative(f Frame) Frame {
	if code.Root == "" || f.File == "" {
		return f
	}
	if inside, found := strings.CutPrefix(path.Clean(f.File), code.Root+"/"); found {
		f.File = inside
	}
	return f
}

// shown drops the frames below the harness, which are the fuzzer's.
func (code Code) shown(stack []Frame) []Frame {
	frames := make([]Frame, 0, len(stack))
	for _, f := range stack {
		if frames = append(frames, code.relative(f)); isEntry(f) || f.Function == "main" || f.Function == "fuzzer::Fuzzer::ExecuteCallback" {
			break
		}
	}
	return frames
}

func (code Code) isHarness(f Frame) bool {
	return isEntry(f) || slices.Contains(code.Harnesses, f.File) || strings.Contains(f.File, "fuzz_targets/")
}

// recurring names a runaway recursion by the same one of its functions, wherever the stack ran out.
func recurring(frames []Frame, otherwise Frame) Frame {
	const often = 4
	seen := map[string]int{}
	for _, f := range frames {
		seen[f.Name()]++
	}
	cycle := slices.DeleteFunc(slices.Clone(frames), func(f Frame) bool { return seen[f.Name()] < often })
	if len(cycle) == 0 {
		return otherwise
	}
	return slices.MinFunc(cycle, func(a, b Frame) int { return strings.Compare(a.Name(), b.Name()) })
}

var (
	allocatorName = text.Pattern(`(?i)(malloc|calloc|realloc|zalloc|strn?dup|memdup)\d*$`)
	abortName     = text.Pattern(`(?i)(^|[._:])x?(die|fatal|fatalf|fatal_error|panicf?|must|assertf?|assert_fail(ed)?|abort)$`)
	fixedWords    = text.Pattern(`^[\pL _.:-]*`)
)

func (c Crash) variant(site Frame) string {
	if c.Kind == KindTestFailure || site.Function == "" && c.Tool == Rust {
		words, _, _ := strings.Cut(fixedWords().FindString(c.Message), ":")
		return strings.TrimSpace(words)
	}
	helper := map[string]*regexp.Regexp{causeLeak: allocatorName(), causeMemoryUse: allocatorName(), causeAbort: abortName()}[c.Cause]
	if helper == nil || !helper.MatchString(site.Function) {
		return ""
	}
	if i := slices.IndexFunc(c.Path, func(f Frame) bool { return !helper.MatchString(f.Function) }); i >= 0 {
		return c.Path[i].Name()
	}
	return ""
}
