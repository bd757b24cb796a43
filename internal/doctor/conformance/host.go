package conformance

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
		l.must(errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700), os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)))
	}
	base, err := git.Files(l.ctx, dir)
	l.must(err)
	box := l.start(sandbox.Spec{})
	l.must(box.Put(base.Edits()))
	return box, base
}

func nothingOfTheHostGetsIn(l *lab) {
	l.must(os.Setenv("CAULK_PLANTED", "planted"))
	home := l.TempDir()
	l.must(os.WriteFile(filepath.Join(home, ".netrc"), []byte("planted"), 0o600))
	socket := filepath.Join(os.TempDir(), "caulk-"+rand.Text()[:8]+".sock")
	listener, err := (&net.ListenConfig{}).Listen(l.ctx, "unix", socket)
	l.must(err)
	defer listener.Close()

	box, _ := l.startWith(map[string]string{"main.go": "", ".env": "planted", "sub/.env.local": "planted"})
	if out := l.shell(box, "env; cat /proc/*/environ 2>/dev/null || true"); strings.Contains(out, "planted") {
		l.Errorf("the host's environment shows: %s", out)
	}
	if out := l.shell(box, "find . $HOME /tmp -mindepth 1 ! -type d"); out != "./main.go\n" {
		l.Errorf("the guest has %q", out)
	}
	for _, line := range []string{
		"test -e " + home, "test -e " + socket, "ls -A /root | grep .", "find /run /var -type s | grep .", "grep . /etc/shadow",
		"test -t 0", "test -t 1", ": </dev/tty", "touch /usr/bin/planted", "touch /etc/planted", "test $(id -u) = 0",
		"unshare --user true", ": </proc/1/fd/0", ": </proc/$PPID/fd/0", "grep -q '^CapEff:.*[1-9a-f]$' /proc/self/status",
	} {
		if _, ok := l.exec(box, sandbox.Shell(line)...); ok {
			l.Errorf("%s succeeded", line)
		}
	}
}

func hostTrustsNoFile(l *lab) {
	outside := filepath.Join(l.TempDir(), "outside")
	l.must(os.WriteFile(outside, []byte("private"), 0o600))
	box, base := l.startWith(map[string]string{"kept": "1", "gone": "2", "dir/file": "3"})
	l.shell(box, fmt.Sprintf(`rm -r gone dir; ln -s %s link; ln -s %s dir; mkfifo pipe
			mkdir -p .git/hooks sub/.GIT; echo x > .git/hooks/pre-commit; echo x > sub/.GIT/config; echo x > sub/.git
			echo x > setid; chmod 6755 setid; mkdir -p locked/in; chmod 555 locked`, outside, filepath.Dir(outside)))
	after, err := box.Collect(base)
	l.must(err)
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
	l.must(box.Close())
	if _, err := os.Stat(outside); err != nil {
		l.Errorf("cleaning up followed a link: %v", err)
	}
}

func protectedPathsAreJudgedOnTheTree(l *lab) {
	box, base := l.startWith(map[string]string{"main.go": "package main", ".github/ci.yml": "on: push", "docs/a.md": "a"})
	for line, refused := range map[string]bool{
		"echo more >> main.go":               false,
		"mv .github/ci.yml docs/ci.yml":      true,
		"mv .github old; ln -s docs .github": true,
		"chmod +x .github/ci.yml":            true,
		"cp main.go docs/CodeOwners":         true,
		"ln -s main.go CLAUDE.md":            true,
		"echo 'test: true' > caulk.yaml":     true,
	} {
		l.shell(box, "rm -rf /tmp/copy; cp -R . /tmp/copy; cd /tmp/copy; "+line)
		after, err := box.CollectFrom("/tmp/copy", base)
		l.must(err)
		objections, err := change.Vet(base, after, change.Rules{})
		if l.must(err); strings.Contains(fmt.Sprint(objections), "protected") != refused {
			l.Errorf("%s: objections %v", line, objections)
		}
	}
}

func textStaysText(l *lab) {
	const hostile = "\x1b]0;title\a\x1b[2J\r\u009b1m\u202e @everyone [x](http://evil.test) <img src=x> | `$(touch ran)` ``` #1"
	box := l.start(sandbox.Spec{})
	var screen bytes.Buffer
	_, err := box.Exec(sandbox.Command{Args: []string{"printf", "%s", hostile}, Stdout: text.TerminalWriter(&screen)})
	l.must(err)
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
}

func snapshotsKeepSandboxesApart(l *lab) {
	filler := l.start(sandbox.Spec{Cache: "shared", FillCache: true})
	l.shell(filler, "echo w > file; echo h > ~/file; echo t > /tmp/file; echo c > /cache/file; touch /cache/gone; ln -s /etc link; chmod 640 file; touch -d @1000000000 file")
	l.shell(filler, "rm /cache/gone")
	l.must(errors.Join(filler.SaveAs("prepared"), filler.Close()))
	for range 2 {
		box := l.start(sandbox.Spec{From: "prepared", Cache: "shared"})
		if out := l.shell(box, "cat file ~/file /cache/*; ls /tmp /cache; readlink link; stat -c %a:%Y file; for f in file ~/file /cache/file; do echo spoilt > $f; done"); out != "w\nh\nc\n/cache:\nfile\n\n/tmp:\n/etc\n640:1000000000\n" {
			l.Errorf("a sandbox from the snapshot has %q", out)
		}
	}
	if _, ok := l.exec(l.start(sandbox.Spec{Cache: "shared"}), "touch", "/cache/new"); ok {
		l.Errorf("a sandbox wrote to a cache that it does not fill")
	}
}

func daemonOutlivesItsCommand(l *lab) {
	box := l.start(sandbox.Spec{})
	if out := l.shell(box, "(sleep 0.3; echo late; touch alive; sleep 600) & seq 50000"); !strings.Contains(out, "\n50000\n") {
		l.Errorf("output was lost: %d bytes", len(out))
	}
	l.shell(box, "for i in $(seq 100); do test -e alive && exit; sleep 0.1; done; false")
}
