package fleettest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
)

// Service is a server's process, with a directory of its own.
type Service struct {
	URL string

	dir     string
	command func() *exec.Cmd
	ready   func(context.Context) error
	process *exec.Cmd
}

// FreeAddress returns a loopback address that nothing listens on now.
func FreeAddress(ctx context.Context) (string, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

func newService(ctx context.Context) (s *Service, address string, err error) {
	s = &Service{}
	if address, err = FreeAddress(ctx); err == nil {
		s.dir, err = os.MkdirTemp("", "service-")
	}
	return s, address, err
}

// Up starts it again after Down.
func (s *Service) Up(ctx context.Context) error {
	s.process = s.command()
	if err := s.process.Start(); err != nil {
		return err
	}
	return Eventually(ctx, func() error { return s.ready(ctx) })
}

// Down ends it abruptly, and keeps its data.
func (s *Service) Down() {
	if s.process != nil && s.process.Process != nil {
		_, _ = s.process.Process.Signal(syscall.SIGQUIT), s.process.Wait()
	}
	s.process = nil
}

// Stop ends it in order, and returns the processor time that it and its children have used since Up.
func (s *Service) Stop() time.Duration {
	_, _ = s.process.Process.Signal(syscall.SIGINT), s.process.Wait()
	used := s.process.ProcessState
	s.process = nil
	return used.UserTime() + used.SystemTime()
}

// Close ends it, and removes its data.
func (s *Service) Close() {
	s.Down()
	_ = disk.RemoveAll(s.dir)
}

// StartPostgreSQL runs Debian's. Its error is exec.ErrNotFound if that is not installed.
func StartPostgreSQL(ctx context.Context) (*Service, error) {
	const nobody = 65534
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(found) == 0 {
		return nil, fmt.Errorf("PostgreSQL: %w", exec.ErrNotFound)
	}
	s, address, err := newService(ctx)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	program := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(found[0], name), args...) //nolint:noctx // Close ends it
		if cmd.Dir, cmd.Env = s.dir, []string{"LC_ALL=C"}; os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return cmd
	}
	if os.Geteuid() == 0 {
		err = os.Chown(s.dir, nobody, nobody)
	}
	if out, initErr := program("initdb", "--no-sync", "--auth=trust", "--username=caulk", "--encoding=UTF8", "data").CombinedOutput(); err != nil || initErr != nil {
		s.Close()
		return nil, fmt.Errorf("initdb: %w: %s", errors.Join(err, initErr), out)
	}
	s.URL = "postgres://caulk@" + address + "/postgres?sslmode=disable"
	s.command = func() *exec.Cmd { return program("postgres", "-D", "data", "-h", host, "-p", port, "-k", s.dir) }
	s.ready = func(context.Context) error { return program("pg_isready", "-h", host, "-p", port, "-U", "caulk").Run() }
	return s, s.Up(ctx)
}

// The login to every S3 server.
const (
	S3User = "tester"
	S3Key  = "only-for-tests"
)

// StartS3 runs MinIO, with one bucket. Its error is exec.ErrNotFound if `scripts/tool.sh minio` has not put that into tools.
func StartS3(ctx context.Context, tools string) (*Service, error) {
	program := filepath.Join(tools, "data", "bin", "minio")
	if _, err := os.Stat(program); err != nil {
		return nil, fmt.Errorf("%s: %w", program, exec.ErrNotFound)
	}
	s, address, err := newService(ctx)
	if err == nil {
		err = os.MkdirAll(filepath.Join(s.dir, "data", "caulk"), 0o700)
	}
	if err != nil {
		return nil, err
	}
	s.URL = "http://" + address + "/caulk/fleet"
	s.command = func() *exec.Cmd {
		cmd := exec.Command(program, "server", "--quiet", "--address", address, filepath.Join(s.dir, "data")) //nolint:noctx // Close ends it
		cmd.Env = []string{"HOME=" + s.dir, "MINIO_ROOT_USER=" + S3User, "MINIO_ROOT_PASSWORD=" + S3Key, "MINIO_UPDATE=off", "MINIO_BROWSER=off"}
		return cmd
	}
	s.ready = func(ctx context.Context) error {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/minio/health/cluster", nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	}
	return s, s.Up(ctx)
}
