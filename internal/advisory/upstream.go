package advisory

import (
	"slices"
	"strings"
)

// cveIn returns the CVE that a name such as DEBIAN-CVE-2024-1 is made from, or "".
func cveIn(name string) string {
	if at := strings.Index(name, "CVE-"); at == 0 || at > 0 && name[at-1] == '-' {
		return name[at:]
	}
	return ""
}

func cvesIn(names []string) []string {
	var cves []string
	for _, name := range names {
		if cve := cveIn(name); cve != "" {
			cves = append(cves, cve)
		}
	}
	slices.Sort(cves)
	return slices.Compact(cves)
}

// settleNames makes aliases of the upstream names of a record about one flaw.
// A bulletin about several, such as a DSA, keeps just those as its Upstream.
func (r *Record) settleNames() {
	names, related := r.Upstream, r.Related
	r.Upstream, r.Related = nil, nil
	if slices.ContainsFunc(r.Affected, func(a Affected) bool { return IsDistribution(a.Package.Ecosystem) }) {
		// Before OSV had the field, distributions used these.
		if names, r.Aliases = append(names, r.Aliases...), nil; len(names) == 0 && cveIn(r.ID) == "" {
			names = cvesIn(related)
		}
	}
	flaws := cvesIn(names)
	if len(flaws) == 0 {
		flaws = slices.Compact(slices.Sorted(slices.Values(names)))
	}
	switch own := cveIn(r.ID); {
	case len(flaws) <= 1:
		r.Aliases = append(r.Aliases, names...)
	case own != "":
		r.Aliases = append(r.Aliases, own)
	default:
		r.Upstream = flaws
	}
}

// splitBulletins replaces each bulletin with a record for each of its flaws, so
// that ignoring one hides no other. Where the distribution has a record of the
// flaw itself, that one knows better which versions have it.
func splitBulletins(records []Record) []Record {
	described := map[string]bool{}
	for _, r := range records {
		described[cveIn(r.ID)] = true
	}
	var split []Record
	for _, r := range records {
		if len(r.Upstream) == 0 {
			split = append(split, r)
		}
		for _, flaw := range r.Upstream {
			part := Record{ID: flaw, Summary: r.Summary, bulletin: r.ID}
			if !described[flaw] {
				part.Affected, part.Severity, part.Database = r.Affected, r.Severity, r.Database
			} else if len(r.Affected) == 0 {
				continue
			}
			split = append(split, part)
		}
	}
	return split
}
