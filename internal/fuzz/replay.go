package fuzz

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Trial is a command that tries inputs in order, and ends at the first that is fatal.
type Trial struct {
	Command sandbox.Command
	// Begins and Passes recognise the lines that stand before an input and after one that ran to its end.
	Begins, Passes func(line string) bool
	// TimedOut is the exit status after a hang, if the command has one.
	TimedOut int
	// Debug runs the first input under a debugger.
	Debug []string
}

// Outcome is what one input did.
type Outcome struct {
	Output  []byte
	Reports []crash.Report
	// Fatal means that the input did not run to its end.
	Fatal bool
}

const maxOutputBytes = 256 << 10

// Numbered returns inputs as files whose names sort in the same order.
func Numbered(prefix string, inputs [][]byte) tree.Edits {
	files := tree.Edits{}
	for i, input := range inputs {
		files[fmt.Sprintf("%s%06d", prefix, i)] = tree.NewFile(tree.Regular, input)
	}
	return files
}

// PutInputs replaces the files in dir.
func PutInputs(box *sandbox.Sandbox, dir string, files tree.Edits) error {
	if err := Run(box, "clearing "+dir, sandbox.Command{Args: []string{"rm", "-rf", dir}}, io.Discard); err != nil {
		return err
	}
	return box.PutIn(dir, files)
}

// Replay tries inputs in one process, and returns the outcomes up to the first that is fatal.
func Replay(box *sandbox.Sandbox, engine Engine, symbols *Symbols, h Harness, inputs [][]byte) ([]Outcome, error) {
	trial, err := engine.Stage(box, h, inputs)
	if err != nil {
		return nil, err
	}
	// The harness has a time limit of its own. This one is for a process that no longer heeds it.
	stuck, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	watchdog := time.AfterFunc(6*HangLimit, giveUp)
	defer watchdog.Stop()
	tails, begun, passed := []*text.Tail{text.NewTail(maxOutputBytes)}, 0, 0
	output := text.EachLine(func(line string) {
		if begun < len(inputs) && trial.Begins(line) {
			if begun++; begun > 1 {
				tails = append(tails, text.NewTail(maxOutputBytes))
			}
			watchdog.Reset(6 * HangLimit)
		} else if trial.Passes(line) {
			passed++
		}
		_, _ = io.WriteString(tails[len(tails)-1], line)
	})
	trial.Command.Stdout, trial.Command.Kill = output, stuck.Done()
	status, err := box.Exec(trial.Command)
	if err != nil {
		return nil, err
	}
	_, _ = output.Write([]byte("\n"))
	outcomes := make([]Outcome, len(tails))
	var log crash.Log
	for i, tail := range tails {
		output, err := symbols.Name(box, tail.Bytes())
		if err != nil {
			return nil, err
		}
		log = crash.Parse(output)
		outcomes[i] = Outcome{Output: output, Reports: log.Reports}
	}
	last := &outcomes[len(outcomes)-1]
	if last.Fatal = status != 0 || passed < len(inputs); !last.Fatal {
		return outcomes, nil
	}
	if begun == 0 || log.MachineFault != "" && len(log.Reports) == 0 {
		return nil, CannotStart(last.Output)
	}
	last.explain(status, stuck.Err() != nil || trial.TimedOut != 0 && status == trial.TimedOut)
	return outcomes, nil
}

// explain makes sure that the last report of a fatal outcome says why it ended.
func (o *Outcome) explain(status int, hung bool) {
	if n := len(o.Reports); n == 0 || o.Reports[n-1].Tool == crash.UBSan && status != 1 {
		report := crash.Report{Kind: crash.KindExit, Message: fmt.Sprintf("the harness ended with status %d and no report", status), Stack: []crash.Frame{}}
		if status > 128 {
			report.Kind = crash.KindSignal
		}
		o.Reports = append(o.Reports, report)
	}
	if last := &o.Reports[len(o.Reports)-1]; hung {
		last.Kind, last.Message = crash.KindTimeout, "no end after "+HangLimit.String()
	}
}
