package vminit

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

// children starts processes, and reaps those and all orphans.
type children struct {
	mu      sync.Mutex
	waiting map[int]chan struct{}
}

// start returns a channel that is closed when the process has ended.
func (c *children) start(cgroup string, args, env []string, files ...uintptr) (<-chan struct{}, error) {
	group, err := os.Open(cgroup)
	if err != nil {
		return nil, err
	}
	defer group.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	pid, err := syscall.ForkExec(args[0], args, &syscall.ProcAttr{
		Env: env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true, UseCgroupFD: true, CgroupFD: int(group.Fd())},
	})
	if err != nil {
		return nil, err
	}
	if c.waiting == nil {
		c.waiting = map[int]chan struct{}{}
		go c.reap()
	}
	c.waiting[pid] = make(chan struct{})
	return c.waiting[pid], nil
}

func (c *children) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		if errors.Is(err, syscall.ECHILD) {
			time.Sleep(time.Second)
		}
		c.mu.Lock()
		if ended, isOwn := c.waiting[pid]; isOwn && status.Stopped() { // a stopped guest would never answer
			_ = syscall.Kill(pid, syscall.SIGKILL)
		} else if isOwn {
			close(ended)
			delete(c.waiting, pid)
		}
		c.mu.Unlock()
	}
}
