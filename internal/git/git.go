// Package git reads checkouts, and makes and pushes commits. It never runs git
// on anything that a sandbox could write.
package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/caulk-project/caulk/internal/transfer"
)

type command struct {
	dir   string
	env   []string
	stdin []byte
	// options go before git's command.
	options []string
	// talks means that it reaches a server, through a helper that must not finish a push that was called off.
	talks bool
}

// Set inside git hooks, where they would point git at another repository.
var locationVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"}

func (c command) run(ctx context.Context, args ...string) (string, error) {
	// A checkout's own settings can name programs; reading it must run none.
	guarded := slices.Concat([]string{"-c", "core.fsmonitor=false", "-c", "core.hooksPath=" + os.DevNull, "--no-optional-locks"}, c.options, args)
	if c.talks {
		guarded = append([]string{"-c", "http.lowSpeedLimit=1", "-c", fmt.Sprint("http.lowSpeedTime=", transfer.Patience.Seconds())}, guarded...)
	}
	cmd := exec.CommandContext(ctx, "git", guarded...)
	cmd.Dir, cmd.WaitDelay = c.dir, time.Second
	if c.talks {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	}
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(locationVariables, name)
	}), c.env...)
	if c.stdin != nil {
		cmd.Stdin = bytes.NewReader(c.stdin)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %s (%w)", args[0], strings.TrimSpace(stderr.String()), err)
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// withoutOwnFilters is for a command that reads the working tree, and would run the filters that the checkout's own settings name.
func (c command) withoutOwnFilters(ctx context.Context) command {
	listing, _ := c.run(ctx, "config", "--null", "--show-scope", "--name-only", "--get-regexp", `^filter\.`) // it fails if there is none
	for entry := range slices.Chunk(strings.Split(listing, "\x00"), 2) {
		if len(entry) == 2 && (entry[0] == "local" || entry[0] == "worktree") {
			c.options = append(c.options, "--config-env="+entry[1]+"=CAULK_NOTHING")
		}
	}
	c.env = append(c.env, "CAULK_NOTHING=")
	return c
}
