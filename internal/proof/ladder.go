package proof

import (
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/run"
)

// Ladder builds a proof step by step, and keeps each step's log.
type Ladder struct {
	Proof  Proof
	Record *run.Dir
	// LogDir is relative to the record.
	LogDir string
	Emit   run.Emit
}

// Judgement is what caulk makes of a step that it checks itself. The step passes unless there are objections.
type Judgement struct {
	Objections []string
	Detail     string
	// Input is the file of the input that beat the change.
	Input string
	// Undecided means that the check could show nothing, for the reason in Detail.
	Undecided bool
}

// Objectf returns a judgement with one objection.
func Objectf(format string, args ...any) Judgement {
	return Judgement{Objections: []string{fmt.Sprintf(format, args...)}}
}

// SuiteDir keeps a project's directories apart from the names of logs.
func SuiteDir(dir string) string {
	if dir == "" || dir == "." {
		return "."
	}
	return path.Join("in", dir)
}

// DigestOf names a diff.
func DigestOf(diff []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(diff)) }

// Climb runs a check as the next step, unless an earlier one has failed.
func (l *Ladder) Climb(step Step, check func(log io.Writer) (Judgement, error)) error {
	if l.Proof.Verdict == Refuted {
		l.Proof.Add(NotReached(step.Name, step.Dir, step.Command))
		return nil
	}
	step.Log = path.Join(l.LogDir, SuiteDir(step.Dir), step.Name+".log")
	log, err := l.Record.CreateLog(step.Log)
	if err != nil {
		return err
	}
	defer log.Close()
	began, end := time.Now(), l.Emit.Begin(step.Title())
	j, err := check(log)
	if err != nil {
		return err
	}
	step.Status, step.Detail, step.Input, step.Duration = Passed, j.Detail, j.Input, time.Since(began).Milliseconds()
	if len(j.Objections) > 0 {
		step.Status, step.Detail = Failed, strings.Join(j.Objections[:min(len(j.Objections), 10)], "\n")
	} else if j.Undecided {
		step.Status = Skipped
	}
	fmt.Fprintln(log, strings.TrimSpace(strings.Join(append(j.Objections, j.Detail), "\n")))
	end(string(step.Status), step.Headline())
	l.Proof.Add(step)
	return nil
}

// PassOver adds a suite's checks as not reached, and reports true, if an earlier step has failed.
func (l *Ladder) PassOver(suite Suite) bool {
	if l.Proof.Verdict != Refuted {
		return false
	}
	for _, check := range suite.Checks {
		l.Proof.Add(suite.step(check))
	}
	return true
}

// TwiceIfFlaky runs a suite on changed code, and once more, in a fresh sandbox, if only single tests failed.
func TwiceIfFlaky(emit run.Emit, logDir string, after func(logDir string) ([]Step, error)) ([]Step, error) {
	steps, err := after(logDir)
	broken, flaky := mayBeFlaky(steps)
	if err != nil || !flaky {
		return steps, err
	}
	emit.Notef("running the tests once more, in case they are flaky")
	steps, err = after(path.Join(logDir, "again"))
	noteFlaky(steps, broken)
	return steps, err
}

// Compare runs a suite on the code as it was and as it is changed, each in a sandbox that fresh gives, and adds the steps.
func (l *Ladder) Compare(suite Suite, fresh func(isChanged bool, logDir string, work func(Runner) error) error) error {
	if l.PassOver(suite) {
		return nil
	}
	logDir := path.Join(l.LogDir, "tests", SuiteDir(suite.Dir))
	var before Outcomes
	if err := fresh(false, path.Join(logDir, "before"), func(runner Runner) (err error) {
		runner.Emit = l.Emit
		before, err = runner.Before(suite)
		return err
	}); err != nil {
		return err
	}
	steps, err := TwiceIfFlaky(l.Emit, logDir, func(logDir string) (steps []Step, err error) {
		err = fresh(true, logDir, func(runner Runner) (err error) {
			runner.Emit = l.Emit
			steps, err = runner.After(suite, before)
			return err
		})
		return steps, err
	})
	l.Proof.Add(steps...)
	return err
}

// NoTests adds the step of a project that has none.
func (l *Ladder) NoTests() {
	if !l.PassOver(Suite{Checks: []Check{{Name: Test}}}) {
		l.Proof.Add(Step{Name: Test, Status: Passed, Tests: &TestReport{None: true}, Detail: "the project has no tests that caulk knows of; name them with `test` in caulk.yaml"})
	}
}
