package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	fuzzTime   = 30 * time.Second
	fuzzRounds = 3
)

// bareFuzzer builds ./fuzzer with caulk's flags, and runs it for $1 seconds on $2 cores.
type bareFuzzer struct {
	name, dir, build, run string
	// count finds the executions of each process.
	count *regexp.Regexp
}

func (b *bench) fuzz() error {
	for _, bare := range []bareFuzzer{{
		"libFuzzer", "c", "clang -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined,fuzzer fuzz.c -o fuzzer",
		`for job in $(seq $2); do ./fuzzer -max_len=64 -len_control=0 -max_total_time=$(($1 - 1)) -print_final_stats=1 2>&1 | grep executed_units & done; wait`,
		regexp.MustCompile(`executed_units: (\d+)`),
	}, {
		"Go's fuzzer", "go", "go test -c -fuzz=. -o fuzzer",
		`./fuzzer -test.run=None -test.fuzz=. -test.fuzzcachedir=$(mktemp -d -p .) -test.fuzztime=$1s -test.parallel=$2 2>&1 | grep execs: | tail -n 1`,
		regexp.MustCompile(`execs: (\d+)`),
	}} {
		dir := filepath.Join(b.scratch, bare.dir)
		if err := os.CopyFS(dir, os.DirFS(filepath.Join("bench/testdata", bare.dir))); err != nil {
			return err
		}
		if _, err := execute(dir, nil, false, "sh", "-c", bare.build); err != nil {
			return err
		}
		medians, err := race(0, fuzzRounds,
			func() (sample, error) { return b.hunt(dir) },
			func() (sample, error) {
				return bare.fuzz(dir, b.huntEnv(), b.caulk, "sandbox", "run", "--isolation", "gvisor", "--")
			},
			func() (sample, error) { return bare.fuzz(dir, nil) })
		if err != nil {
			return err
		}
		printRates(fmt.Sprintf("executions a second, against bare %s under gVisor", bare.name), medians[0], medians[1], atLeast(0.9))
		printRates("the same, against it with no sandbox", medians[0], medians[2], goal{})
	}
	return nil
}

func (b *bench) huntEnv() []string {
	return []string{"CAULK_HOME=" + filepath.Join(b.scratch, "hunting")}
}

// perMillion is a sample of the time that a million executions took.
func perMillion(elapsed time.Duration, executions int64) (sample, error) {
	if executions == 0 {
		return sample{}, fmt.Errorf("no executions in %s", elapsed)
	}
	return sample{elapsed: time.Duration(float64(elapsed) / float64(executions) * 1e6)}, nil
}

func printRates(measure string, ours, peer sample, g goal) {
	rate := func(s sample) string { return text.Amount(int64(1e6 / s.elapsed.Seconds())) }
	printRatio(measure, rate(ours), rate(peer), float64(peer.elapsed)/float64(ours.elapsed), g)
}

// hunt counts the whole of the step "fuzz": every sandbox's start, and the copying of the corpus.
func (b *bench) hunt(dir string) (sample, error) {
	corpus, err := os.MkdirTemp(b.scratch, "corpus-")
	if err != nil {
		return sample{}, err
	}
	s, err := execute(dir, b.huntEnv(), false, b.caulk, "hunt", "--time", fuzzTime.String(), "--corpus", corpus, "--format", "json")
	var result report.Hunt
	if err == nil {
		err = json.Unmarshal(s.stdout, &result)
	}
	if err != nil {
		return s, err
	}
	record, err := run.Open(result.Run)
	if err != nil {
		return s, err
	}
	for _, event := range record.Events() {
		if event.Kind == run.Ended && event.Step == "fuzz" {
			s.elapsed = time.Duration(event.Duration) * time.Millisecond
		}
	}
	executions, _ := result.Totals()
	return perMillion(s.elapsed, executions)
}

// fuzz counts only the fuzzer's own time, not the start of its sandbox.
func (f bareFuzzer) fuzz(dir string, env []string, within ...string) (sample, error) {
	s, err := execute(dir, env, false, append(within, "sh", "-c", f.run, "sh", fmt.Sprint(fuzzTime.Seconds()), strconv.Itoa(runtime.GOMAXPROCS(0)))...)
	if err != nil {
		return s, err
	}
	var executions int64
	for _, match := range f.count.FindAllSubmatch(s.stdout, -1) {
		n, _ := strconv.ParseInt(string(match[1]), 10, 64)
		executions += n
	}
	return perMillion(fuzzTime, executions)
}
