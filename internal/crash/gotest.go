package crash

import "strings"

// goTestReader reads a fuzz test that failed by its own check. With -v its
// messages come before the verdict, and otherwise after it.
type goTestReader struct {
	Report
	failed, ended bool
}

func beginGoTest(_ *parser, line string) reader {
	rest, failed := after(line, "--- FAIL: Fuzz")
	if running, found := after(line, "=== RUN   Fuzz"); found {
		rest = running
	} else if !failed {
		return nil
	}
	name, _, _ := strings.Cut(firstWord(rest), "/")
	return &goTestReader{Report: Report{Tool: Go, Kind: KindTestFailure, Stack: []Frame{{Function: "Fuzz" + name}}}, failed: failed}
}

// read keeps the last message, as those before it may be mere logging.
func (r *goTestReader) read(line string) bool {
	site := &r.Stack[0]
	verdict, isVerdict := after(line, "--- FAIL: ")
	isOwn := isVerdict && (firstWord(verdict) == site.Function || strings.HasPrefix(verdict, site.Function+"/"))
	if r.ended = r.ended || strings.HasSuffix(line, "FAIL") || isVerdict && !isOwn; r.ended {
		return false
	}
	file, rest, found := strings.Cut(line, ".go:")
	number, words, _ := strings.Cut(rest, ":")
	_, n := splitPlace(":" + number)
	switch {
	case containsAny(line, "panic: ", "race detected during"): // these have reports of their own
		r.failed, r.ended = false, true
		return false
	case isOwn:
		r.failed = true
	case strings.Contains(line, "fuzzing process hung or terminated"):
		r.Kind, r.Message = KindExit, message(from(line, "fuzzing process"))
	case found && n > 0 && lastWord(file) != "testing":
		r.Message, site.File, site.Line = message(words), lastWord(file)+".go", n
	default:
		return strings.Contains(line, "=== RUN   "+site.Function+"/")
	}
	return true
}

func (r *goTestReader) reports() []Report {
	if !r.failed {
		return nil
	}
	return []Report{r.Report}
}
