package oci

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/guest/first"
)

const systemIDs = first.SystemIDs

// idMaps give a container's users and groups their ids on the host.
type idMaps struct{ users, groups []specs.LinuxIDMapping }

//nolint:gosec // ids are positive
func ownerAs(size uint32) idMaps {
	uid, gid := driver.Owner()
	return idMaps{[]specs.LinuxIDMapping{{HostID: uint32(uid), Size: size}}, []specs.LinuxIDMapping{{HostID: uint32(gid), Size: size}}}
}

// CheckManyUsers says what keeps the runtime from giving a container ManyUsers.
func (r Runtime) CheckManyUsers() error {
	_, err := r.idMaps(true)
	return err
}

func (r Runtime) idMaps(manyUsers bool) (idMaps, error) {
	switch uid, _ := driver.Owner(); {
	case !manyUsers || r.GVisor: // gVisor keeps its users to itself
		return ownerAs(1), nil
	case !driver.IsRoot():
		return subordinateMaps()
	case uid == driver.Nobody:
		return idMaps{}, errors.New("caulk runs in a user namespace, which has no ids to spare")
	}
	return ownerAs(systemIDs), nil
}

// subordinateMaps makes an ordinary user root, and their subordinate ids everyone else.
func subordinateMaps() (idMaps, error) {
	for _, program := range []string{"newuidmap", "newgidmap"} {
		if _, err := exec.LookPath(program); err != nil {
			return idMaps{}, fmt.Errorf("%s is not installed; install the package uidmap, or shadow-utils", program)
		}
	}
	self, err := user.Current()
	if err != nil {
		return idMaps{}, fmt.Errorf("user %d has no name, so /etc/subuid cannot give it ids: %w", os.Geteuid(), err)
	}
	maps := ownerAs(1)
	for file, into := range map[string]*[]specs.LinuxIDMapping{"/etc/subuid": &maps.users, "/etc/subgid": &maps.groups} {
		listing, _ := os.ReadFile(file)
		start, found := subordinateRange(string(listing), self)
		if !found {
			return idMaps{}, fmt.Errorf("/etc/subuid and /etc/subgid do not give %s %d ids; add a free range, as in `sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 %[1]s`", self.Username, systemIDs)
		}
		*into = append(*into, specs.LinuxIDMapping{ContainerID: 1, HostID: start, Size: systemIDs - 1})
	}
	return maps, nil
}

// subordinateRange reads lines of "USER:FIRST:COUNT".
func subordinateRange(listing string, self *user.User) (uint32, bool) {
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) != 3 || fields[0] != self.Username && fields[0] != self.Uid {
			continue
		}
		start, startErr := strconv.ParseUint(fields[1], 10, 32)
		count, countErr := strconv.ParseUint(fields[2], 10, 32)
		if startErr == nil && countErr == nil && count >= systemIDs-1 {
			return uint32(start), true
		}
	}
	return 0, false
}

// removeAsSubordinates deletes files that an ordinary user's subordinate ids
// own, from a user namespace in which that user is their root.
func removeAsSubordinates(ctx context.Context, dir string) error {
	maps, err := subordinateMaps()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", `read -r _; exec rm -rf -- "$1"`, "sh", dir)
	cmd.SysProcAttr = inNewUserNamespace()
	mapped, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	return errors.Join(writeMap(ctx, "newuidmap", pid, maps.users), writeMap(ctx, "newgidmap", pid, maps.groups), mapped.Close(), cmd.Wait())
}

func writeMap(ctx context.Context, program string, pid int, mappings []specs.LinuxIDMapping) error {
	args := []string{strconv.Itoa(pid)}
	for _, m := range mappings {
		args = append(args, fmt.Sprint(m.ContainerID), fmt.Sprint(m.HostID), fmt.Sprint(m.Size))
	}
	return exec.CommandContext(ctx, program, args...).Run()
}
