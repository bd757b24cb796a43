package crash

import (
	"cmp"
	"strconv"
	"strings"
)

var sanitizerPhrases = []phrase{
	{"attempting double-free", "double-free"}, {"attempting free on address", "bad-free"},
	{"attempting to call malloc_usable_size", "bad-malloc_usable_size"},
	{"requested allocation size", "allocation-size-too-big"}, {"calloc parameters overflow", "calloc-overflow"},
	{"out of memory", KindOutOfMemory}, {"rss limit", KindOutOfMemory}, {"detected memory leaks", KindLeak},
	{"data race", KindRace}, {"thread leak", "thread-leak"}, {"unlock of an unlocked", "bad-unlock"}, {"destroy of a locked", "bad-mutex-destroy"},
	{"deadly signal", KindSignal}, {"fuzz target exited", KindExit}, {"overwrites its const input", "overwrites-const-input"},
}

// isMachineFault recognises a sanitizer that cannot start, or cannot inspect the process.
func isMachineFault(line string) bool {
	if strings.Contains(line, "Sanitizer") {
		return !strings.Contains(line, "WARNING: AddressSanitizer failed to allocate") && containsAny(line, "CHECK failed", "unexpected memory mapping", "can not mmap", "has encountered a fatal error",
			"Sanitizer failed to allocate", "Sanitizer: failed to allocate", "failed to intercept", "unsupported VMA range",
			"memory layout is incompatible", "failed to mmap", "failed to reserve", "unable to mmap")
	}
	return strings.Contains(line, "==") && containsAny(line, "Shadow memory range interleaves", "ReserveShadowMemoryRange failed",
		"ASan runtime does not come first", "incompatible ASan runtimes") || strings.Contains(line, "error while loading shared libraries: lib")
}

// sanitizerReader reads the format that LLVM's and GCC's runtimes share.
type sanitizerReader struct {
	parser *parser
	Report
	// into takes the next frames; nil for a stack that tells nothing.
	into      *[]Frame
	lastFrame int
	ended     bool
	// direct and indirect are a leak report's parts.
	direct, indirect []*Report
}

func newSanitizerReader(p *parser, report Report) *sanitizerReader {
	r := &sanitizerReader{parser: p, Report: report, lastFrame: -1}
	r.into = &r.Stack
	return r
}

// toolAfter splits "MARK Tool: words".
func toolAfter(line, mark string) (tool, words string, found bool) {
	i := strings.LastIndex(line, mark)
	if i < 0 {
		return "", "", false
	}
	tool, words, found = strings.Cut(line[i+len(mark):], ": ")
	return strings.Clone(tool), words, found && (tool == LibFuzzer || strings.HasSuffix(tool, "Sanitizer") && !strings.Contains(tool, " "))
}

func beginSanitizer(p *parser, line string) reader {
	tool, words, found := toolAfter(line, "ERROR: ")
	if !found {
		tool, words, found = toolAfter(line, "WARNING: ")
		found = found && (tool == TSan || strings.HasPrefix(words, "use-of-"))
	}
	if !found {
		return beginAtSummary(p, line)
	}
	r := newSanitizerReader(p, Report{Tool: tool, Kind: kindOf(words, sanitizerPhrases, message(strings.TrimSuffix(firstWord(words), ":")))})
	r.Message = message(cmp.Or(p.lastWords, withoutAddresses(words)))
	if address, found := after(words, "on unknown address "); found && r.Kind == "SEGV" {
		const firstPages = 1 << 16
		value, err := strconv.ParseUint(firstWord(address), 0, 64)
		r.nearNull = err == nil && value < firstPages
	}
	// An interceptor has a large frame, and the function that reports a plain access next to none.
	r.intercepted = numberAfter(words, " bp ")-numberAfter(words, " sp ") > 0x100 && strings.Contains(words, " at pc ") ||
		containsAny(r.Kind, "-free", "-param", "alloc", KindOutOfMemory) && r.Kind != "heap-use-after-free"
	return r
}

// beginAtSummary rescues a report whose beginning is lost.
func beginAtSummary(p *parser, line string) reader {
	tool, words, found := toolAfter(line, "SUMMARY: ")
	if !found || !strings.Contains(words, " in ") || strings.Contains(words, "leaked in") {
		return nil
	}
	r := newSanitizerReader(p, Report{Tool: tool, Kind: kindOf(words, sanitizerPhrases, message(firstWord(words)))})
	r.readSummary(words)
	return r
}

func withoutAddresses(words string) string {
	for _, mark := range []string{" on address", " on unknown address", " on 0x", " (pid=", " (pc "} {
		words, _, _ = strings.Cut(words, mark)
	}
	return words
}

func numberAfter(line, mark string) int64 {
	rest, _ := after(line, mark)
	n, _ := strconv.ParseInt(strings.TrimRight(firstWord(rest), ":),"), 0, 64)
	return n
}

func (r *sanitizerReader) read(line string) bool {
	if r.ended {
		return false
	}
	if number, rest, isFrame := cutFrameNumber(line); isFrame {
		if number <= r.lastFrame { // a stack under a heading that is not known here
			r.into = nil
		}
		if r.lastFrame = number; r.into != nil {
			if f := parseFrame(rest); !r.parser.cut || f.Line > 0 || f.Module != "" {
				push(r.into, f)
			}
		}
		return true
	}
	if _, words, found := toolAfter(line, "SUMMARY: "); found {
		r.readSummary(words)
		return true
	}
	if into, isHeading := r.heading(line); isHeading {
		r.into, r.lastFrame = into, -1
		return true
	}
	return r.readDetail(line)
}

func (r *sanitizerReader) heading(line string) (*[]Frame, bool) {
	if !strings.HasSuffix(line, ":") && !containsAny(line, "Uninitialized value was ", " in frame") {
		return nil, false
	}
	switch {
	case strings.Contains(line, "irect leak of "):
		return r.beginLeak(line), true
	case containsAny(line, "freed by thread", "created by a heap deallocation"):
		return &r.Freed, true
	case containsAny(line, "allocated by ", "Uninitialized value was created", "is located in stack of"):
		return &r.Allocated, true
	case strings.Contains(line, "Previous ") && strings.Contains(line, " of size "):
		return &r.Previous, true
	case containsAny(line, " created by ", "was stored to memory"):
		return nil, true
	}
	return nil, false
}

func (r *sanitizerReader) beginLeak(line string) *[]Frame {
	words, _ := after(line, "irect leak of ")
	leak := &Report{Tool: LSan, Kind: KindLeak, intercepted: true, Message: message(strings.TrimSuffix(words, " allocated from:") + " are never freed")}
	if strings.Contains(line, "Direct leak of ") {
		r.direct = append(r.direct, leak)
	} else {
		r.indirect = append(r.indirect, leak)
	}
	return &leak.Stack
}

func (r *sanitizerReader) readDetail(line string) bool {
	switch {
	case r.Access == "" && containsAny(line, "READ of size ", "ead of size ", "caused by a READ"):
		r.Access, r.Size = "read", int(numberAfter(line, "of size "))
	case r.Access == "" && containsAny(line, "WRITE of size ", "rite of size ", "caused by a WRITE"):
		r.Access, r.Size = "write", int(numberAfter(line, "of size "))
	case strings.Contains(line, " is located "):
		place, _ := after(line, " is located ")
		for _, mark := range []string{" [0x", " defined in "} {
			place, _, _ = strings.Cut(place, mark)
		}
		r.Object = message(place)
	case strings.Contains(line, "<== Memory access"):
		if name, found := after(line, ") '"); found {
			name, _, _ = strings.Cut(name, "'")
			r.Object = message("beside the stack variable '" + name + "'")
		}
	default:
		return false
	}
	return true
}

// readSummary takes "KIND PLACE in FUNCTION", which stands in for a stack that is missing.
func (r *sanitizerReader) readSummary(words string) {
	r.ended = true
	if kind := firstWord(words); r.Tool == UBSan && kind != kindUndefined && kind != "" && !r.parser.cut {
		r.Kind = message(kind)
	}
	if i := strings.Index(words, " in "); i > 0 && r.Kind != KindLeak && (len(r.Stack) == 0 || r.Stack[0].Name() == "" && len(r.Stack) == 1) {
		r.Stack = []Frame{parseFrame(words[i+len(" in "):] + " " + lastWord(words[:i]))}
	}
}

func (r *sanitizerReader) reports() []Report {
	leaks := r.direct
	if len(leaks) == 0 {
		leaks = r.indirect
	}
	if len(leaks) == 0 {
		return []Report{r.Report}
	}
	reports := make([]Report, len(leaks))
	for i, leak := range leaks {
		reports[i] = *leak
	}
	return reports
}
