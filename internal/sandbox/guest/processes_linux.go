package guest

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const processPollInterval = 250 * time.Millisecond

// processLimit names the cause when a command runs into the limit that the kernel enforces.
type processLimit struct {
	most       int
	sharedUser bool
}

func newProcessLimit(setup wire.Request) *processLimit {
	if setup.SharedUser {
		spareThreads()
	}
	return &processLimit{setup.Processes, setup.SharedUser}
}

// spareThreads leaves idle threads behind. A cgroup's limit is the guest's too, and Go dies when it cannot start one.
func spareThreads() {
	const count = 16
	var holding, done sync.WaitGroup
	holding.Add(count)
	for range count {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			holding.Done()
			holding.Wait()
		})
	}
	done.Wait()
}

func (l *processLimit) wait(cmd *exec.Cmd, kill <-chan struct{}) wire.Reply {
	// Commands get less than the sandbox has, so that the guest can still start
	// threads, and are the first choice when memory runs out.
	if allowance := uint64(l.most + wire.GuestProcesses/2); !l.sharedUser { //nolint:gosec // positive
		_ = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: allowance, Max: allowance}, nil)
	}
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", cmd.Process.Pid), []byte("1000"), 0o600)

	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the status is in ProcessState
		close(exited)
	}()
	ticker := time.NewTicker(processPollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-exited:
			status := statusOf(cmd.ProcessState)
			return wire.Reply{Status: status, ProcessLimit: status != 0 && commandThreads() > l.most, MemoryLimit: outOfMemory()}
		case <-kill:
			_, kill = unix.Kill(-cmd.Process.Pid, unix.SIGKILL), nil
		case <-ticker.C:
			if commandThreads() > l.most {
				_ = unix.Kill(-1, unix.SIGKILL)
				return wire.Reply{Status: wire.StatusSignalled + int(unix.SIGKILL), ProcessLimit: true}
			}
			if outOfMemory() {
				return wire.Reply{Status: wire.StatusSignalled + int(unix.SIGKILL), MemoryLimit: true}
			}
		}
	}
}

func commandThreads() int {
	entries, _ := os.ReadDir("/proc")
	total := 0
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != 1 && pid != os.Getpid() {
			threads, _ := os.ReadDir("/proc/" + entry.Name() + "/task")
			total += len(threads)
		}
	}
	return total
}

// outOfMemory asks the cgroup that Docker and Podman show, and that the host may not see. Other sandboxes have no /sys.
func outOfMemory() bool {
	return slices.ContainsFunc([]string{"memory.events", "memory/memory.oom_control"}, func(name string) bool {
		events, _ := os.ReadFile("/sys/fs/cgroup/" + name)
		return wire.CountsOOMKill(events)
	})
}
