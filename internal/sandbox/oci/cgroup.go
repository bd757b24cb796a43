package oci

import (
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is a memory cgroup that caulk makes and the runtime joins. Making it
// here shows whether the limit holds, which a runtime does not report.
type cgroup struct {
	specPath string
	events   string
}

// newCgroup returns nil where no memory cgroup can be written.
func newCgroup(id string, limit int64) *cgroup {
	if !driver.IsRoot() {
		return nil
	}
	bytes := strconv.FormatInt(limit, 10)
	// Version 1 nests under caulk's own group. Version 2 forbids that for a group with processes.
	dir, c := filepath.Join(cgroupRoot, id), &cgroup{specPath: "/" + id, events: "memory.events"}
	limitFile, swapFile, swap := "memory.max", "memory.swap.max", "0"
	if own, isVersion1 := ownCgroups()["memory"]; isVersion1 {
		dir, c = filepath.Join(cgroupRoot, "memory", own, id), &cgroup{specPath: id, events: "memory.oom_control"}
		limitFile, swapFile, swap = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", bytes
	}
	if os.Mkdir(dir, 0o755) != nil { //nolint:gosec // as the runtime would make it
		return nil
	}
	if writeControl(dir, limitFile, bytes) != nil {
		_ = os.Remove(dir)
		return nil
	}
	_ = writeControl(dir, swapFile, swap) // missing where swap is not accounted
	c.events = filepath.Join(dir, c.events)
	return c
}

// writeControl creates nothing, so that a plain directory cannot pass for a cgroup.
func writeControl(dir, name, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(value)
	return err
}

func (c *cgroup) killed() bool {
	data, _ := os.ReadFile(c.events)
	return wire.CountsOOMKill(data)
}

// ownCgroups maps each controller to this process's group; version 2 is "".
func ownCgroups() map[string]string {
	groups := map[string]string{}
	data, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(data)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				groups[strings.TrimPrefix(controller, "name=")] = fields[2]
			}
		}
	}
	return groups
}

// removeCgroups removes the groups that a runtime did not make, or was killed before removing.
func removeCgroups(id string) {
	if !driver.IsRoot() {
		return
	}
	_ = os.Remove(filepath.Join(cgroupRoot, id))
	for controller, own := range ownCgroups() {
		if controller == "" {
			controller = "unified"
		}
		_ = os.Remove(path.Join(cgroupRoot, controller, own, id))
	}
}
