package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const (
	formatText = "text"
	formatJSON = "json"
)

// choice is a flag that takes one of a few words, in any letter case.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(word string) error {
	if word = strings.ToLower(word); word == "table" && c.allowed[0] == formatText {
		word = formatText
	}
	if !slices.Contains(c.allowed, word) {
		return fmt.Errorf("choose from %s", strings.Join(c.allowed, ", "))
	}
	c.value = word
	return nil
}

func choiceFlag(cmd *cobra.Command, name, initial, usage string, allowed ...string) *choice {
	c := &choice{initial, allowed}
	cmd.Flags().Var(c, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func formatFlag(cmd *cobra.Command, more ...string) *choice {
	return choiceFlag(cmd, "format", formatText, "how to write the result", append([]string{formatText, formatJSON}, more...)...)
}

func severityFlag(cmd *cobra.Command, name, usage string, more ...string) *choice {
	return choiceFlag(cmd, name, "low", usage, append([]string{"low", "medium", "high", "critical"}, more...)...)
}

func (c *choice) severity() finding.Severity {
	severity, _ := finding.ParseSeverity(c.value)
	return severity
}

func isolationFlag(cmd *cobra.Command, usage string) *choice {
	choiceFlag(cmd, "driver", "", "what runs the sandboxes (default: oci on Linux and docker elsewhere; qemu for microvm)", slices.Concat(sandbox.ContainerDrivers(), sandbox.MachineDrivers())...)
	return choiceFlag(cmd, "isolation", "", usage, string(sandbox.Container), string(sandbox.GVisor), string(sandbox.MicroVM))
}

// sandboxFlags choose a sandbox's level and limits.
type sandboxFlags struct {
	isolation *choice
	limits    config.Limits
}

func addSandboxFlags(cmd *cobra.Command) *sandboxFlags {
	f := &sandboxFlags{isolation: isolationFlag(cmd, "the sandbox level (default container)")}
	cmd.Flags().Var(&f.limits.Timeout, "timeout", "the most time for each command (default 30m)")
	cmd.Flags().Var(&f.limits.Memory, "memory", "the most memory for a sandbox (default 8GiB)")
	cmd.Flags().Var(&f.limits.Disk, "disk", "the most that a sandbox may write (default 20GiB)")
	cmd.Flags().Var(&f.limits.Output, "max-output", "the most that a command may print (default 256MiB)")
	cmd.Flags().Uint16Var(&f.limits.Processes, "processes", 0, "the highest `number` of processes and threads in a sandbox (default 4096)")
	return f
}

func sandboxLimits(l config.Limits) sandbox.Limits {
	return sandbox.Limits{Memory: int64(l.Memory), Disk: int64(l.Disk), Output: int64(l.Output), Processes: int(l.Processes), Timeout: time.Duration(l.Timeout)}
}

// resolve lets the flags override the settings.
func (f *sandboxFlags) resolve(settings config.Operator) (sandbox.Level, sandbox.Limits, error) {
	level, err := sandbox.ParseLevel(cmp.Or(f.isolation.value, settings.Isolation))
	return level, sandboxLimits(f.limits).Or(sandboxLimits(settings.Limits)), err
}
