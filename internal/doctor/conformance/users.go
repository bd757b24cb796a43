package conformance

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
)

func manyUsersAreConfined(l *lab) {
	if err := l.manager.CheckManyUsers(l.level); err != nil {
		if !fault.IsInput(err) || !strings.Contains(err.Error(), "--isolation") {
			l.must(err)
		}
		l.skip("no image is built with buildah here")
	}
	shown := filepath.Join(l.TempDir(), "shown")
	l.must(os.WriteFile(shown, []byte("the host's"), 0o600))
	l.must(os.Chmod(shown, 0o666)) //nolint:gosec // so that only the mount protects it
	box, err := l.manager.Start(l.ctx, sandbox.Spec{Level: l.level, ManyUsers: true, Shown: shown})
	l.must(err)
	defer box.End()
	const works = `mkdir -p own/deep place; echo x >own/deep/file; chown -R 65535:999 own; chmod -R 700 own; mount -t tmpfs none place; stat -c %u:%g own/deep/file`
	if got := l.shell(box, works); got != "65535:999\n" {
		l.Errorf("the owner is %q", got)
	}
	if got := l.shell(box, "grep CapBnd /proc/self/status"); !strings.HasSuffix(got, "00000000882405fb\n") {
		l.Errorf("root has %s", got)
	}
	inside := sandbox.ShownPath(shown)
	refused := []string{"unshare --user true", "mount -o remount,bind,rw " + inside + "; echo changed >" + inside, "grep -v ' lo:' /proc/net/dev | grep :"}
	if l.level == sandbox.Container { // gVisor's are its own
		refused = append(refused, "unshare --net true", "umount "+inside, "umount /proc/sys")
	}
	for _, line := range refused {
		if out, ok := l.exec(box, "sh", "-c", line); ok {
			l.Errorf("`%s` worked: %s", line, out)
		}
	}
	l.must(box.Close())
	if left, _ := os.ReadDir(filepath.Join(l.manager.Dir, "live")); len(left) > 0 {
		l.Errorf("%v is left", left)
	}

	plain := l.start(sandbox.Spec{})
	for _, line := range []string{"touch a; chown 5 a", "mkdir b; mount -t tmpfs none b", "chroot / true"} {
		if out, ok := l.exec(plain, sandbox.Shell(line)...); ok {
			l.Errorf("`%s` worked in an ordinary sandbox: %s", line, out)
		}
	}
}
