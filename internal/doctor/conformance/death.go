package conformance

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

func diesWithCaulk(l *lab) {
	if runtime.GOOS != "linux" {
		l.skip("the engine's processes cannot be seen from here")
	}
	killHostOf(l, "setsid sleep 600 & echo ready; sleep 600")
	killHostOf(l, "echo ready; sleep 1; kill -STOP 1 $PPID; sleep 600")
	l.must(l.start(sandbox.Spec{}).Close())
	if left, _ := filepath.Glob(filepath.Join(l.manager.Dir, "live", "*")); len(left) > 0 {
		l.Errorf("the next start did not sweep %v", left)
	}
}

func killHostOf(l *lab, line string) {
	self, selfErr := os.Executable()
	order, err := json.Marshal(doomedHost{l.manager, l.level, line})
	l.must(errors.Join(selfErr, err))
	host := exec.CommandContext(l.ctx, self, Command, hostHelper, string(order))
	out, err := host.StdoutPipe()
	l.must(errors.Join(err, host.Start()))
	ready, _ := bufio.NewReader(out).ReadString('\n')
	live, _ := filepath.Glob(filepath.Join(l.manager.Dir, "live", "*"))
	processes := driver.Descendants(host.Process.Pid)
	if len(live) == 1 {
		processes = append(processes, mounting(filepath.Base(live[0]))...) // an engine's are not caulk's children
	}
	time.Sleep(1300 * time.Millisecond)
	_, _ = host.Process.Kill(), host.Wait()
	if ready != "ready\n" || len(processes) == 0 || len(live) != 1 {
		l.must(fmt.Errorf("the host said %q, and had the processes %v and sandboxes %v", ready, processes, live))
	}
	for deadline := time.Now().Add(time.Minute); slices.ContainsFunc(processes, isRunning); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.must(fmt.Errorf("of the processes %v, some live on", processes))
		}
	}
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); bytes.Contains(mounts, []byte(l.manager.Dir)) {
		l.Errorf("a mount is left:\n%s", mounts)
	}
	l.Cleanup(func() {
		for _, pattern := range []string{"/sys/fs/cgroup/", "/sys/fs/cgroup/*/", "/sys/fs/cgroup/*/*/", "/sys/fs/cgroup/*/*/*/"} {
			if groups, _ := filepath.Glob(pattern + filepath.Base(live[0])); len(groups) > 0 {
				l.Errorf("%v is left", groups)
			}
		}
	})
}

func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}

// mounting returns the processes that have a directory of that name mounted.
func mounting(name string) (found []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if mounts, _ := os.ReadFile("/proc/" + entry.Name() + "/mountinfo"); bytes.Contains(mounts, []byte(name+"/data/work")) {
				found = append(found, pid)
			}
		}
	}
	return found
}
