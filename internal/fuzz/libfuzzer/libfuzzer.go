// Package libfuzzer runs harnesses that are linked with libFuzzer, whatever their language.
package libfuzzer

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	// Driver stands between libFuzzer and a program that reads a file.
	Driver   = fuzz.ToolsDir + "/driver"
	artifact = "/tmp/caulk/artifact"
	// crashStatus tells a sanitizer's exit from that of a program that merely rejects its input.
	crashStatus     = 86
	manyDeaths      = 5
	replayMemoryMiB = 2560
)

// Engine is libFuzzer.
type Engine struct{}

// Entry is the input itself.
func (Engine) Entry(_ fuzz.Harness, input []byte) []byte { return input }

// Input is the entry itself.
func (Engine) Input(_ fuzz.Harness, entry []byte) []byte { return entry }

// CutShort is never so: any bytes are an input.
func (Engine) CutShort([]byte) bool { return false }

// Parts is the input itself.
func (Engine) Parts(_ fuzz.Harness, input []byte) ([][]byte, func([][]byte) []byte) {
	return [][]byte{input}, func(parts [][]byte) []byte { return parts[0] }
}

// Env returns the harness's variables, with the sanitizers' options after the
// target's own, so that those cannot hide a report. UBSan goes on after one:
// ASan then names a bad access better than it does.
func Env(h fuzz.Harness, more string) []string {
	env := slices.Concat([]string{"LLVM_PROFILE_FILE=/dev/null"}, h.Env, []string{"RUST_BACKTRACE=0"})
	common := "log_path=stderr:color=never:abort_on_error=0:symbolize=0:" + more
	if h.IgnoreLeaks {
		common += ":detect_leaks=0"
	}
	if h.Line != "" {
		common += fmt.Sprintf(":exitcode=%d:handle_abort=1:handle_sigill=1:detect_leaks=0", crashStatus)
	}
	for name, options := range map[string]string{
		"ASAN_OPTIONS": "halt_on_error=1:detect_odr_violation=0", "MSAN_OPTIONS": "", "TSAN_OPTIONS": "halt_on_error=1",
		"UBSAN_OPTIONS": "report_error_type=1:print_stacktrace=1",
	} {
		own := ""
		for _, entry := range h.Env {
			if value, found := strings.CutPrefix(entry, name+"="); found {
				own = value
			}
		}
		env = append(env, name+"="+own+":"+common+":"+options)
	}
	return env
}

// Fuzz starts the fuzzer again after each crash that ends it.
func (Engine) Fuzz(s *fuzz.Session) error {
	for s.Left() > 100*time.Millisecond {
		var executions int64
		output, err := s.Exec(command(s), func(line string) {
			if total, coverage, found := readStatus(line, s.Harness.Line != ""); found {
				s.Progress(max(total-executions, 0), coverage)
				executions = max(total, executions)
			}
		})
		if err != nil {
			return err
		}
		if output == nil && s.Left() < time.Second {
			return nil
		} else if output == nil { // the guard ends a process that has leaked much
			continue
		}
		input, err := takeArtifact(s.Box)
		switch {
		case sandbox.IsFailure(err) && executions > 0 && !bytes.Contains(output, []byte("no interesting inputs")): // it died without a word, or found a leak as it ended
			s.History.Leaks, err = s.History.Leaks+1, nil
		case sandbox.IsFailure(err):
			err = fuzz.CannotStart(output)
		case err == nil:
			err = s.Died(input, output)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func command(s *fuzz.Session) sandbox.Command {
	h, history := s.Harness, s.History
	args := append([]string{h.Program}, h.Options...)
	args = append(args, "-exact_artifact_path="+artifact, "-timeout=2", "-report_slow_units=1000", "-close_fd_mask=3", "-print_funcs=0", "-print_final_stats=1",
		"-reload=0", fmt.Sprint("-rss_limit_mb=", min(s.MemoryBytes>>21, replayMemoryMiB)),
		fmt.Sprint("-max_total_time=", max(int(s.Left().Seconds()-0.5), 1))) // it ends in the second after that
	// A fuzzer that keeps dying never gets round to long inputs.
	if history.Least > 0 || history.Deaths > manyDeaths && rand.IntN(2) == 0 { //nolint:gosec // only for variety
		args = append(args, "-len_control=0")
	}
	// Leaks end the process, so once one is known they are looked for only now and then.
	if h.IgnoreLeaks = h.IgnoreLeaks || history.Leaks > 2*(history.Sessions+1); h.IgnoreLeaks {
		args = append(args, "-detect_leaks=0")
	}
	// A small quarantine is enough for one input, and spares each new process the faults of filling a large one.
	env := append(Env(h, "quarantine_size_mb=16"), "CAULK_FINDS="+fuzz.FindsDir, fmt.Sprint("CAULK_LEAST=", history.Least))
	if !history.Unguarded {
		env = append(env, "CAULK_GUARD=1")
	}
	if history.Deaths > 0 {
		env = append(env, "CAULK_THOROUGH=1")
	}
	if history.Hurried() {
		env = append(env, "CAULK_HURRIED=1")
	}
	if h.Line != "" {
		args[0], env = Driver, append(env, "CAULK_LINE="+h.Line)
		args = append(args, "-timeout=60", "-len_control=0") // the driver has its own time limit, and few executions
	}
	return sandbox.Command{Args: append(args, fuzz.CorpusDir), Dir: h.Dir, Env: env}
}

var statusLine = text.Pattern(`^(?:#|stat::number_of_executed_units: )(\d+)(?:\s+\w+\s+(?:cov: (\d+) )?ft: (\d+))?`)

// readStatus takes features for coverage where the fuzzer sees the program's counters only as such.
func readStatus(line string, byFeatures bool) (executions int64, coverage int, found bool) {
	match := statusLine().FindStringSubmatch(line)
	if match == nil {
		return 0, 0, false
	}
	executions, _ = strconv.ParseInt(match[1], 10, 64)
	if coverage, _ = strconv.Atoi(match[2]); byFeatures {
		coverage, _ = strconv.Atoi(match[3])
	}
	return executions, coverage, true
}

// takeArtifact also removes the input from the corpus, where it would end every start.
func takeArtifact(box *sandbox.Sandbox) ([]byte, error) {
	var input bytes.Buffer
	err := fuzz.Run(box, "reading the input", sandbox.Command{Args: []string{"head", "-c", strconv.Itoa(fuzz.MaxInputBytes), artifact}, Stdout: &input}, io.Discard)
	if err != nil {
		return nil, err
	}
	remove := sandbox.Command{Args: []string{"rm", "-f", artifact, fuzz.CorpusDir + "/" + fuzz.EntryName(input.Bytes())}}
	return input.Bytes(), fuzz.Run(box, "removing the input", remove, io.Discard)
}
