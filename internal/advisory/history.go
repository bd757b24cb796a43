package advisory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
)

// History is every known vulnerability of one package.
type History struct {
	pkg             Package
	order           Order
	vulnerabilities []*vulnerability
}

// vulnerability is the records that are aliases of one another.
type vulnerability struct {
	records  []Record
	names    []string
	affected []Affected
	rating   rating
}

func newHistory(pkg Package, records []Record) History {
	h := History{pkg: pkg, order: OrderOf(EcosystemNamed(pkg.Ecosystem))}
	for i := range records {
		records[i].Affected = records[i].about(pkg)
	}
	byName := map[string]*vulnerability{}
	for _, record := range splitBulletins(records) {
		if len(record.Affected) == 0 && record.bulletin == "" { // it is about another release
			continue
		}
		merged := &vulnerability{records: []Record{record}, names: record.names()}
		for _, name := range record.names() {
			if other := byName[name]; other != nil && other.records != nil {
				merged.records, merged.names = append(merged.records, other.records...), append(merged.names, other.names...)
				other.records = nil
			}
		}
		for _, name := range merged.names {
			byName[name] = merged
		}
		h.vulnerabilities = append(h.vulnerabilities, merged)
	}
	h.vulnerabilities = slices.DeleteFunc(h.vulnerabilities, func(v *vulnerability) bool { return v.records == nil })
	for _, v := range h.vulnerabilities {
		v.settle(pkg)
	}
	return h
}

func (v *vulnerability) settle(pkg Package) {
	// The ecosystem's own database leads: its ID stays the same whichever source is used.
	rank := func(r Record) int {
		if r.bulletin != "" {
			return 2
		}
		prefix, _, _ := strings.Cut(r.ID, "-")
		return slices.Index([]string{"GHSA", "CVE"}, prefix)
	}
	slices.SortFunc(v.records, func(a, b Record) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.ID, b.ID)) })
	for _, record := range v.records {
		v.rating = worse(v.rating, record.rate(pkg))
		v.affected = append(v.affected, record.Affected...)
		if record.bulletin != "" {
			v.names = append(v.names, record.bulletin)
		}
	}
	slices.Sort(v.names)
	v.names = slices.Compact(v.names)
}

func (v *vulnerability) affects(version string, order Order) bool {
	return slices.ContainsFunc(v.affected, func(a Affected) bool { return a.includes(version, order) })
}

func (v *vulnerability) fixedVersions() []string {
	var versions []string
	for _, affected := range v.affected {
		versions = append(versions, affected.fixedVersions()...)
	}
	return versions
}

func (v *vulnerability) fixAfter(version string, order Order) string {
	fixes := slices.DeleteFunc(v.fixedVersions(), func(fixed string) bool { return order(fixed, version) <= 0 || v.affects(fixed, order) })
	if len(fixes) == 0 {
		return ""
	}
	return slices.MinFunc(fixes, order)
}

// At returns one finding for each vulnerability that affects version. They
// have no place yet, and versions are spelt as the records spell them.
func (h History) At(version string) []finding.Finding {
	var findings []finding.Finding
	for _, v := range h.vulnerabilities {
		if !v.affects(version, h.order) {
			continue
		}
		lead := v.records[0]
		findings = append(findings, finding.Finding{
			ID: lead.ID, Aliases: slices.DeleteFunc(slices.Clone(v.names), func(name string) bool { return name == lead.ID }),
			Ecosystem: h.pkg.Ecosystem, Package: h.pkg.Name, Version: version, FixedIn: v.fixAfter(version, h.order),
			Severity: v.rating.severity, Score: v.rating.score, Vector: v.rating.vector, Summary: lead.Summary,
		})
	}
	return findings
}

// FixedVersions returns every version that a record names as a fix, lowest first.
func (h History) FixedVersions() []string {
	var versions []string
	for _, v := range h.vulnerabilities {
		versions = append(versions, v.fixedVersions()...)
	}
	slices.SortFunc(versions, h.order)
	return slices.Compact(versions)
}

// Imports returns the Go packages and symbols in which a vulnerability lies.
func (h History) Imports(id string) []Import {
	var imports []Import
	for _, v := range h.vulnerabilities {
		if slices.Contains(v.names, id) {
			for _, affected := range v.affected {
				imports = append(imports, affected.Ecosystem.Imports...)
			}
		}
	}
	return imports
}
