package finding

import "slices"

// Set answers whether a project has a vulnerability in a package, whatever
// the version, the file that chooses it, or the alias that names it.
type Set map[setKey]bool

type setKey struct{ project, pkg, name string }

func (f Finding) projectKeys() []string {
	if len(f.ProjectFiles) > 0 {
		return f.ProjectFiles
	}
	return f.Projects
}

func (f Finding) setKeys() (keys []setKey) {
	for _, project := range f.projectKeys() {
		for _, name := range f.Names() {
			keys = append(keys, setKey{project, f.Package, name})
		}
	}
	return keys
}

// NewSet returns the set of findings.
func NewSet(findings []Finding) Set {
	set := Set{}
	for _, f := range findings {
		for _, key := range f.setKeys() {
			set[key] = true
		}
	}
	return set
}

func (s Set) hasIn(project string, f Finding) bool {
	return slices.ContainsFunc(f.Names(), func(name string) bool { return s[setKey{project, f.Package, name}] })
}

// Has reports whether any of f's projects has it in the set.
func (s Set) Has(f Finding) bool {
	return slices.ContainsFunc(f.projectKeys(), func(project string) bool { return s.hasIn(project, f) })
}

// New returns the findings that some project of theirs does not have in the set.
func (s Set) New(findings []Finding) []Finding {
	return Select(findings, func(f Finding) bool {
		return slices.ContainsFunc(f.projectKeys(), func(project string) bool { return !s.hasIn(project, f) })
	})
}

// Without returns the findings that the set does not have.
func (s Set) Without(findings []Finding) []Finding {
	return Select(findings, func(f Finding) bool { return !s.Has(f) })
}

// Select returns the findings that keep accepts. The result is never nil.
func Select(findings []Finding, keep func(Finding) bool) []Finding {
	kept := []Finding{}
	for _, f := range findings {
		if keep(f) {
			kept = append(kept, f)
		}
	}
	return kept
}

// Tolerable reports whether a change that clears cleared may bring in f: only
// if f has no fix and is known to be milder than something it clears.
func Tolerable(f Finding, cleared []Finding) bool {
	if f.FixedIn != "" || f.Severity == Unknown {
		return false
	}
	for _, c := range cleared {
		if c.Severity > f.Severity {
			return true
		}
	}
	return false
}

// Objection says why a new finding that is not Tolerable stops a change.
func Objection(f Finding) string {
	if f.FixedIn != "" {
		return f.ID + " in " + f.Package
	}
	return f.ID + " in " + f.Package + ", which has no fix (an ignore entry for it would accept that)"
}
