package finding

import (
	"slices"
	"strings"
)

// Except returns the findings that are not among others, which come from the same scan.
func Except(findings, others []Finding) []Finding {
	keys := make(map[Key]bool, len(others))
	for _, f := range others {
		keys[f.Key()] = true
	}
	return Select(findings, func(f Finding) bool { return !keys[f.Key()] })
}

// instance is one copy of a package. A project may install several.
type instance struct{ version, file string }

func (f Finding) instance() instance { return instance{f.Version, f.Key().File} }

// Series is the part of a version that compatible versions share, such as 2 or 0.4.
func Series(version string) string {
	major, rest, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	if minor, _, _ := strings.Cut(rest, "."); major == "0" {
		return "0." + minor
	}
	return major
}

func instancesOf(findings []Finding) map[setKey][]instance {
	instances := map[setKey][]instance{}
	for _, f := range findings {
		for _, key := range f.setKeys() {
			instances[key] = append(instances[key], f.instance())
		}
	}
	return instances
}

// Gone returns the findings of an earlier scan that a later one no longer has:
// neither in the same copy of the package, nor in one that took its place.
func Gone(before, after []Finding) []Finding {
	had, has := instancesOf(before), instancesOf(after)
	return Select(before, func(f Finding) bool {
		return !slices.ContainsFunc(f.setKeys(), func(key setKey) bool {
			return slices.ContainsFunc(has[key], func(now instance) bool {
				return slices.Contains(forerunners(now, had[key], has[key]), f.instance())
			})
		})
	})
}

// forerunners are the earlier copies that a later one may stand for.
func forerunners(now instance, had, has []instance) []instance {
	if slices.Contains(had, now) {
		return []instance{now}
	}
	vanished := slices.DeleteFunc(slices.Clone(had), func(i instance) bool { return slices.Contains(has, i) })
	for _, differs := range []func(instance) bool{
		func(i instance) bool { return i.file != now.file },
		func(i instance) bool { return Series(i.version) != Series(now.version) },
	} {
		if alike := slices.DeleteFunc(slices.Clone(vanished), differs); len(alike) > 0 {
			vanished = alike
		}
	}
	return vanished
}

// NoneNew reports whether known has the ID of each of findings.
func NoneNew(findings, known []Finding) bool {
	return !slices.ContainsFunc(findings, func(f Finding) bool { return !slices.Contains(IDs(known), f.ID) })
}
