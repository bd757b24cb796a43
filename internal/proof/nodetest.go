package proof

import (
	"strconv"
	"strings"
)

// nodeTests reads TAP, and what node --test, Jest, Vitest, Mocha and AVA print by default.
// Jest and Vitest name every file, but single tests only if they were slow or ran alone, so there a file is a test.
type nodeTests struct {
	// inFile means that the marked lines to come belong to a file that is counted already.
	inFile bool
	// redFile is the file that the failures to come belong to. Each counts, or one that was red before would hide the others.
	redFile string
	// inSummary means that the lines to come repeat failures.
	inSummary bool
	// inDiagnosis means that the lines to come are TAP's YAML.
	inDiagnosis bool
	isTAP       bool
}

func (n *nodeTests) read(line string, record recorder) {
	trimmed := strings.TrimSpace(line)
	mark, rest, _ := strings.Cut(trimmed, " ")
	indented := strings.HasPrefix(line, "  ")
	switch {
	case strings.HasPrefix(line, "> ") || strings.HasPrefix(line, "$ "): // a package manager starts the next script
		*n = nodeTests{}
	case strings.HasPrefix(trimmed, "TAP version ") || mark == "#" || strings.HasPrefix(trimmed, "1.."):
		n.isTAP, n.inDiagnosis = true, false
	case n.isTAP && indented && (trimmed == "---" || trimmed == "..."):
		n.inDiagnosis = trimmed == "---"
	case n.inDiagnosis:
	case (n.isTAP || !indented) && n.readTAP(trimmed, record) || n.readFile(line, mark, rest, record):
	case n.redFile != "" && strings.HasPrefix(line, "  ● ") && rest != "Console":
		record("", n.redFile+" > "+rest, Failed)
	case trimmed == "✖ failing tests:" || indented && isNumber(mark) && (rest == "failing" || strings.HasPrefix(rest, "passing (")) || trimmed == "─":
		n.inSummary = true
	case n.inFile || n.inSummary:
	default:
		// Build tools tick their steps too, but neither indent them nor time them this way.
		if name := withoutDuration(rest); indented || name != rest {
			if status := statusOfMark(mark, rest); status != "" && name != "" {
				record("", withoutLabel(name), status)
			}
		}
	}
}

func (n *nodeTests) readTAP(line string, record recorder) bool {
	status := Passed
	if rest, failed := strings.CutPrefix(line, "not "); failed {
		line, status = rest, Failed
	}
	rest, isResult := strings.CutPrefix(line, "ok ")
	number, name, _ := strings.Cut(rest, " ")
	if !isResult || !isNumber(number) {
		return false
	}
	name, directive, _ := strings.Cut(" "+name, " # ")
	if word := strings.ToUpper(directive); strings.HasPrefix(word, "SKIP") || strings.HasPrefix(word, "TODO") {
		status = Skipped
	}
	if name = strings.TrimPrefix(strings.TrimSpace(name), "- "); name == "" {
		name = number
	}
	record("", name, status)
	return true
}

// readFile takes Jest's "PASS a.test.js (5 s)" and Vitest's "✓ a.test.js (3 tests | 1 failed) 4ms".
func (n *nodeTests) readFile(line, mark, rest string, record recorder) bool {
	name, detail, _ := strings.Cut(strings.TrimSpace(rest), " (")
	count, _, _ := strings.Cut(detail, " test")
	status := map[string]Status{"✓": Passed, "❯": Failed, "↓": Skipped}[mark]
	if status == "" || !isNumber(count) || strings.HasPrefix(line, "  ") {
		name, _, _ = strings.Cut(strings.TrimSuffix(name, " ]"), " [ ")
		if status = map[string]Status{"PASS": Passed, "FAIL": Failed}[mark]; status == "" {
			return false
		}
		if file, _, isTest := strings.Cut(name, " > "); isTest && isScript(file) { // Vitest names a failed test in full
			record("", name, status)
			return true
		}
		if !isScript(name) {
			return false
		}
	}
	if mark == "❯" && somePassed(detail) { // those that failed are named one by one
		status = Passed
	}
	if n.inFile, n.redFile = true, ""; mark == "FAIL" {
		n.redFile = strings.TrimSpace(name)
	}
	record("", strings.TrimSpace(name), status)
	return true
}

// somePassed reads "12 tests | 2 failed | 1 skipped)".
func somePassed(counts string) bool {
	counts, _, _ = strings.Cut(counts, ")")
	left := 0
	for i, part := range strings.Split(counts, " | ") {
		number, _, _ := strings.Cut(part, " ")
		if n, _ := strconv.Atoi(number); i == 0 {
			left = n
		} else {
			left -= n
		}
	}
	return left > 0 && strings.Contains(counts, " failed")
}

func isScript(name string) bool {
	name = strings.TrimSuffix(name, "x")
	return strings.Contains(name, ".") && (strings.HasSuffix(name, "js") || strings.HasSuffix(name, "ts"))
}

func statusOfMark(mark, rest string) Status {
	number, numbered := strings.CutSuffix(mark, ")")
	switch {
	case mark == "﹣" || strings.Contains(rest, " # SKIP") || strings.Contains(rest, " # TODO") || mark == "-" && strings.HasPrefix(rest, "[skip]"):
		return Skipped
	case mark == "✔" || mark == "✓":
		return Passed
	case mark == "✖" || mark == "✘" || numbered && isNumber(number):
		return Failed
	}
	return ""
}

// withoutDuration drops a closing "(12ms)" or "(1.2s)", and Node's note after it.
func withoutDuration(name string) string {
	timed, _, _ := strings.Cut(name, ") # ")
	at := strings.LastIndex(timed, " (")
	if at < 0 {
		return name
	}
	amount := strings.TrimSuffix(timed[at+2:], ")")
	if unit := strings.TrimLeft(amount, "0123456789. "); unit != amount && (unit == "ms" || unit == "s") {
		return timed[:at]
	}
	return name
}

// withoutLabel drops what AVA puts around a name.
func withoutLabel(name string) string {
	name = strings.TrimSuffix(strings.TrimSuffix(name, " Error thrown in test"), " Rejected promise returned by test")
	return strings.TrimPrefix(strings.TrimPrefix(name, "[fail]: "), "[skip] ")
}

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }
