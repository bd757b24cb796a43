package ospackages

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/finding"
)

// call is a command that installs or upgrades packages by name.
type call struct {
	*dockerfile.Command
	in      *dockerfile.Instruction
	manager manager
	items   []*item
	// upgradeOnly means that it installs nothing new.
	upgradeOnly bool
	// astray means that an option points it at other repositories, or at another root.
	astray bool
	// hospitable means that a package named at its end would be upgraded, from a fresh index.
	hospitable bool
}

func (c *call) image() string { return c.in.Stage.Lineage()[0].Base.String() }

func callsOf(in *dockerfile.Instruction, commands []*dockerfile.Command) []*call {
	var calls []*call
	all, refreshed := managers(), false
	for _, command := range commands {
		i := slices.IndexFunc(all, func(m manager) bool { return slices.Contains(m.programs, command.Name()) })
		if i < 0 {
			continue
		}
		refreshed = refreshed || refreshes(command)
		if c := readCall(in, command, all[i]); c != nil {
			c.hospitable = c.hospitable && (refreshed || c.manager.kind == finding.RPM)
			calls = append(calls, c)
		}
	}
	return calls
}

func refreshes(c *dockerfile.Command) bool {
	return slices.Contains([]string{"apt-get", "apt", "apk"}, c.Name()) && slices.ContainsFunc(c.Words(), func(word string) bool {
		return slices.Contains([]string{"update", "--update", "--update-cache", "--no-cache", "-U"}, word)
	})
}

func readCall(in *dockerfile.Instruction, command *dockerfile.Command, m manager) *call {
	options, operands := command.Options(m.valued)
	if len(operands) < 2 {
		return nil
	}
	has := func(names ...string) bool { _, found := dockerfile.Find(options, names...); return found }
	verb := command.Args[operands[0]].String()
	if !slices.Contains(m.installs, verb) && !slices.Contains(m.upgrades, verb) {
		return nil
	}
	c := &call{Command: command, in: in, manager: m, upgradeOnly: slices.Contains(m.upgrades, verb) || has("--only-upgrade"), astray: has(strings.Fields(m.astray)...)}
	for _, i := range operands[1:] {
		c.items = append(c.items, readItem(c, i))
	}
	network, _ := in.Flag("network")
	c.hospitable = command.Certain && !command.Nested && !c.astray && c.items[len(c.items)-1].place().End > 0 && network.String() != "none"
	if m.kind == finding.APK {
		c.hospitable = c.hospitable && !c.upgradeOnly && !has("-t", "--virtual")
	} else {
		c.hospitable = c.hospitable && (c.upgradeOnly || m.installUpgrades)
	}
	return c
}
