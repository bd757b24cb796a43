package finding

import (
	"slices"
	"strings"
	"testing"
)

// copiesOf takes "VERSION" or "VERSION in LOCKFILE".
func copiesOf(versions ...string) (findings []Finding) {
	for _, version := range versions {
		version, file, _ := strings.Cut(version, " in ")
		findings = append(findings, Finding{ID: "X-1", Package: "lib", Version: version, Projects: []string{"."}, ProjectFiles: []string{file}})
	}
	return findings
}

func TestGone(t *testing.T) {
	for name, c := range map[string]struct{ before, after, gone []string }{
		"fixed":                             {[]string{"1.0.0"}, nil, []string{"1.0.0"}},
		"raised too little":                 {[]string{"1.0.0"}, []string{"1.1.0"}, nil},
		"raised by a major, to no avail":    {[]string{"1.0.0"}, []string{"2.0.0"}, nil},
		"two majors of three":               {[]string{"5.0.0", "6.0.0", "7.0.0"}, []string{"6.0.0"}, []string{"5.0.0", "7.0.0"}},
		"one fixed, one raised too little":  {[]string{"0.5.0", "0.6.0"}, []string{"0.6.1"}, []string{"0.5.0"}},
		"merged into a copy that was there": {[]string{"1.0.0", "1.2.0"}, []string{"1.2.0"}, []string{"1.0.0"}},
		"in one lockfile of two":            {[]string{"1.0.0 in a", "1.0.1 in b"}, []string{"1.0.1 in b"}, []string{"1.0.0"}},
	} {
		var gone []string
		for _, f := range Gone(copiesOf(c.before...), copiesOf(c.after...)) {
			gone = append(gone, f.Version)
		}
		if !slices.Equal(gone, c.gone) {
			t.Errorf("%s: %v are gone, want %v", name, gone, c.gone)
		}
	}
}
