package maven

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/maven"
)

// way is one edit that might move a node, given a version for it to write.
type way struct {
	// of is the artifact whose version is written.
	of maven.Coordinates
	// shared is how many leading numbers the new version must have in common
	// with the old one. If it is 0, only the bump's own version is tried.
	shared int
	file   string
	edit   func(data []byte, version string) []byte
	// note tells the reviewer what was done, unless it speaks for itself.
	note func(version string) string
}

// waysFor lists the edits for a node, the most natural first.
func waysFor(m maven.Module, n *maven.Node) []way {
	own, suppliers := n.Sources[0], n.Sources[1:]
	ways := inPlace(own)
	for _, supplier := range suppliers {
		shared := 1
		if isParent(supplier) { // it sets far more than this version, so it takes only a small step at first
			shared = 2
		}
		ways = append(ways, forSakeOf(n, shared, inPlace(supplier))...)
	}
	ways = append(ways, overriding(m, own)...)
	for _, supplier := range suppliers {
		if ways = append(ways, forSakeOf(n, 1, overriding(m, supplier))...); isParent(supplier) {
			ways = append(ways, forSakeOf(n, 1, inPlace(supplier))...)
		}
	}
	if direct := nearestOutside(n); direct != n && len(suppliers) == 0 {
		for _, source := range direct.Sources {
			if !isParent(source) {
				ways = append(ways, forSakeOf(n, 1, inPlace(source))...)
			}
		}
	}
	for _, pom := range slices.Backward(m.POMs) {
		ways = append(ways, pin(pom, n))
	}
	return ways
}

func isParent(v maven.Version) bool { return v.Written != nil && v.Written.Parent.Name == "parent" }

// nearestOutside returns the first node on the way to n that is no module of the build.
func nearestOutside(n *maven.Node) *maven.Node {
	for n.Parent != nil && !n.Parent.InBuild {
		n = n.Parent
	}
	return n
}

// inPlace changes a version where the repository defines it: in its property, or else only for this artifact.
func inPlace(v maven.Version) []way {
	var ways []way
	if definition := v.Definition(); len(v.Properties) > 0 && definition.IsLocal() {
		ways = append(ways, way{of: v.Coordinates, file: definition.File, edit: func(data []byte, version string) []byte {
			return withText(data, definition, valueFor(v, version))
		}})
	}
	if v.Written.IsLocal() {
		w := way{of: v.Coordinates, file: v.Written.File, edit: func(data []byte, version string) []byte {
			return withText(data, v.Written, sameKind(v, version))
		}}
		if len(v.Properties) > 0 {
			w.note = func(string) string {
				return fmt.Sprintf("%s gets a version of its own, and no longer follows the property %s.", v.Name, v.Properties[0].Name)
			}
		}
		ways = append(ways, w)
	}
	return ways
}

// sameKind keeps a hard requirement, such as [1.0], hard.
func sameKind(v maven.Version, version string) string {
	if maven.IsRange(v.Version) && !strings.Contains(v.Version, ",") {
		return "[" + version + "]"
	}
	return version
}

func valueFor(v maven.Version, version string) string {
	return strings.TrimSuffix(strings.TrimPrefix(sameKind(v, version), v.Prefix), v.Suffix)
}

// overriding redefines the property by which a downloaded parent sets a version.
func overriding(m maven.Module, v maven.Version) []way {
	if !v.Overridable || len(v.Properties) == 0 || v.Definition().IsLocal() {
		return nil
	}
	pom, name := m.POMs[len(m.POMs)-1], v.Definition().Name
	return []way{{
		of: v.Coordinates, file: pom.File,
		edit: func(data []byte, version string) []byte {
			return withChild(data, pom, []string{"properties"}, node{name: name, text: valueFor(v, version)})
		},
		note: func(string) string {
			return fmt.Sprintf("%s now overrides its parent's property %s. Remove that once the parent has caught up.", pom.File, name)
		},
	}}
}

func forSakeOf(n *maven.Node, shared int, ways []way) []way {
	for i, w := range ways {
		if ways[i].shared = shared; w.note == nil {
			ways[i].note = func(version string) string {
				return fmt.Sprintf("%s goes to %s, since it decides the version of %s.", w.of.Name, version, n.Name)
			}
		}
	}
	return ways
}

func pin(pom *maven.Element, n *maven.Node) way {
	return way{
		of: n.Coordinates, file: pom.File,
		edit: func(data []byte, version string) []byte {
			return withChild(data, pom, []string{"dependencyManagement", "dependencies"}, managementOf(n, version))
		},
		note: func(string) string {
			return fmt.Sprintf("%s now sets the version of %s under dependencyManagement, since no near release of what brings it in helps. Projects that depend on this one do not inherit that.", pom.File, n.Name)
		},
	}
}
