// Command bench measures caulk against its peers in the same run, and prints
// the ratios. docs/speed.md gives the method.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox/guest"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

type bench struct {
	caulk, advisories, repository string
	scratch                       string
	once                          bool
	fleetSize, inARow, logLines   int
	levels                        string
	homes                         int
	projects                      []string
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == wire.GuestCommand {
		os.Exit(guest.Main())
	}
	if len(os.Args) > 2 && os.Args[1] == peakCommand {
		os.Exit(printPeak(os.Args[2:]))
	}
	var b bench
	flag.StringVar(&b.caulk, "caulk", "bin/caulk", "the binary to measure")
	flag.StringVar(&b.advisories, "advisories", "", "a folder with <Ecosystem>/all.zip: Go, and for image and remedies also Debian, npm and Maven")
	flag.StringVar(&b.repository, "repository", "examples/greeter", "a vulnerable Go module to scan and fix")
	flag.Func("project", "also compare fixes on the npm project in this directory, which needs a lockfile and tests (repeatable)", func(dir string) error {
		b.projects = append(b.projects, dir)
		return nil
	})
	flag.BoolVar(&b.once, "once", false, "take one sample of each measure of images, to see that it runs")
	flag.IntVar(&b.fleetSize, "fleet", 500, "the repositories and images of the smaller fleet; the larger has ten times as many")
	flag.IntVar(&b.logLines, "lines", 10_000_000, "the lines of the larger log; the smaller has a tenth")
	flag.IntVar(&b.inARow, "sandboxes", 200, "how many are started in a row, for leaks")
	flag.StringVar(&b.levels, "levels", "container,gvisor,microvm", "the levels at which leaks are looked for")
	only := flag.String("only", "scan,image,fix,sandbox,machines,downloads,fuzz,triage,declarations,fleet,dashboard,logs,anomalies,leaks,remedies", "the benchmarks to run")
	flag.Parse()
	if err := b.run(strings.Split(*only, ",")); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(names []string) (err error) {
	for _, path := range []*string{&b.caulk, &b.advisories, &b.repository} {
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	if b.scratch, err = os.MkdirTemp("", "caulk-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.RemoveAll(b.scratch)) }()
	if err := os.Chmod(b.scratch, 0o755); err != nil {
		return err
	}
	printHeader()
	for _, name := range names {
		benchmark := map[string]func() error{
			"scan": b.scan, "image": b.image, "sandbox": b.sandbox, "fix": b.fix, "remedies": b.remedies, "triage": b.triage, "fuzz": b.fuzz, "fleet": b.fleet,
			"machines": b.machines, "downloads": b.downloads, "leaks": b.leaks, "declarations": b.declarations, "dashboard": b.dashboard, "logs": b.logIndex, "anomalies": b.anomalies,
		}[name]
		if benchmark == nil {
			return fmt.Errorf("there is no benchmark %q", name)
		}
		// One that fails does not cost the rest of the table.
		if failure := benchmark(); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
	}
	return err
}

// freshHome has no cached layer, and no index of advisories.
func (b *bench) freshHome() []string {
	b.homes++
	return []string{"CAULK_HOME=" + filepath.Join(b.scratch, fmt.Sprint("home-", b.homes))}
}

type sample struct {
	elapsed, processor time.Duration
	peakKiB            int64
	stdout             []byte
}

// execute takes exit status 1 as success if findings may remain.
func execute(dir string, env []string, findings bool, args ...string) (sample, error) {
	cmd := exec.Command(args[0], args[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), env...), &stdout, &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil && (!findings || cmd.ProcessState.ExitCode() != 1) {
		return sample{}, fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	s := sample{elapsed: time.Since(began), processor: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), stdout: stdout.Bytes()}
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		s.peakKiB = usage.Maxrss
	}
	return s, nil
}

// race runs the contenders in turn, so that drift hits all alike, and returns
// each one's median sample. The first warmUps rounds do not count.
func race(warmUps, rounds int, contenders ...func() (sample, error)) ([]sample, error) {
	samples := make([][]sample, len(contenders))
	for round := range warmUps + rounds {
		for i, contender := range contenders {
			s, err := contender()
			if err != nil {
				return nil, err
			}
			if round >= warmUps {
				samples[i] = append(samples[i], s)
			}
		}
	}
	medians := make([]sample, len(contenders))
	for i, all := range samples {
		slices.SortFunc(all, func(a, b sample) int { return int(a.elapsed - b.elapsed) })
		medians[i] = all[len(all)/2]
	}
	return medians, nil
}
