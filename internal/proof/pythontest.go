package proof

import "strings"

// pythonTests reads pytest's verbose lines and summary, and unittest's verbose lines, which Django's runner prints too.
type pythonTests struct {
	// class and test have begun under unittest. A docstring or the test's own output can put its result on a later line.
	class, test string
}

func (p *pythonTests) read(line string, record recorder) {
	if strings.Contains(line, ".py") && readPytest(line, record) {
		return
	}
	if word, rest, _ := strings.Cut(line, " "); word == "FAIL:" || word == "ERROR:" {
		if class, test, ok := unittestName(rest); ok {
			record(class, test, Failed)
			p.test = ""
		}
		return
	}
	if class, test, ok := unittestName(line); ok {
		p.class, p.test = class, test
	}
	if at := strings.LastIndex(line, " ... "); at >= 0 {
		line = line[at+len(" ... "):]
	}
	if status := unittestStatus(line); p.test != "" && status != "" {
		record(p.class, p.test, status)
		p.test = ""
	}
}

func pytestStatus(word string) Status {
	switch word {
	case "PASSED":
		return Passed
	case "FAILED", "ERROR":
		return Failed
	case "SKIPPED", "XFAIL", "XPASS":
		return Skipped
	}
	return ""
}

func readPytest(line string, record recorder) bool {
	if strings.HasPrefix(line, "[gw") { // a parallel worker, and the progress
		line = strings.TrimPrefix(line[strings.Index(line, "]")+1:], " ")
		if strings.HasPrefix(line, "[") {
			_, line, _ = strings.Cut(line, "] ")
		}
	}
	first, rest, _ := strings.Cut(line, " ")
	var id string
	status := pytestStatus(first)
	if status != "" {
		id, _ = cutNodeID(strings.TrimSpace(rest), " - ")
	} else {
		for _, word := range []string{"PASSED", "FAILED", "ERROR", "SKIPPED", "XFAIL", "XPASS"} {
			if before, found := cutNodeID(line, " "+word); found && (status == "" || len(before) < len(id)) {
				id, status = before, pytestStatus(word)
			}
		}
	}
	id, _ = cutNodeID(id, " <- ") // where an inherited test is written
	file, test, _ := strings.Cut(id, "::")
	if status == "" || !strings.HasSuffix(file, ".py") || test == "" && first != "ERROR" {
		return false
	}
	record(file, test, status)
	return true
}

// cutNodeID returns what precedes separator, which may also occur among a test's parameters.
func cutNodeID(line, separator string) (string, bool) {
	id, _, found := strings.Cut(line, separator)
	if !strings.Contains(id, "[") {
		return id, found
	}
	if id, _, found = strings.Cut(line, "]"+separator); found {
		id += "]"
	}
	return id, found
}

// unittestName reads "test_a (module.Class)", to which Python 3.11 adds ".test_a".
func unittestName(line string) (class, test string, ok bool) {
	test, rest, _ := strings.Cut(line, " (")
	class, rest, ok = strings.Cut(rest, ")")
	ok = ok && test != "" && strings.Contains(class, ".") && !strings.ContainsAny(test+class, " :/") && (rest == "" || strings.HasPrefix(rest, " "))
	return strings.TrimSuffix(class, "."+test), test, ok && (strings.HasPrefix(test, "test") || strings.HasPrefix(test, "setUp") || strings.HasPrefix(class, "unittest."))
}

func unittestStatus(word string) Status {
	switch {
	case word == "ok":
		return Passed
	case word == "FAIL" || word == "ERROR" || word == "unexpected success":
		return Failed
	case word == "expected failure" || strings.HasPrefix(word, "skipped "):
		return Skipped
	}
	return ""
}
