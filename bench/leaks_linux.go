package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

// holdings are what a leak would add to.
type holdings struct{ processes, mounts, files, descriptors, goroutines int }

func holdingsOf(dir string) (h holdings) {
	time.Sleep(time.Second) // for goroutines that have been told to end
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	descriptors, _ := os.ReadDir("/proc/self/fd")
	groups, _ := filepath.Glob("/sys/fs/cgroup/*/*/*/caulk-*")
	more, _ := filepath.Glob("/sys/fs/cgroup/caulk-*")
	h = holdings{len(driver.Descendants(os.Getpid())), bytes.Count(mounts, []byte("\n")), len(groups) + len(more), len(descriptors), runtime.NumGoroutine()}
	_ = filepath.WalkDir(dir, func(string, fs.DirEntry, error) error { h.files++; return nil })
	return h
}

// leaks starts many sandboxes, each of which leaves a file and a daemon behind, and compares what is held before and after.
func (b *bench) leaks() error {
	// An orphan then stays a descendant, and is counted. No collection may close what was forgotten.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const together = 16
	manager := b.manager()
	for name := range strings.SplitSeq(b.levels, ",") {
		level, err := sandbox.ParseLevel(name)
		if err == nil {
			err = useSandbox(manager, level, func() {})
		}
		before := holdingsOf(manager.Dir)
		for range b.inARow {
			if err == nil {
				err = useSandbox(manager, level, func() {})
			}
		}
		var running errgroup.Group
		var started sync.WaitGroup
		started.Add(together)
		for range together {
			running.Go(func() error {
				arrive := sync.OnceFunc(started.Done)
				defer arrive()
				return useSandbox(manager, level, func() { arrive(); started.Wait() })
			})
		}
		if err := errors.Join(err, running.Wait()); err != nil {
			return err
		}
		after := holdingsOf(manager.Dir)
		left := []int{after.processes - before.processes, after.mounts - before.mounts, after.files - before.files, after.descriptors - before.descriptors, after.goroutines - before.goroutines}
		printRow(fmt.Sprintf("%s, %d in a row and %d at once: processes, mounts, files, descriptors and goroutines left", level, b.inARow, together),
			strings.Trim(fmt.Sprint(left), "[]"), "", "", verdict("none", slices.Max(left) <= 0))
	}
	return nil
}

func useSandbox(manager *sandbox.Manager, level sandbox.Level, meanwhile func()) error {
	gate := egress.NewGate(egress.Policy{}, egress.Network{}, func(egress.Decision) {})
	defer gate.Close()
	box, err := manager.Start(context.Background(), sandbox.Spec{Level: level, Gate: gate, Limits: sandbox.Limits{Memory: 256 << 20}})
	if err != nil {
		return err
	}
	status, err := box.Exec(sandbox.Command{Args: sandbox.Shell("echo x >file; sleep 3600 &")})
	if meanwhile(); err == nil && status != 0 {
		err = fmt.Errorf("status %d", status)
	}
	return errors.Join(err, box.Close())
}
