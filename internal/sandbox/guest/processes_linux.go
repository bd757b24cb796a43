package guest

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const processPollInterval = 250 * time.Millisecond

// waitWithinLimit waits for cmd, and says whether it ran into the process
// limit. The kernel enforces that limit; counting here only names the cause.
func waitWithinLimit(cmd *exec.Cmd, limit int, kill <-chan struct{}) wire.Reply {
	// Commands get less than the sandbox has, so that the guest can still start
	// threads, and are the first choice when memory runs out.
	allowance := uint64(limit + wire.GuestProcesses/2) //nolint:gosec // positive
	_ = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: allowance, Max: allowance}, nil)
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
			return wire.Reply{Status: status, ProcessLimit: status != 0 && commandThreads() > limit}
		case <-kill:
			_, kill = unix.Kill(-cmd.Process.Pid, unix.SIGKILL), nil
		case <-ticker.C:
			if commandThreads() > limit {
				_ = unix.Kill(-1, unix.SIGKILL)
				return wire.Reply{Status: wire.StatusSignalled + int(unix.SIGKILL), ProcessLimit: true}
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
