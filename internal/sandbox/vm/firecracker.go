package vm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/text"
)

// Firecracker runs machines with KVM.
type Firecracker struct {
	Program string
	// Jailer is how root starts it. An ordinary user cannot, and leaves this empty.
	Jailer string
}

// Files in the directory that Firecracker runs in, which the jailer makes its root.
const (
	apiSocket   = "api.sock"
	vsockSocket = "vsock.sock"
)

// The bodies of Firecracker's API.
type (
	machineConfig struct {
		CPUs      int   `json:"vcpu_count"`
		MemoryMiB int64 `json:"mem_size_mib"`
	}
	bootSource struct {
		Kernel    string `json:"kernel_image_path"`
		Initramfs string `json:"initrd_path"`
		Arguments string `json:"boot_args"`
	}
	drive struct {
		ID       string `json:"drive_id"`
		Path     string `json:"path_on_host"`
		Root     bool   `json:"is_root_device"`
		ReadOnly bool   `json:"is_read_only"`
	}
	vsock struct {
		GuestCID int    `json:"guest_cid"`
		Socket   string `json:"uds_path"`
	}
	action struct {
		Type string `json:"action_type"`
	}
)

// Engine names Firecracker.
func (f Firecracker) Engine(ctx context.Context) (name, version string) {
	return "firecracker", versionOf(ctx, f.Program)
}

// Boot sets a machine up through the API, and connects to it through vsock.
func (f Firecracker) Boot(ctx context.Context, h Hardware) (*driver.Process, io.ReadWriteCloser, error) {
	jail := filepath.Join(h.Dir, filepath.Base(f.Program), filepath.Base(h.Dir), "root")
	err := os.MkdirAll(jail, 0o700)
	for name, source := range map[string]string{"kernel": h.Kernel, "initramfs": h.Initramfs, "root": h.Root, "program": h.Program, "scratch": h.Scratch} {
		err = errors.Join(err, os.Link(source, filepath.Join(jail, name)))
	}
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.Open(jail)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	process, err := driver.Launch(f.command(h, jail), nil)
	if err != nil {
		return nil, nil, err
	}
	booting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() {
		select {
		case <-process.Exited():
			giveUp(errors.New("firecracker ended"))
		case <-booting.Done():
		}
	}()
	var stream io.ReadWriteCloser
	if err = configure(booting, dir, h); err == nil {
		stream, err = connectVsock(booting, dir)
	}
	if err != nil {
		return nil, nil, abandon(ctx, process, err)
	}
	return process, stream, nil
}

func (f Firecracker) command(h Hardware, jail string) *exec.Cmd {
	id := filepath.Base(h.Dir)
	if f.Jailer == "" {
		return &exec.Cmd{Path: f.Program, Args: []string{f.Program, "--id", id, "--api-sock", apiSocket}, Dir: jail, Env: []string{}, SysProcAttr: driver.DieWithCaulk()}
	}
	// A change of user cancels the signal for a parent's death. The shell keeps it, and takes its namespace along.
	uid, gid := driver.Owner()
	return &exec.Cmd{Path: "/bin/sh", Dir: "/", Env: []string{}, SysProcAttr: inOwnNamespaces(), Args: []string{
		"sh", "-c", `"$@" & wait $!`, "sh", f.Jailer, "--id", id, "--exec-file", f.Program, "--uid", strconv.Itoa(uid), "--gid", strconv.Itoa(gid),
		"--chroot-base-dir", h.Dir, "--", "--api-sock", apiSocket,
	}}
}

// retry repeats try until it succeeds: a socket appears, and a guest listens, some time after the start.
func retry(ctx context.Context, try func() (net.Conn, error)) (net.Conn, error) {
	for {
		if conn, err := try(); err == nil {
			return conn, nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// dialIn goes by the directory's descriptor, since its path may be longer than a socket's can be.
func dialIn(ctx context.Context, dir *os.File, socket string) (net.Conn, error) {
	return (&net.Dialer{}).DialContext(ctx, "unix", fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socket))
}

func configure(ctx context.Context, dir *os.File, h Hardware) error {
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return retry(ctx, func() (net.Conn, error) { return dialIn(ctx, dir, apiSocket) })
	}}
	defer transport.CloseIdleConnections()
	const firstGuestCID, mostCPUs = 3, 32
	for _, step := range []struct {
		path string
		body any
	}{
		{"machine-config", machineConfig{max(min(h.CPUs, mostCPUs)&^1, 1), h.MemoryMiB}}, // one, or an even number
		{"boot-source", bootSource{"kernel", "initramfs", KernelArguments + " " + link.VsockArgument}},
		{"drives/root", drive{ID: "root", Path: "root", ReadOnly: true}}, // the initramfs mounts it
		{"drives/program", drive{ID: "program", Path: "program", ReadOnly: true}},
		{"drives/scratch", drive{ID: "scratch", Path: "scratch"}},
		{"vsock", vsock{firstGuestCID, vsockSocket}},
		{"actions", action{"InstanceStart"}},
	} {
		if err := put(ctx, transport, step.path, step.body); err != nil {
			return fmt.Errorf("PUT /%s: %w", step.path, cmp.Or(context.Cause(ctx), err))
		}
	}
	return nil
}

func put(ctx context.Context, transport http.RoundTripper, path string, body any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://localhost/"+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return nil
	}
	var fault struct {
		Message string `json:"fault_message"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&fault) // the status stands without it
	return fmt.Errorf("status %d: %s", response.StatusCode, text.Line(fault.Message))
}

// connectVsock makes Firecracker's handshake. It closes a connection to a port where nothing listens yet.
func connectVsock(ctx context.Context, dir *os.File) (net.Conn, error) {
	conn, err := retry(ctx, func() (net.Conn, error) {
		conn, err := dialIn(ctx, dir, vsockSocket)
		if err != nil {
			return nil, err
		}
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if _, err = fmt.Fprintf(conn, "CONNECT %d\n", link.VsockPort); err == nil {
			err = awaitOK(conn)
		}
		if err != nil {
			_ = conn.Close()
		}
		return conn, err
	})
	if err != nil {
		return nil, err
	}
	return conn, awaitGreeting(ctx, conn)
}

// awaitOK reads byte by byte, since the machine's own follow the line.
func awaitOK(conn io.Reader) error {
	const longest = len("OK 4294967295\n")
	var line []byte
	for next := make([]byte, 1); len(line) < longest && next[0] != '\n'; line = append(line, next[0]) {
		if _, err := io.ReadFull(conn, next); err != nil {
			return err
		}
	}
	if !strings.HasPrefix(string(line), "OK ") {
		return fmt.Errorf("the vsock handshake gave %q", line)
	}
	return nil
}
