package npm

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// narrowYarn edits the lockfile's copy of each dependent's range, which Yarn believes.
func (j *job) narrowYarn(moves []move) error {
	return j.editYarn(func(entries []*npm.YarnEntry) []text.Splice {
		return recordedRanges(entries, moves, func(m move) string { return m.spec.Prefix + m.to })
	})
}

// widenYarn also files each new entry under the ranges that are to stay, since Yarn looks entries up by range.
func (j *job) widenYarn(moves []move) error {
	return j.editYarn(func(entries []*npm.YarnEntry) []text.Splice {
		holders := map[string]*npm.YarnEntry{}
		for _, entry := range entries {
			for _, descriptor := range entry.Descriptors {
				holders[descriptor] = entry
			}
		}
		changed := map[*npm.YarnEntry]bool{}
		for _, m := range moves {
			specs := []string{}
			for _, w := range m.written {
				specs = append(specs, raised(w.spec, m.to))
			}
			if m.written == nil && !m.forced {
				specs = append(specs, m.edge.Spec)
			}
			holder := holders[j.descriptor(m.edge.Alias, m.spec.Prefix+m.to)]
			for _, spec := range specs {
				if descriptor := j.descriptor(m.edge.Alias, spec); holder != nil && holders[descriptor] != holder {
					if former := holders[descriptor]; former != nil {
						former.Descriptors, changed[former] = slices.DeleteFunc(former.Descriptors, func(d string) bool { return d == descriptor }), true
					}
					holder.Descriptors, holders[descriptor], changed[holder] = append(holder.Descriptors, descriptor), holder, true
				}
			}
		}
		splices := recordedRanges(entries, moves, func(m move) string { return m.edge.Spec })
		for entry := range changed {
			if len(entry.Descriptors) == 0 {
				splices = append(splices, text.Splice{Start: entry.Start, End: entry.End})
			} else {
				splices = append(splices, text.Splice{Start: entry.Start, End: entry.Body, Text: j.heading(entry.Descriptors)})
			}
		}
		return splices
	})
}

func (j *job) editYarn(change func([]*npm.YarnEntry) []text.Splice) error {
	return j.edit(j.lock.File, func(content string) (string, error) {
		entries, err := npm.ParseYarn(j.lock.File, content)
		if err != nil {
			return "", fixer.Refuse("yarn wrote what cannot be read: %v", err)
		}
		return text.Spliced(content, change(entries)...), nil
	})
}

func recordedRanges(entries []*npm.YarnEntry, moves []move, spec func(move) string) []text.Splice {
	var splices []text.Splice
	for _, entry := range entries {
		for _, m := range moves {
			if m.written != nil || m.forced || entry.Fields["version"].Value != m.edge.From.Version || nameOf(entry) != m.edge.From.Name {
				continue
			}
			for _, recorded := range entry.Dependencies {
				if recorded.Name == m.edge.Alias {
					splices = append(splices, text.Splice{Start: recorded.Start, End: recorded.End, Text: quoteJSON(spec(m))})
				}
			}
		}
	}
	return splices
}

func nameOf(entry *npm.YarnEntry) string {
	if len(entry.Descriptors) == 0 {
		return ""
	}
	return npm.ParseSpec(npm.SplitName(entry.Descriptors[0])).Name
}

func (j *job) descriptor(alias, spec string) string {
	if j.lock.IsBerry() && !strings.Contains(spec, ":") {
		return alias + "@npm:" + spec
	}
	return alias + "@" + spec
}

func (j *job) heading(descriptors []string) string {
	descriptors = slices.Sorted(slices.Values(descriptors))
	if j.lock.IsBerry() {
		return "? " + quoteJSON(strings.Join(descriptors, ", ")) + "\n:\n" // YAML's form for a key of any length
	}
	for i, descriptor := range descriptors {
		if descriptor[0] < 'A' || strings.ContainsAny(descriptor, `: \",[]`) {
			descriptors[i] = quoteJSON(descriptor)
		}
	}
	return strings.Join(descriptors, ", ") + ":\n"
}

const archiveMark = "::__archiveUrl="

func tidyYarn(old, now *npm.Lock, style addressStyle) (string, error) {
	were, _ := npm.ParseYarn(old.File, old.Text) // both have been read before
	are, _ := npm.ParseYarn(now.File, now.Text)
	var splices []text.Splice
	if old.IsBerry() {
		// Berry records an address only where a mirror links to another host than itself.
		for _, entry := range are {
			resolution := entry.Fields["resolution"]
			if plain, address, marked := strings.Cut(resolution.Value, archiveMark); marked && !strings.Contains(old.Text, archiveMark) && strings.HasSuffix(address, "-"+entry.Fields["version"].Value+".tgz") && style.registry.scoped(nameOf(entry)) == nil {
				splices = append(splices, text.Splice{Start: resolution.Start, End: resolution.End, Text: quoteJSON(plain)})
			}
		}
		return text.Spliced(now.Text, splices...), nil
	}
	bodies := map[string]string{}
	for _, entry := range were {
		if base, _ := splitAddress(nameOf(entry), entry.Fields["resolved"].Value); base != "" {
			style.learn(nameOf(entry), entry.Fields["resolved"].Value)
			bodies[nameOf(entry)+" "+entry.Fields["version"].Value] = old.Text[entry.Body:entry.End]
		}
	}
	for _, entry := range are {
		resolved := entry.Fields["resolved"]
		if base, _ := splitAddress(nameOf(entry), resolved.Value); base == "" {
			continue
		}
		if body, existed := bodies[nameOf(entry)+" "+entry.Fields["version"].Value]; existed {
			splices = append(splices, text.Splice{Start: entry.Body, End: entry.End, Text: body})
		} else {
			splices = append(splices, text.Splice{Start: resolved.Start, End: resolved.End, Text: quoteJSON(style.restyle(nameOf(entry), resolved.Value))})
		}
	}
	return text.Spliced(now.Text, splices...), nil
}

// noteZeroInstall is for a project that commits Yarn's archives or loader. A patch carries no binary file.
func (j *job) noteZeroInstall() {
	if j.lock.IsBerry() && slices.ContainsFunc(j.bench.Files.Paths(), func(name string) bool {
		return name == j.lock.Path(".pnp.cjs") || tree.Within(name, j.lock.Path(".yarn/cache")) && strings.HasSuffix(name, ".zip")
	}) {
		j.bench.Notef("what Yarn generates from %s is committed; run `yarn install` after applying the change, and commit that too", j.lock.File)
	}
}
