package proof

import (
	"cmp"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// javaTests reads what Maven's Surefire prints. It names passing tests only in
// its plain format; otherwise their classes stand in for them.
type javaTests struct {
	class string
}

var surefireTotals = text.Pattern(`^Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+),.* Time elapsed: .*?(?:- in (.+))?$`)

func (j *javaTests) read(line string, record recorder) {
	for _, level := range []string{"[INFO] ", "[WARNING] ", "[ERROR] "} {
		line = strings.TrimPrefix(line, level)
	}
	name, outcome, timed := strings.Cut(line, " Time elapsed: ")
	switch {
	case strings.HasPrefix(line, "Running "):
		j.class = strings.TrimPrefix(line, "Running ")
	case line == "No tests to run.":
		record("surefire", "", Skipped)
	case strings.HasPrefix(line, "Tests run: "):
		j.readTotals(line, record)
	case j.class == "":
	case strings.Contains(line, "The forked VM terminated without"):
		record(j.class, restOfTests, Failed)
	case timed && strings.Contains(outcome, "<<<"):
		j.recordTest(name, Failed, record)
	case timed:
		j.recordTest(name, Passed, record)
	case strings.HasSuffix(line, " skipped") && strings.Contains(line, j.class):
		j.recordTest(strings.TrimSuffix(line, " skipped"), Skipped, record)
	}
}

func (j *javaTests) readTotals(line string, record recorder) {
	match := surefireTotals().FindStringSubmatch(line)
	if match == nil {
		return
	}
	j.class = cmp.Or(match[5], j.class)
	switch {
	case match[2] != "0" || match[3] != "0":
		record(j.class, "", Failed)
	case match[1] == match[4]:
		record(j.class, "", Skipped)
	default:
		record(j.class, "", Passed)
	}
}

// recordTest takes "method(Class)", "Class.method" or a display name.
func (j *javaTests) recordTest(name string, status Status, record recorder) {
	name = strings.TrimSpace(strings.TrimSuffix(name, " --"))
	record(j.class, strings.TrimPrefix(strings.TrimSuffix(name, "("+j.class+")"), j.class+"."), status)
}
