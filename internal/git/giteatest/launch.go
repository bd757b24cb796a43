package giteatest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// nobody runs the server for root, as whom Gitea refuses to run.
const nobody = 65534

const settings = `RUN_USER = %s
[server]
PROTOCOL = %s
HTTP_ADDR = %s
HTTP_PORT = %s
ROOT_URL = %s/
CERT_FILE = %[6]s/cert.pem
KEY_FILE = %[6]s/key.pem
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[repository]
ENABLE_PUSH_CREATE_ORG = true
DEFAULT_PUSH_CREATE_PRIVATE = true
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
; Under load a channel can hold a pull request as queued for ever, and it is then never mergeable.
[queue.pr_patch_checker]
TYPE = level
[cron.update_checker]
ENABLED = false
[log]
LEVEL = warn
`

func (s *Server) launch(ctx context.Context, program string) error {
	own, config := filepath.Join(s.dir, "gitea"), filepath.Join(s.dir, "app.ini")
	if err := bring(program, own); err != nil {
		return err
	}
	s.process = exec.CommandContext(ctx, own, "web", "--config", config, "--work-path", s.dir)
	id := os.Geteuid()
	if id == 0 {
		id, s.process.SysProcAttr = nobody, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	account, err := user.LookupId(strconv.Itoa(id))
	if err != nil {
		return err
	}
	scheme, _, _ := strings.Cut(s.URL, ":")
	host, port, _ := net.SplitHostPort(s.address)
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	err = os.WriteFile(config, fmt.Appendf(nil, settings, account.Username, scheme, host, port, s.URL, s.dir), 0o600)
	for _, name := range []string{".", "app.ini", "cert.pem", "key.pem"} {
		if ownErr := os.Chown(filepath.Join(s.dir, name), id, -1); !errors.Is(ownErr, os.ErrNotExist) {
			err = errors.Join(err, ownErr)
		}
	}
	if err != nil {
		return err
	}
	s.process.Dir, s.process.Stdout, s.process.Stderr = s.dir, log, log
	s.process.Env = []string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "USER=" + account.Username, "PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	if err := s.process.Start(); err != nil {
		return err
	}
	s.ended = make(chan struct{})
	go func() {
		_ = s.process.Wait()
		close(s.ended)
	}()
	return nil
}

// bring puts the program where another user can run it.
func bring(program, to string) error {
	program, err := filepath.EvalSymlinks(program)
	if err != nil || os.Link(program, to) == nil {
		return err
	}
	data, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o755) //nolint:gosec // it is a program
}
