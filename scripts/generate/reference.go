package main

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// runnable yields the commands that do something themselves.
func runnable(parent *cobra.Command) iter.Seq[*cobra.Command] {
	return func(yield func(*cobra.Command) bool) {
		for _, cmd := range parent.Commands() {
			if !cmd.Hidden && (cmd.HasLocalFlags() || !cmd.HasSubCommands()) && !yield(cmd) {
				return
			}
			for inner := range runnable(cmd) {
				if !yield(inner) {
					return
				}
			}
		}
	}
}

var cell = strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`)

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return fmt.Sprintf("| `%s` | %s |\n", strings.ReplaceAll(strings.TrimSpace("--"+f.Name+" "+value), "|", `\|`), cell.Replace(usage))
}

const flagHeading = "| Flag | Meaning |\n|---|---|\n"

// reference describes a flag once if several commands have the very same.
func reference(root *cobra.Command) []byte {
	const several = 3
	users, usual := map[string]int{}, map[string]string{}
	for cmd := range runnable(root) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if users[flagRow(f)]++; users[flagRow(f)] > users[usual[f.Name]] {
				usual[f.Name] = flagRow(f)
			}
		})
	}
	var out, shared bytes.Buffer
	out.WriteString("# Commands\n\n`make docs` writes this page from the code. Every command takes:\n\n" + flagHeading)
	root.PersistentFlags().VisitAll(func(f *pflag.Flag) { out.WriteString(flagRow(f)) })
	for cmd := range runnable(root) {
		fmt.Fprintf(&out, "\n## %s\n\n```text\n%s\n\n%s\n```\n", cmd.CommandPath(), cmd.UseLine(), strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)))
		var own, common []string
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			switch row := flagRow(f); {
			case f.Hidden:
			case users[row] < several || row != usual[f.Name]:
				own = append(own, row)
			default:
				if common = append(common, "`--"+f.Name+"`"); !strings.Contains(shared.String(), row) {
					shared.WriteString(row)
				}
			}
		})
		if len(own) > 0 {
			out.WriteString("\n" + flagHeading + strings.Join(own, ""))
		}
		if len(common) > 0 {
			fmt.Fprintf(&out, "\n[Shared flags](#shared-flags): %s.\n", strings.Join(common, ", "))
		}
	}
	return fmt.Appendf(out.Bytes(), "\n## Shared flags\n\n%s%s", flagHeading, &shared)
}
