package ospackages

import (
	"context"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fixer"
)

// tidy removes what a new base makes needless, and renews the pins that would fail the build.
func (c *change) tidy(ctx context.Context) error {
	for _, call := range c.calls {
		if call.astray || c.extended[call.in] ||
			!slices.ContainsFunc(call.items, func(it *item) bool { return !c.settled[it] && (it.bound != free || call.upgradeOnly && c.BaseChanged) }) {
			continue
		}
		offers, err := c.shelf(ctx, call.image(), call.manager)
		if fixer.IsRefusal(err) {
			continue // the build will tell
		} else if err != nil {
			return err
		}
		removed := c.remove(call, offers)
		for _, it := range call.items {
			if !c.settled[it] && !slices.Contains(removed, it) {
				c.renew(it, offers[it.name])
			}
		}
	}
	return nil
}

// renew moves a pin that no version on offer meets, or that would downgrade a new base.
func (c *change) renew(it *item, o offer) {
	if o.newest == "" || it.bound != exact && it.bound != prefix || it.allows(o.newest) {
		return
	}
	why := "is no longer served"
	if slices.ContainsFunc(o.versions, it.allows) {
		base, inBase := c.inBase(it.name)
		if !c.BaseChanged || !inBase || !c.ships(it.call) || it.allows(base.Version) || !c.isBehind(it, base.Version) {
			return
		}
		why = "is older than the new base's"
	}
	if err := c.repin(it, o.newest, ""); err != nil {
		c.note(c.lineOf(it), "%s %s %s, but %s", it.name, it.version, why, err)
		return
	}
	c.note(c.lineOf(it), "%s %s %s, so the pin is now %s", it.name, it.version, why, it.spell(o.newest, ""))
}

func (c *change) isBehind(it *item, version string) bool {
	return c.manager.order(it.version.String(), it.comparable(version)) <= 0
}

// isNeedless reports whether an item only serves to get a version that the new base has.
func (c *change) isNeedless(it *item, o offer) bool {
	base, inBase := c.inBase(it.name)
	switch {
	case !c.BaseChanged || !inBase || !c.ships(it.call) || c.settled[it] || !c.standsAlone(it):
		return false
	case it.bound == free:
		return it.call.upgradeOnly && o.newest != "" && c.manager.order(base.Version, o.newest) >= 0
	}
	return (it.bound == exact || it.bound == floor) && c.isBehind(it, base.Version)
}

// standsAlone reports whether an item is a word of its own, with no variable that would be left unused.
func (j *job) standsAlone(it *item) bool {
	gap := j.gapBefore(it)
	return gap != "" && !strings.ContainsAny(gap, "#<>") && !strings.ContainsAny(string(j.Data[it.place().Start:it.place().End]), "$`") && !it.call.Nested
}

// remove takes the needless items out of a call. It never leaves one without packages, which would upgrade everything.
func (c *change) remove(call *call, offers map[string]offer) []*item {
	needless := slices.DeleteFunc(slices.Clone(call.items), func(it *item) bool { return !c.isNeedless(it, offers[it.name]) })
	if len(needless) < len(call.items) || call == c.host {
		for _, it := range needless {
			c.edits = append(c.edits, dockerfile.Edit{Start: it.call.Places[it.index-1].End, End: it.place().End})
		}
	} else if !c.removeRun(call) {
		return nil
	}
	for _, it := range needless {
		c.note(c.lineOf(it), "removed %s, which the new base makes needless", call.Args[it.index])
	}
	return needless
}

// removeRun removes a call's RUN if that does nothing else, with the USER lines that serve only it.
func (c *change) removeRun(call *call) bool {
	at := slices.Index(c.history, call.in)
	if c.needsIndexAfter(at) || slices.ContainsFunc(c.commands[call.in], func(other *dockerfile.Command) bool { return other != call.Command && !isHousekeeping(other) }) {
		return false
	}
	doomed := []*dockerfile.Instruction{call.in}
	if at >= 2 && at+1 < len(c.history) && c.history[at-1].Keyword == "USER" && c.history[at+1].Keyword == "USER" && c.userAfter(at-2) == c.userAfter(at+1) &&
		!slices.ContainsFunc(c.edits, func(e dockerfile.Edit) bool { return e.Start == c.history[at-1].End }) {
		doomed = c.history[at-1 : at+2]
	}
	for _, in := range doomed {
		c.edits = append(c.edits, dockerfile.Edit{Start: in.Start, End: in.End})
	}
	return true
}

func isHousekeeping(c *dockerfile.Command) bool {
	_, operands := c.Options("")
	switch c.Name() {
	case "set":
		return true
	case "rm":
		return !slices.ContainsFunc(operands, func(i int) bool {
			return !strings.HasPrefix(c.Args[i].String(), "/var/lib/apt/lists") && !strings.HasPrefix(c.Args[i].String(), "/var/cache/")
		})
	}
	isManager := slices.ContainsFunc(managers(), func(m manager) bool { return slices.Contains(m.programs, c.Name()) })
	return isManager && len(operands) > 0 &&
		(refreshes(c) && c.Args[operands[0]].String() == "update" || slices.Contains([]string{"clean", "makecache", "refresh"}, c.Args[operands[0]].String()))
}
