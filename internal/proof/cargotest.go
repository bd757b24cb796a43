package proof

import (
	"path"
	"strings"
)

// restOfTests stands for those that never ran, since their program died.
const restOfTests = "(the rest, after a crash)"

// cargoTests reads the output of `cargo test`.
type cargoTests struct {
	// target is the test program that is running.
	target string
}

func (c *cargoTests) read(line string, record recorder) {
	fields := strings.Fields(line)
	switch {
	case len(fields) < 2:
	case fields[0] == "Doc-tests":
		c.target = fields[1] + ":doc"
	case fields[0] == "Running" && strings.Contains(line, "/deps/"):
		// The program's name ends in a hash, which changes with the dependencies.
		c.target, _, _ = strings.Cut(path.Base(fields[len(fields)-1]), "-")
		if len(fields) > 2 {
			c.target += ":" + fields[len(fields)-2]
		}
	case line == "running 0 tests" && c.target != "":
		record(c.target, "", Skipped)
	case strings.HasPrefix(line, "error: test failed") && c.target != "":
		record(c.target, "", Failed)
	case strings.Contains(line, "process didn't exit successfully") && strings.Contains(line, "/deps/") && strings.Contains(line, "(signal: "):
		record(c.target, restOfTests, Failed)
	case fields[0] == "test":
		name, outcome, _ := strings.Cut(strings.TrimPrefix(line, "test "), " ... ")
		outcome, _, _ = strings.Cut(outcome, ",")
		if status := map[string]Status{"ok": Passed, "FAILED": Failed, "ignored": Skipped}[outcome]; status != "" {
			record(c.target, name, status)
		}
	}
}
