package wire

import (
	"slices"
	"strings"
)

// CountsOOMKill reads a cgroup's memory.events, or its memory.oom_control in version 1.
func CountsOOMKill(events []byte) bool {
	fields := strings.Fields(string(events))
	i := slices.Index(fields, "oom_kill")
	return i >= 0 && i+1 < len(fields) && fields[i+1] != "0"
}
