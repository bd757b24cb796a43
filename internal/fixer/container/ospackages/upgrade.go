package ospackages

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
)

// change gathers the edits of one Apply.
type change struct {
	*job
	edits []dockerfile.Edit
	notes []string
	// settled items are needed for a bump, and host is the call that got more.
	settled map[*item]bool
	host    *call
}

func (j *job) change() *change { return &change{job: j, settled: map[*item]bool{}} }

func (c *change) note(line int, format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf("%s:%d: %s", c.Path, line, fmt.Sprintf(format, args...)))
}

// need is a version of a source package that the image must reach.
type need struct {
	version string
	// sameRelease is false if the base moved to a release whose fixed versions are others.
	sameRelease bool
	vulnerable  string
}

func (c *change) upgrade(ctx context.Context, bumps []fixer.Bump) error {
	var words []string
	for _, bump := range bumps {
		i := slices.IndexFunc(c.sources, func(src source) bool { return slices.ContainsFunc(src.findings, bump.IsFor) })
		if i < 0 {
			return fmt.Errorf("the findings of %s are missing", bump)
		}
		if c.manager.name == "" {
			continue // a new base without one has only what it came with
		}
		covered := finding.Select(c.sources[i].findings, bump.IsFor)
		n := need{c.needed(covered), c.isRelease(covered[0].Ecosystem), bump.From}
		for _, name := range c.binariesOf(c.sources[i]) {
			word, err := c.raise(ctx, name, n)
			if err != nil {
				return err
			}
			if word != "" {
				words = append(words, word)
			}
		}
	}
	if len(words) == 0 {
		return nil
	}
	return c.add(distinct(words))
}

func (j *job) isRelease(ecosystem string) bool {
	return !j.BaseChanged || slices.ContainsFunc(j.Base.Packages, func(p finding.Package) bool { return p.Ecosystem == ecosystem })
}

// raise renews a package's pins, or returns the word that upgrades it if it still needs one.
func (c *change) raise(ctx context.Context, name string, n need) (string, error) {
	base, inBase := c.inBase(name)
	items := c.itemsFor(name)
	if inBase && n.sameRelease && c.manager.order(cmp.Or(base.SourceVersion, base.Version), n.version) >= 0 && (c.BaseChanged || len(items) == 0) || !inBase && len(items) == 0 {
		return "", nil
	}
	offers, err := c.shelf(ctx, c.image, c.manager)
	if err != nil && (!fixer.IsRefusal(err) || c.setup == 0) {
		return "", err
	}
	o := offers[name]
	if !n.sameRelease {
		if o.newest == "" || inBase && c.manager.order(o.newest, base.Version) <= 0 {
			return "", nil
		}
		n.version = o.source
	} else if o.newest == "" || c.manager.order(o.source, n.version) < 0 {
		if err == nil && !c.seesMore() {
			return "", fixer.Refusal(fmt.Sprintf("the repositories of %s do not have %s %s", c.image, name, n.version))
		}
		o.newest = n.version
	}
	upgraded := !inBase
	for _, it := range items {
		c.settled[it] = true
		if it.bound == free {
			upgraded = upgraded || it.call.Certain && !it.call.astray && (it.call.upgradeOnly || it.call.manager.installUpgrades) && c.follows(it.call)
		} else if upgraded = true; !it.allows(o.newest) || it.allows(n.vulnerable) || inBase && it.allows(base.Version) {
			if err := c.repin(it, o.newest, cmp.Or(base.Version, n.vulnerable)); err != nil {
				return "", err
			}
		}
	}
	return c.wordFor(name, n.version, upgraded)
}

func (c *change) wordFor(name, version string, upgraded bool) (string, error) {
	switch {
	case upgraded:
		return "", nil
	case !isName(name) || !dockerfile.IsPlain(version):
		return "", fixer.Refusal(fmt.Sprintf("%q %q is no package name and version", name, version))
	case c.manager.kind == finding.APK: // apk add leaves an installed package alone, unless it is too old
		return "'" + name + ">=" + version + "'", nil
	}
	return name, nil
}

func (j *job) itemsFor(name string) []*item {
	var items []*item
	for _, call := range j.calls {
		for _, it := range call.items {
			if it.name == name && j.ships(call) {
				items = append(items, it)
			}
		}
	}
	return items
}

func (c *change) repin(it *item, version, avoid string) error {
	if it.bound == ceiling {
		return fixer.Refusal(fmt.Sprintf("%s:%d holds %s below %s; lift that limit", c.Path, c.lineOf(it), it.name, it.version))
	}
	edits, err := it.version.Become(it.spell(version, avoid))
	if err != nil {
		return fixer.Refusal(fmt.Sprintf("the pin of %s in %s:%d cannot become %s: %s", it.name, c.Path, c.lineOf(it), version, err))
	}
	c.edits = append(c.edits, edits...)
	return nil
}

// add upgrades packages of the base: in a call that is there, or else in a RUN of their own.
func (c *change) add(words []string) error {
	for _, call := range c.calls {
		if call.hospitable && call.manager.kind == c.manager.kind && c.follows(call) && (c.host == nil || call.upgradeOnly && !c.host.upgradeOnly) {
			c.host = call
		}
	}
	if c.host == nil {
		return c.addRun(words)
	}
	last := c.host.items[len(c.host.items)-1]
	gap := c.gapBefore(last)
	if !strings.Contains(gap, "\n") || strings.Contains(gap, "#") {
		gap = " "
	}
	c.edits = append(c.edits, dockerfile.Edit{Start: last.place().End, End: last.place().End, Text: gap + strings.Join(words, gap)})
	return nil
}

// gapBefore returns what stands between an item and the word before it.
func (j *job) gapBefore(it *item) string {
	if before := it.call.Places[it.index-1]; before.End > 0 && before.End < it.place().Start {
		return string(j.Data[before.End:it.place().Start])
	}
	return ""
}
