package sandbox_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

func (l *lab) startWith(files map[string]string) (*sandbox.Sandbox, tree.Tree) {
	dir := l.TempDir()
	for name, content := range files {
		must(l.T, errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755), os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)))
	}
	base, err := git.Files(l.Context(), dir)
	must(l.T, err)
	box := l.start(sandbox.Spec{})
	must(l.T, box.Put(base.Edits()))
	return box, base
}

func TestGuarantee07NothingOfTheHostReachesTheGuest(t *testing.T) {
	t.Setenv("HOST_TOKEN", "planted")
	atEachLevel(t, func(l *lab) {
		home := l.TempDir()
		l.Setenv("HOME", home)
		must(l.T, os.WriteFile(filepath.Join(home, ".netrc"), []byte("planted"), 0o644))
		socket := filepath.Join(os.TempDir(), fmt.Sprintf("caulk-test-%d.sock", os.Getpid()))
		listener, err := net.Listen("unix", socket)
		must(l.T, err)
		defer listener.Close()

		box, _ := l.startWith(map[string]string{"main.go": "", ".env": "planted", "sub/.env.local": "planted"})
		if out := l.shell(box, "env; cat /proc/*/environ 2>/dev/null || true"); strings.Contains(out, "planted") {
			l.Errorf("the host's environment shows: %s", out)
		}
		if out := l.shell(box, "find . $HOME /tmp -mindepth 1 ! -type d"); out != "./main.go\n" {
			l.Errorf("the guest has %q", out)
		}
		for _, line := range []string{
			"test -e " + home, "test -e " + socket, "test -e /root", "test -e /run", "test -e /etc/shadow",
			"test -t 0", "test -t 1", ": </dev/tty", "touch /usr/bin/planted", "touch /etc/planted", "test $(id -u) = 0",
			"unshare --user true", ": </proc/1/fd/0", ": </proc/$PPID/fd/0", "grep -q '^CapEff:.*[1-9a-f]$' /proc/self/status",
		} {
			if _, ok := l.exec(box, sandbox.Shell(line)...); ok {
				l.Errorf("%s succeeded", line)
			}
		}
	})
}

func TestGuarantee07TheSandboxDiesWithCaulk(t *testing.T) {
	for name, line := range map[string]string{
		"at work":           "setsid sleep 600 & echo ready; sleep 600",
		"its guest stopped": "echo ready; sleep 0.1; kill -STOP 1 $PPID; sleep 600",
	} {
		t.Run(name, func(t *testing.T) {
			atEachLevel(t, func(l *lab) {
				self, err := os.Executable()
				must(l.T, err)
				host := exec.CommandContext(l.Context(), self, "host", l.manager.Dir, string(l.level), line)
				out, err := host.StdoutPipe()
				must(l.T, errors.Join(err, host.Start()))
				if ready, _ := bufio.NewReader(out).ReadString('\n'); ready != "ready\n" {
					l.Fatalf("the host said %q", ready)
				}
				processes := processesBelow(host.Process.Pid)
				live, _ := filepath.Glob(filepath.Join(l.manager.Dir, "live", "*"))
				if len(processes) < 3 || len(live) != 1 {
					l.Fatalf("found the processes %v and sandboxes %v", processes, live)
				}
				time.Sleep(300 * time.Millisecond)
				_ = host.Process.Kill()
				_ = host.Wait()
				for deadline := time.Now().Add(time.Minute); slices.ContainsFunc(processes, isRunning); time.Sleep(20 * time.Millisecond) {
					if time.Now().After(deadline) {
						l.Fatalf("some of %v live on", processes)
					}
				}
				if mounts, _ := os.ReadFile("/proc/self/mountinfo"); bytes.Contains(mounts, []byte(l.manager.Dir)) {
					l.Errorf("a mount is left:\n%s", mounts)
				}
				must(l.T, l.start(sandbox.Spec{}).Close())
				left, _ := filepath.Glob(filepath.Join(l.manager.Dir, "live", "*"))
				for _, pattern := range []string{"/sys/fs/cgroup/", "/sys/fs/cgroup/*/", "/sys/fs/cgroup/*/*/", "/sys/fs/cgroup/*/*/*/"} {
					groups, _ := filepath.Glob(pattern + filepath.Base(live[0]))
					left = append(left, groups...)
				}
				if len(left) > 0 {
					l.Errorf("the next start did not sweep %v", left)
				}
			})
		})
	}
}

// statFields returns a process's state and parent.
func statFields(pid string) []string {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	return append(strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])), "", "")
}

func isRunning(pid string) bool { state := statFields(pid)[0]; return state != "" && state != "Z" }

func processesBelow(root int) []string {
	found := []string{fmt.Sprint(root)}
	entries, _ := os.ReadDir("/proc")
	for i := 0; i < len(found); i++ {
		for _, entry := range entries {
			if entry.Name()[0] <= '9' && statFields(entry.Name())[1] == found[i] {
				found = append(found, entry.Name())
			}
		}
	}
	return found[1:]
}

func TestGuarantee08TheHostTrustsNoFileOfTheGuests(t *testing.T) {
	atEachLevel(t, func(l *lab) {
		outside := filepath.Join(l.TempDir(), "outside")
		must(l.T, os.WriteFile(outside, []byte("private"), 0o644))
		box, base := l.startWith(map[string]string{"kept": "1", "gone": "2", "dir/file": "3"})
		l.shell(box, fmt.Sprintf(`rm -r gone dir; ln -s %s link; ln -s %s dir; mkfifo pipe
			mkdir -p .git/hooks sub/.GIT; echo x > .git/hooks/pre-commit; echo x > sub/.GIT/config; echo x > sub/.git
			echo x > setid; chmod 6755 setid; mkdir -p locked/in; chmod 555 locked`, outside, filepath.Dir(outside)))
		after, err := box.Collect(base)
		must(l.T, err)
		if got := after.Paths(); !slices.Equal(got, []string{"dir", "kept", "link", "setid"}) {
			l.Errorf("took back %q", got)
		}
		if content, err := after.Read("link", 100); err == nil || after.File("setid").Mode != tree.Executable {
			l.Errorf("the link reads as %q, and setid has mode %o", content, after.File("setid").Mode)
		}
		l.shell(box, "truncate -s 600M large")
		if _, err := box.Collect(base); err == nil || !strings.Contains(err.Error(), "limit") {
			l.Errorf("collecting 600 MiB: %v", err)
		}
		must(l.T, box.Close())
		if _, err := os.Stat(outside); err != nil {
			l.Errorf("cleaning up followed a link: %v", err)
		}
	})
}

func TestGuarantee09ProtectedPathsAreJudgedOnTheTree(t *testing.T) {
	atEachLevel(t, func(l *lab) {
		for line, refused := range map[string]bool{
			"echo more >> main.go":               false,
			"mv .github/ci.yml docs/ci.yml":      true,
			"mv .github old; ln -s docs .github": true,
			"chmod +x .github/ci.yml":            true,
			"cp main.go docs/CodeOwners":         true,
			"ln -s main.go CLAUDE.md":            true,
			"echo 'test: true' > caulk.yaml":     true,
		} {
			box, base := l.startWith(map[string]string{"main.go": "package main", ".github/ci.yml": "on: push", "docs/a.md": "a"})
			l.shell(box, line)
			after, err := box.Collect(base)
			must(l.T, errors.Join(err, box.Close()))
			objections, err := change.Vet(base, after, change.Rules{})
			if must(l.T, err); strings.Contains(fmt.Sprint(objections), "protected") != refused {
				l.Errorf("%s: objections %v", line, objections)
			}
		}
	})
}

func TestGuarantee11EachLimitHoldsAndIsNamed(t *testing.T) {
	const mebibyte = 1 << 20
	for _, test := range []struct {
		limit  sandbox.Limit
		limits sandbox.Limits
		line   string
	}{
		{sandbox.Memory, sandbox.Limits{Memory: 256 * mebibyte}, "head -c 2G /dev/zero | tail; sleep 5"},
		{sandbox.Processes, sandbox.Limits{Processes: 20}, "for i in $(seq 300); do sleep 60 & done; wait"},
		{sandbox.Disk, sandbox.Limits{Disk: 32 * mebibyte}, "head -c 100M /dev/urandom > file"},
		{sandbox.Disk, sandbox.Limits{Disk: 32 * mebibyte}, "for i in 3 4 5 6 7; do eval \"exec $i>/tmp/f\"; head -c 20M /dev/urandom >&$i; rm /tmp/f; done; sleep 60"},
		{sandbox.Output, sandbox.Limits{Output: mebibyte}, "yes"},
		{sandbox.Timeout, sandbox.Limits{Timeout: time.Second}, "trap '' TERM; sleep 600"},
	} {
		t.Run(string(test.limit), func(t *testing.T) {
			atEachLevel(t, func(l *lab) {
				saved := l.start(sandbox.Spec{})
				must(l.T, saved.SaveAs("empty"))
				for _, from := range []sandbox.Snapshot{"", "empty"} {
					box := l.start(sandbox.Spec{Limits: test.limits, From: from})
					var out bytes.Buffer
					status, err := box.Exec(sandbox.Command{Args: sandbox.Shell(test.line), Stdout: &out})
					if reached, ok := errors.AsType[sandbox.LimitError](err); !ok || reached.Limit != test.limit || out.Len() > mebibyte {
						l.Errorf("from %q: status %d, error %v, output %.200q", from, status, err, out.String())
					}
					must(l.T, box.Close())
				}
			})
		})
	}
}

func TestGuarantee12OutsideTextStaysText(t *testing.T) {
	const hostile = "\x1b]0;title\a\x1b[2J\r\u009b1m\u202e @everyone [x](http://evil.test) <img src=x> | `$(touch ran)` ``` #1"
	atEachLevel(t, func(l *lab) {
		box := l.start(sandbox.Spec{})
		var screen bytes.Buffer
		_, err := box.Exec(sandbox.Command{Args: []string{"printf", "%s", hostile}, Stdout: text.TerminalWriter(&screen)})
		must(l.T, err)
		echoed := l.shell(box, "printf %s "+text.ShellWord(hostile)+"; test ! -e ran")
		if echoed != hostile {
			l.Errorf("a shell made it %q", echoed)
		}
		f := finding.Finding{ID: echoed, Package: "p", Summary: echoed}
		result := report.Fix{Fixed: []finding.Finding{f}, Unfixed: []finding.Explained{{Finding: f, Reason: echoed}}, Notes: []string{echoed}}
		report.Terminal{Out: &screen}.Fix(result)
		markdown := string(result.Markdown())
		if shown := screen.String() + markdown; strings.ContainsAny(shown, "\x1b\a\r\u009b\u202e") {
			l.Errorf("a control character survives in %q", shown)
		}
		for _, live := range []string{"@everyone", "[x](", " <img", "http://", " #1", " `$("} {
			if strings.Contains(markdown, live) {
				l.Errorf("%q is live in %s", live, markdown)
			}
		}
	})
}

func TestSnapshotsAndCachesKeepSandboxesApart(t *testing.T) {
	atEachLevel(t, func(l *lab) {
		filler := l.start(sandbox.Spec{Cache: "shared", FillCache: true})
		l.shell(filler, "echo w > file; echo h > ~/file; echo t > /tmp/file; echo c > /cache/file")
		must(l.T, errors.Join(filler.SaveAs("prepared"), filler.Close()))
		for range 2 {
			box := l.start(sandbox.Spec{From: "prepared", Cache: "shared"})
			if out := l.shell(box, "cat file ~/file /cache/file; ls /tmp; for f in file ~/file /cache/file; do echo spoilt > $f; done"); out != "w\nh\nc\n" {
				l.Errorf("a sandbox from the snapshot has %q", out)
			}
		}
		if _, ok := l.exec(l.start(sandbox.Spec{Cache: "shared"}), "touch", "/cache/new"); ok {
			l.Error("a sandbox wrote to a cache that it does not fill")
		}
	})
}

func TestADaemonNeitherHoldsUpACommandNorDies(t *testing.T) {
	atEachLevel(t, func(l *lab) {
		box := l.start(sandbox.Spec{})
		if out := l.shell(box, "(sleep 0.3; echo late; touch alive; sleep 600) & seq 50000"); !strings.Contains(out, "\n50000\n") {
			l.Errorf("output was lost: %d bytes", len(out))
		}
		l.shell(box, "for i in $(seq 100); do test -e alive && exit; sleep 0.1; done; false")
	})
}
