package golang

import (
	"bytes"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/modfile"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	coverSuffix = ".cover"
	// The guard's limits for an input. A replay has the last word, with fuzz.HangLimit.
	patientLimit = "2s"
	hurriedLimit = "200ms"
	// takeScript prints the input that the fuzzer died of, and exits with hungStatus if the guard ended it.
	takeScript = `cat "$0"/* && rm -r "$0" || exit 1; ! rm "$1" 2>/dev/null || exit 3`
	hungStatus = 3
)

var (
	executionsLine = text.Pattern(`^fuzz: elapsed: \w+, execs: (\d+)`)
	coverageLine   = text.Pattern(`DEBUG .*(?:total|coverage) bits: (\d+)`)
)

func testdataOf(h fuzz.Harness) string { return path.Join(h.Dir, "testdata/fuzz", h.Entry) }

// Fuzz starts the fuzzer again after a failure that no guard can get past, such as a stack overflow.
func (l Language) Fuzz(s *fuzz.Session) error {
	h := s.Harness
	for s.Left() > 100*time.Millisecond {
		hurried, limit, executions := s.History.Hurried(), patientLimit, int64(0)
		if hurried {
			limit = hurriedLimit
		}
		output, err := s.Exec(sandbox.Command{
			Args: []string{h.Program, "-test.run=^$", "-test.fuzz=^" + h.Entry + "$", "-test.fuzzcachedir=" + fuzz.CorpusDir, "-test.parallel=1",
				"-test.fuzztime=" + s.Left().String(), "-test.fuzzminimizetime=200x", "-test.paniconexit0"},
			// Each input starts a goroutine, and with a second thread to wake that is a system call.
			Dir: h.Dir, Env: slices.Concat([]string{"GOMAXPROCS=1"}, h.Env, []string{"GODEBUG=fuzzdebug=1", "CAULK_FINDS=" + fuzz.FindsDir, "CAULK_HANG=" + limit}),
		}, func(line string) {
			if match := executionsLine().FindStringSubmatch(line); match != nil {
				total, _ := strconv.ParseInt(match[1], 10, 64)
				s.Progress(total-executions, 0)
				executions = total
			} else if match := coverageLine().FindStringSubmatch(line); match != nil {
				bits, _ := strconv.Atoi(match[1])
				s.Progress(0, bits)
			}
		})
		if err != nil || output == nil && executions > 0 || s.Left() == 0 && output == nil {
			return err
		}
		var entry bytes.Buffer
		status, err := s.Box.Exec(sandbox.Command{Args: []string{"sh", "-c", takeScript, testdataOf(h), fuzz.FindsDir + ".hung"}, Stdout: &entry, Stderr: io.Discard})
		switch {
		case err != nil:
			return err
		case output == nil:
			return sandbox.Failure{What: "starting the fuzzer", Output: "the harness skips itself, or never calls f.Fuzz"}
		case status == 1 && executions > 0: // the end of the time can race with a worker
			continue
		case status == 1:
			return fuzz.CannotStart(output)
		case status != hungStatus:
			err = s.Died(entry.Bytes(), output)
		case !hurried:
			s.History.Hangs++
			s.Found(fuzz.Find{Entry: entry.Bytes(), Sign: crash.KindTimeout, Output: output})
		}
		if err == nil && !bytes.Contains(output, []byte("now fuzzing with")) {
			err = dropFromCorpus(s, entry.Bytes())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func dropFromCorpus(s *fuzz.Session, fatal []byte) error {
	dir := fuzz.CorpusDir + "/" + s.Harness.Entry
	corpus, err := s.Box.CollectFrom(dir, tree.Tree{})
	if err != nil {
		return err
	}
	remove := []string{"rm", "-f"}
	for _, name := range corpus.Paths() {
		if entry, err := corpus.Read(name, fuzz.MaxInputBytes); err == nil && sameStrings(entry, fatal) {
			remove = append(remove, path.Join(dir, name))
		}
	}
	return fuzz.Run(s.Box, "removing the input", sandbox.Command{Args: remove}, io.Discard)
}

// Stage puts the inputs where `go test` looks for them. The guard then only watches the time.
func (l Language) Stage(box *sandbox.Sandbox, h fuzz.Harness, inputs [][]byte) (fuzz.Trial, error) {
	entries := make([][]byte, len(inputs))
	for i, input := range inputs {
		entries[i] = l.Entry(h, input)
	}
	run := "-test.run=^" + h.Entry + "$/^caulk-"
	mark := regexp.MustCompile(`(=== RUN|--- PASS:|--- SKIP:) +` + regexp.QuoteMeta(h.Entry) + `/caulk-\d+(\s|$)`)
	marks := func(line string, begins bool) bool {
		match := mark.FindStringSubmatch(line)
		return match != nil && (match[1] == "=== RUN") == begins
	}
	return fuzz.Trial{
		Command: sandbox.Command{
			Args: []string{h.Program, run, "-test.v", "-test.failfast", "-test.paniconexit0"}, Dir: h.Dir,
			Env: append(slices.Clip(h.Env), "CAULK_HANG="+fuzz.HangLimit.String()),
		},
		Begins: func(line string) bool { return marks(line, true) },
		Passes: func(line string) bool { return marks(line, false) },
		Debug:  []string{h.Program, run},
	}, fuzz.PutInputs(box, testdataOf(h), fuzz.Numbered("caulk-", entries))
}

var coveredBlock = text.Pattern(`^(.+):(\d+)\.\d+,(\d+)\.(\d+) [1-9]\d* (\d)`)

// Measure implements fuzz.Engine.
func (l Language) Measure(box *sandbox.Sandbox, t fuzz.Target, h fuzz.Harness, inputs [][]byte) (fuzz.Reach, error) {
	trial, err := l.Stage(box, h, inputs)
	if err != nil {
		return nil, err
	}
	module := moduleOf(t, path.Dir(h.Source))
	prefix := modfile.ModulePath([]byte(t.Text(path.Join(module, "go.mod")))) + "/"
	reach := fuzz.Reach{}
	trial.Command.Args = []string{"sh", "-ec", `"$0" "$1" -test.coverprofile=/tmp/profile >&2; cat /tmp/profile`, h.Program + coverSuffix, trial.Debug[1]}
	trial.Command.Stdout = text.EachLine(func(line string) {
		match := coveredBlock().FindStringSubmatch(line)
		if match == nil {
			return
		}
		name := path.Join(module, strings.TrimPrefix(match[1], prefix))
		if t.Files.File(name) == nil {
			return
		}
		first, _ := strconv.Atoi(match[2])
		last, _ := strconv.Atoi(match[3])
		lines := reach.File(name).Lines
		if match[5] == "0" {
			lines = reach[name].Missed
		}
		for line := first; line <= min(last, first+10_000); line++ {
			lines[line] = true
		}
	})
	err = fuzz.Run(box, "measuring coverage", trial.Command, io.Discard)
	for name, file := range reach {
		for i, line := range strings.Split(t.Text(name), "\n") {
			if strings.HasPrefix(line, "func ") {
				file.Functions[i+1] = true
			}
		}
	}
	return reach, err
}
