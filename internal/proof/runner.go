package proof

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// Outcome is what one check did, before anybody judges it.
type Outcome struct {
	Ran      bool          `json:"ran"`
	Status   int           `json:"status"`
	Limit    sandbox.Limit `json:"limit,omitempty"`
	Log      string        `json:"log,omitempty"`
	Duration int64         `json:"duration_ms"`
	// Excerpt is the start of the output, or says which limit ended the check.
	Excerpt string  `json:"excerpt,omitempty"`
	Tests   Results `json:"tests,omitempty"`
	// CutShort and Unbuilt are the packages whose tests died midway, or did not compile.
	CutShort []string `json:"cut_short,omitempty"`
	Unbuilt  []string `json:"unbuilt,omitempty"`
}

func (o Outcome) ok() bool { return o.Ran && o.Status == 0 && o.Limit == "" }

// Outcomes holds a suite's outcomes by the name of the check.
type Outcomes map[string]Outcome

// Runner runs one suite in one fresh sandbox.
type Runner struct {
	Sandbox *sandbox.Sandbox
	// Online is the environment that lets install and setup use the network.
	Online []string
	// NetworkFailure says whether a registry has broken down. It may be nil.
	NetworkFailure func() error
	Record         *run.Dir
	// LogDir is relative to the record.
	LogDir string
	Emit   run.Emit
}

// Before runs a suite on the unchanged code.
func (r Runner) Before(suite Suite) (Outcomes, error) {
	outcomes := Outcomes{}
	for _, check := range suite.Checks {
		end := r.Emit.Begin(suite.step(check).Title() + ", before the change")
		outcome, err := r.run(suite, check)
		if err != nil {
			return nil, err
		}
		outcomes[check.Name] = outcome
		end(describeBefore(check.Name, outcome))
		if outcome.Limit != "" || check.isPreparation() && !outcome.ok() {
			break
		}
	}
	return outcomes, nil
}

// After runs a suite on the changed code, as far as that can show anything.
func (r Runner) After(suite Suite, before Outcomes) ([]Step, error) {
	var steps []Step
	stopped := false
	for _, check := range suite.Checks {
		if stopped {
			steps = append(steps, suite.step(check))
			continue
		}
		end := r.Emit.Begin(suite.step(check).Title())
		var after Outcome
		if canShowAnything(check.Name, before[check.Name]) {
			var err error
			if after, err = r.run(suite, check); err != nil {
				return nil, err
			}
		}
		step := judge(check.Name, before[check.Name], after)
		step.Dir, step.Tool, step.Command = suite.Dir, suite.Tool, check.String()
		end(string(step.Status), step.Headline())
		steps = append(steps, step)
		stopped = step.Status == Failed || after.Limit != "" || check.isPreparation() && !after.ok()
	}
	return steps, nil
}

func (c Check) isPreparation() bool { return c.isOnline() || c.Name == Services }

func (r Runner) run(suite Suite, check Check) (Outcome, error) {
	outcome := Outcome{Ran: true, Log: path.Join(r.LogDir, check.Name+".log")}
	if !check.isOnline() && suite.NeedsNetwork() {
		r.Sandbox.Disconnect()
	}
	began := time.Now()
	var err error
	if check.Name == Services {
		err = r.startServices(suite, check, &outcome)
	} else {
		err = r.runCommands(suite, check, &outcome)
	}
	if err == nil && check.Name == Install && outcome.Status != 0 && r.NetworkFailure != nil {
		if failure := r.NetworkFailure(); failure != nil {
			return outcome, fmt.Errorf("installing could not download: %w; check the network and the tool's registry", failure)
		}
	}
	outcome.Duration = time.Since(began).Milliseconds()
	if limit, reached := errors.AsType[sandbox.LimitError](err); reached {
		outcome.Limit, outcome.Excerpt, err = limit.Limit, limit.Error(), nil
	}
	return outcome, err
}

func (r Runner) runCommands(suite Suite, check Check, outcome *Outcome) error {
	log, err := r.Record.CreateLog(outcome.Log)
	if err != nil {
		return err
	}
	defer log.Close()
	env := suite.Env
	if check.isOnline() {
		env = slices.Concat(r.Online, env)
	}
	outcome.Tests = Results{}
	for _, command := range check.Commands {
		fmt.Fprintf(log, "$ %s\n", command.Line)
		var excerpt text.Excerpt
		output := &testReader{results: outcome.Tests, plain: io.MultiWriter(log, &excerpt)}
		status, err := r.Sandbox.Exec(shellCommand(command.Line, command.Dir, env, output))
		output.flush()
		outcome.CutShort, outcome.Unbuilt = append(outcome.CutShort, output.cutShort...), append(outcome.Unbuilt, output.unbuilt...)
		if err != nil {
			return err
		}
		if status != 0 && outcome.Status == 0 {
			outcome.Status, outcome.Excerpt = status, excerpt.String()
			if check.Name != Test { // a red test must not hide the commands after it
				break
			}
		} else if status != 0 {
			outcome.Excerpt += "\n" + excerpt.String()
		}
		if check.Name == Test && len(check.Commands) > 1 {
			outcome.Tests.recordCommand(command.Line, status)
		}
	}
	return nil
}

func shellCommand(line, dir string, env []string, output io.Writer) sandbox.Command {
	return sandbox.Command{Args: sandbox.Shell(line), Dir: dir, Env: env, Stdout: output}
}
