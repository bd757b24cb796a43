package driver

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Usage is what a sandbox holds, in bytes.
type Usage struct {
	Memory int64
	// UnseenFiles take disk space that no directory of the host's shows.
	UnseenFiles int64
	// Blind means that there may be more of those, in processes that caulk may not look into.
	Blind bool
}

// Descendants lists the processes below one.
func Descendants(root int) []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The parent is the second field after the name, which may hold anything.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := strings.SplitN(string(stat[strings.LastIndexByte(string(stat), ')')+1:]), " ", 4); len(fields) == 4 {
			parent, _ := strconv.Atoi(fields[2])
			children[parent] = append(children[parent], pid)
		}
	}
	found := children[root]
	delete(children, root)
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i])
	}
	return found
}

// UsageOf measures processes from the host.
func UsageOf(pids []int) Usage {
	var usage Usage
	var largestShared, memoryFiles int64
	type fileID struct{ device, inode uint64 }
	seen := map[fileID]bool{}
	for _, pid := range pids {
		dir := "/proc/" + strconv.Itoa(pid)
		status, _ := os.ReadFile(dir + "/status")
		usage.Memory += statusBytes(string(status), "RssAnon:") + statusBytes(string(status), "VmSwap:")
		largestShared = max(largestShared, statusBytes(string(status), "RssShmem:"))
		descriptors, _ := os.ReadDir(dir + "/fd")
		for _, descriptor := range descriptors {
			link := dir + "/fd/" + descriptor.Name()
			target, _ := os.Readlink(link)
			var stat syscall.Stat_t
			if !strings.HasSuffix(target, " (deleted)") || syscall.Stat(link, &stat) != nil {
				continue
			}
			id := fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev's type varies by platform
			if seen[id] {
				continue
			}
			seen[id] = true
			if strings.HasPrefix(target, "/memfd:") {
				memoryFiles += stat.Blocks * 512
			} else {
				usage.UnseenFiles += stat.Blocks * 512
			}
		}
	}
	// gVisor keeps all of its guest's memory in one file that every process maps.
	usage.Memory += max(largestShared, memoryFiles)
	return usage
}

func statusBytes(status, key string) int64 {
	_, rest, _ := strings.Cut(status, "\n"+key)
	value, _, _ := strings.Cut(rest, "kB")
	kilobytes, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	return kilobytes << 10
}

// WithinHostLimit lowers a limit to caulk's own, which a runtime cannot raise.
func WithinHostLimit(resource int, wanted uint64) uint64 {
	var own unix.Rlimit
	if unix.Getrlimit(resource, &own) != nil {
		return wanted
	}
	return min(wanted, own.Max)
}
