package advisory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/osv-scalibr/semantic"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// OSV's names of the ecosystems that caulk fixes.
const (
	Go     = "Go"
	NPM    = "npm"
	PyPI   = "PyPI"
	Crates = "crates.io"
	Maven  = "Maven"
)

// Order compares two versions of one ecosystem.
type Order func(a, b string) int

// OrderOf returns an ecosystem's order. A version it cannot read compares as text.
func OrderOf(ecosystem string) Order {
	return func(a, b string) int {
		if ecosystem == Go {
			// The common case, and ten times as fast as the general parser.
			if va, vb := "v"+strings.TrimPrefix(a, "v"), "v"+strings.TrimPrefix(b, "v"); semver.IsValid(va) && semver.IsValid(vb) {
				return semver.Compare(va, vb)
			}
		}
		if parsed, err := semantic.Parse(a, ecosystem); err == nil {
			if result, err := parsed.CompareStr(b); err == nil {
				return result
			}
		}
		return strings.Compare(a, b)
	}
}

// mayBeEqual spares parsing the hundreds of versions that a record can list. Two
// spellings of one version differ only in zeros, letters, signs and what follows a plus.
func mayBeEqual(a, b string) bool {
	const telling = "123456789+"
	for {
		i, j := strings.IndexAny(a, telling), strings.IndexAny(b, telling)
		if aEnds, bEnds := i < 0 || a[i] == '+', j < 0 || b[j] == '+'; aEnds || bEnds || a[i] != b[j] {
			return aEnds && bEnds
		}
		a, b = a[i+1:], b[j+1:]
	}
}

// includes follows the evaluation rules of the OSV schema.
func (a Affected) includes(version string, order Order) bool {
	if slices.ContainsFunc(a.Versions, func(listed string) bool { return mayBeEqual(version, listed) && order(version, listed) == 0 }) {
		return true
	}
	return slices.ContainsFunc(a.Ranges, func(r Range) bool {
		switch strings.ToUpper(r.Type) {
		case "SEMVER":
			return r.includes(version, OrderOf(Go))
		case "ECOSYSTEM":
			return r.includes(version, order)
		case "GIT":
			return r.namesCommitOf(version)
		}
		return false
	})
}

func (e Event) version() string { return cmp.Or(e.Introduced, e.Fixed, e.LastAffected) }

// rank orders events at one version: a range may end where the next begins,
// and may begin where it is last affected.
func (e Event) rank() int {
	switch {
	case e.Fixed != "":
		return 0
	case e.Introduced != "":
		return 1
	}
	return 2
}

func (r Range) includes(version string, order Order) bool {
	if !r.beforeLimits(version, order) {
		return false
	}
	// The latest event that has taken effect decides; events need not be sorted.
	var latest Event
	for _, e := range r.Events {
		if e.version() == "" || !e.appliesTo(version, order) {
			continue
		}
		if latest.version() == "" || latest.Introduced == "0" ||
			e.Introduced != "0" && cmp.Or(order(e.version(), latest.version()), e.rank()-latest.rank()) > 0 {
			latest = e
		}
	}
	return latest.Introduced != ""
}

func (e Event) appliesTo(version string, order Order) bool {
	switch {
	case e.Introduced == "0":
		return true
	case e.LastAffected != "":
		return order(version, e.LastAffected) > 0
	}
	return order(version, e.version()) >= 0
}

func (r Range) beforeLimits(version string, order Order) bool {
	limited := false
	for _, e := range r.Events {
		if e.Limit != "" {
			if limited = true; strings.Contains(e.Limit, "*") || order(version, e.Limit) < 0 {
				return true
			}
		}
	}
	return !limited
}

// namesCommitOf is all that a GIT range says without the repository's history:
// whether a pseudo-version is at one of its affected ends. OSV lists the tags
// between them under versions.
func (r Range) namesCommitOf(version string) bool {
	commit, err := module.PseudoVersionRev("v" + strings.TrimPrefix(version, "v"))
	return err == nil && slices.ContainsFunc(r.Events, func(e Event) bool {
		return strings.HasPrefix(cmp.Or(e.Introduced, e.LastAffected), commit)
	})
}

func (a Affected) fixedVersions() []string {
	var versions []string
	for _, r := range a.Ranges {
		for _, e := range r.Events {
			if e.Fixed != "" && !strings.EqualFold(r.Type, "GIT") {
				versions = append(versions, e.Fixed)
			}
		}
	}
	return versions
}
