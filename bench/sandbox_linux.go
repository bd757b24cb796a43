package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

const startRounds = 41

func (b *bench) sandbox() error {
	manager := &sandbox.Manager{Dir: filepath.Join(b.scratch, "snapshots")}
	empty := filepath.Join(b.scratch, "empty")
	if err := errors.Join(os.Mkdir(empty, 0o755), makeSnapshots(manager)); err != nil {
		return err
	}
	for _, level := range sandbox.ContainerLevels() {
		contenders := []func() (sample, error){
			func() (sample, error) {
				return execute(empty, []string{"CAULK_HOME=" + filepath.Join(b.scratch, "start")}, false, b.caulk, "sandbox", "run", "--isolation", string(level), "--", "true")
			},
			func() (sample, error) { return startFrom(manager, level, "large") },
			func() (sample, error) { return startFrom(manager, level, "small") },
		}
		for _, confined := range map[sandbox.Level][]bool{sandbox.Container: {true, false}, sandbox.GVisor: {false}}[level] {
			command, err := b.bareRuntime(manager, level, confined)
			if err != nil {
				return err
			}
			contenders = append(contenders, func() (sample, error) { return execute(empty, nil, false, command...) })
		}
		medians, err := race(3, startRounds, contenders...)
		if err != nil {
			return err
		}
		printTimes(fmt.Sprintf("start, run `true` and stop, against bare %s", manager.ProgramFor(level)), medians[2], medians[3], atMost(1.5))
		printTimes("the same as a whole `caulk sandbox run` process", medians[0], medians[3], atMost(1.5))
		if len(medians) > 4 {
			printTimes("that process, against runc with no seccomp profile", medians[0], medians[4], goal{})
		}
		printTimes(fmt.Sprintf("%s start from a snapshot of 50,000 files, against one of 1", level), medians[1], medians[2], flat)
	}
	return nil
}

func makeSnapshots(manager *sandbox.Manager) error {
	for name, line := range map[sandbox.Snapshot]string{"small": "touch file", "large": "head -c 500000000 /dev/zero | split -b 10000 -a 5; sync"} {
		box, err := manager.Start(context.Background(), sandbox.Spec{Level: sandbox.Container})
		if err != nil {
			return err
		}
		status, err := box.Exec(sandbox.Command{Args: sandbox.Shell(line)})
		if err := errors.Join(err, box.SaveAs(name), box.Close()); err != nil || status != 0 {
			return errors.Join(err, fmt.Errorf("%s: status %d", line, status))
		}
	}
	return nil
}

func startFrom(manager *sandbox.Manager, level sandbox.Level, snapshot sandbox.Snapshot) (sample, error) {
	began := time.Now()
	box, err := manager.Start(context.Background(), sandbox.Spec{Level: level, From: snapshot})
	if err != nil {
		return sample{}, err
	}
	_, err = box.Exec(sandbox.Command{Args: []string{"true"}})
	err = errors.Join(err, box.Close())
	return sample{elapsed: time.Since(began)}, err
}

// bareRuntime prepares the least bundle that runs `true` in its own namespaces,
// with Docker's seccomp profile if confined, and returns the command that runs it.
func (b *bench) bareRuntime(manager *sandbox.Manager, level sandbox.Level, confined bool) ([]string, error) {
	program, err := manager.FindEngine(level)
	if err != nil {
		return nil, err
	}
	bundle := filepath.Join(b.scratch, fmt.Sprint("bare-", level, confined))
	uid, gid := driver.Owner()
	spec := &specs.Spec{
		Version: "1.0.2", Root: &specs.Root{Path: "rootfs", Readonly: true},
		Process: &specs.Process{Args: []string{"/usr/bin/true"}, Cwd: "/", NoNewPrivileges: true, Capabilities: &specs.LinuxCapabilities{}},
		Mounts:  []specs.Mount{{Destination: "/proc", Type: "proc", Source: "proc"}, {Destination: "/dev", Type: "tmpfs", Source: "tmpfs"}},
		Linux:   &specs.Linux{Namespaces: []specs.LinuxNamespace{{Type: "pid"}, {Type: "network"}, {Type: "ipc"}, {Type: "uts"}, {Type: "mount"}}},
	}
	for _, dir := range []string{"/usr", "/lib", "/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			spec.Mounts = append(spec.Mounts, specs.Mount{Destination: dir, Type: "bind", Source: dir, Options: []string{"rbind", "ro"}})
		}
	}
	command := []string{program, "--root", filepath.Join(bundle, "state")}
	if level == sandbox.GVisor {
		command = append(command, "--network=none", "--overlay2=none")
	}
	if level == sandbox.GVisor && os.Geteuid() != 0 {
		command = append(command, "--rootless", "--ignore-cgroups")
	} else {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: "user"})
		spec.Linux.UIDMappings, spec.Linux.GIDMappings = []specs.LinuxIDMapping{{HostID: uint32(uid), Size: 1}}, []specs.LinuxIDMapping{{HostID: uint32(gid), Size: 1}}
	}
	if confined {
		if spec.Linux.Seccomp, err = seccomp.GetDefaultProfile(spec); err != nil {
			return nil, err
		}
		spec.Linux.Seccomp.Architectures = nil // as in caulk; more would slow the peer
	}
	config := filepath.Join(bundle, "config.json")
	err = errors.Join(driver.MkdirOwned(bundle), driver.MkdirOwned(filepath.Join(bundle, "rootfs")), disk.WriteJSON(config, spec))
	return append(command, "run", "--bundle", bundle, fmt.Sprintf("bare-%d", os.Getpid())), err
}
