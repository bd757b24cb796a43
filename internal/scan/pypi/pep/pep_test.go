package pep

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAllows(t *testing.T) {
	for constraint, versions := range map[Constraint][2]string{
		"":                   {"1 0.1a1", ""},
		"*":                  {"1", ""},
		"==1.2":              {"1.2.0 1.2+local", "1.2.1 1.2.post1"},
		"== 1.2.*":           {"1.2 1.2.9", "1.20 1.3"},
		">=1.2,!=1.4.*,<2":   {"1.2 1.10", "1.1 1.4.2 2.0"},
		">1!=3":              {"2", "1 3"},
		"~=1.2":              {"1.9", "1.1 2"},
		"~=1.2.3":            {"1.2.9", "1.3"},
		"^1.2":               {"1.9", "2"},
		"^0.2.3":             {"0.2.9", "0.3"},
		"~1.2.3":             {"1.2.9", "1.3"},
		"1.2.3":              {"1.2.3", "1.2.4"},
		"~2.7 || >=3.6 <4.0": {"2.7.18 3.11", "3.5 4"},
	} {
		for i, want := range []bool{true, false} {
			for version := range strings.FieldsSeq(versions[i]) {
				if constraint.Allows(version) != want {
					t.Errorf("%q allows %s: %v", constraint, version, !want)
				}
			}
		}
	}
}

func TestRaised(t *testing.T) {
	for old, want := range map[Constraint]Constraint{
		"==1.2.3": "==2.5.1", "1.2.3": "2.5.1", "== 1.2.*": "== 2.5.*", "~=1.2": "~=2.5", "~=1.2.0": "~=2.5.1", "^1.2": "^2.5.1", "~1.2": "~2.5.1",
		">=1, <2": ">=1, <3", ">=1,<1.3": ">=1,<2.6", "<2.0.0,!=1.4": "<3.0.0,!=1.4", "<=1.9": "<=2.5.1", "^0.9 || ^1.0": "^0.9 || ^2.5.1",
		">=1": ">=1", "<3": "<3", "==1.0": "==1.0",
	} {
		if got := old.Raised("1.2.3", "2.5.1"); got != want {
			t.Errorf("%q became %q, want %q", old, got, want)
		}
	}
}

func TestFloor(t *testing.T) {
	for constraint, want := range map[Constraint]string{">=2.7, !=3.0.*, <4": "2.7", "^3.10 || ~3.8": "3.8", "==3.11.*": "3.11", "<4": "", "*": ""} {
		if got := constraint.Floor(); got != want {
			t.Errorf("the floor of %q is %q", constraint, got)
		}
	}
}

func TestARaisedConstraintAllowsItsTarget(t *testing.T) {
	version := rapid.Custom(func(t *rapid.T) string {
		return release{numbers: rapid.SliceOfN(rapid.IntRange(0, 3), 2, 4).Draw(t, "numbers")}.String()
	})
	clause := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf(rapid.SampledFrom([]string{"==%s", "==%s.*", "~=%s", "^%s", "~%s", "<%s", "<= %s", ">=%s"}).Draw(t, "form"), version.Draw(t, "bound"))
	})
	rapid.Check(t, func(t *rapid.T) {
		from, to := version.Draw(t, "from"), version.Draw(t, "to")+rapid.SampledFrom([]string{"", ".post1"}).Draw(t, "suffix")
		old := Constraint(strings.Join(rapid.SliceOfN(clause, 1, 2).Draw(t, "clauses"), ", "))
		raised := old.Raised(from, to)
		if !old.Allows(from) || old.Allows(to) {
			if raised != old {
				t.Fatalf("%q became %q for no reason", old, raised)
			}
		} else if Compare(from, to) < 0 && !raised.Allows(to) {
			t.Fatalf("%q became %q", old, raised)
		}
	})
}

func FuzzRequirement(f *testing.F) {
	for _, seed := range []string{"A_b [x,y] (>=1.0, <2) ; os_name == 'nt'", "a @ file:///b", "a==1!2.0.*", "a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		Constraint(line).Raised("1", "2")
		Constraint(line).Floor()
		if r, ok := ParseRequirement(line); ok && !strings.HasPrefix(line[r.At:], string(r.Constraint)) {
			t.Errorf("%q is not at %d", r.Constraint, r.At)
		}
	})
}
