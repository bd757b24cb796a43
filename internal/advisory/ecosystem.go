package advisory

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

func distributions() []string {
	return []string{
		"Debian", "Ubuntu", "Alpine", "Wolfi", "Chainguard", "MinimOS", "Alpaquita",
		"Red Hat", "Rocky Linux", "AlmaLinux", "SUSE", "openSUSE", "Mageia", "openEuler",
	}
}

func languages() []string {
	return []string{Go, NPM, PyPI, Crates, Maven, "RubyGems", "NuGet", "Packagist", "Hex", "Pub", "Hackage", "CRAN", "SwiftURL", "ConanCenter", "Bitnami"}
}

// IsKnown reports whether OSV has an ecosystem, and caulk the order of its versions.
func IsKnown(ecosystem string) bool {
	return IsDistribution(ecosystem) || slices.Contains(languages(), EcosystemNamed(ecosystem))
}

// Family drops the release from an ecosystem such as "Debian:12".
func Family(ecosystem string) string {
	name, _, _ := strings.Cut(ecosystem, ":")
	return name
}

// EcosystemNamed returns the family of an ecosystem, and corrects the letter case of a well-known one.
func EcosystemNamed(name string) string {
	name = Family(name)
	for _, known := range append(distributions(), languages()...) {
		if strings.EqualFold(name, known) {
			return known
		}
	}
	return name
}

// IsDistribution reports whether an ecosystem is a Linux distribution, or a release of one.
func IsDistribution(ecosystem string) bool {
	return slices.Contains(distributions(), EcosystemNamed(ecosystem))
}

// NormalName is the same for all the spellings that an ecosystem takes for one package.
func NormalName(ecosystem, name string) string {
	switch {
	case strings.EqualFold(ecosystem, PyPI): // PEP 503
		return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '_' || r == '.' }), "-")
	case strings.EqualFold(ecosystem, "NuGet"), strings.EqualFold(ecosystem, "Packagist"):
		return strings.ToLower(name)
	}
	return name
}

// releaseOf is the same for all the names under which OSV files one release:
// Red Hat's repositories and SUSE's modules each have their own.
func releaseOf(ecosystem string) string {
	const redHat, suseModule = "red hat:enterprise_linux:", "suse:linux enterprise module for "
	release := strings.TrimSuffix(strings.ToLower(ecosystem), ":lts")
	if version, ok := strings.CutPrefix(release, redHat); ok {
		major, _, _ := strings.Cut(Family(version), ".")
		return redHat + major
	}
	if at := strings.LastIndex(release, " 1"); at > 0 && strings.HasPrefix(release, suseModule) {
		return "suse:linux enterprise server" + release[at:]
	}
	return release
}

// extended is where Ubuntu files what only its paid support fixes in a release.
func extended(release string) string { return strings.Replace(release, "ubuntu:", "ubuntu:pro:", 1) }

// about returns what the record says of one package in one release.
func (r Record) about(pkg Package) []Affected {
	name, release := NormalName(pkg.Ecosystem, pkg.Name), releaseOf(pkg.Ecosystem)
	var found []Affected
	for _, release := range slices.Compact([]string{release, extended(release)}) {
		for _, a := range r.Affected {
			isFlaw := a.Database.Informational == "" || a.Database.Informational == "unsound"
			if isFlaw && releaseOf(a.Package.Ecosystem) == release && NormalName(pkg.Ecosystem, a.Package.Name) == name {
				found = append(found, a)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// Distribution returns OSV's name for the system with an os-release file's ID
// and VERSION_ID, such as "Debian:12". One that OSV lacks keeps its ID.
func Distribution(id, version string) string {
	major, rest, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	minor, _, _ := strings.Cut(rest, ".")
	name := func(family, release string) string {
		if version == "" {
			return family
		}
		return family + ":" + release
	}
	switch id = strings.ToLower(id); id {
	case "debian":
		return name("Debian", major)
	case "ubuntu":
		if year, err := strconv.Atoi(major); err == nil && year%2 == 0 && minor == "04" {
			return "Ubuntu:" + major + ".04:LTS"
		}
		return name("Ubuntu", major+"."+minor)
	case "alpine":
		return name("Alpine", "v"+major+"."+minor)
	case "wolfi", "chainguard", "minimos":
		return EcosystemNamed(id)
	case "rhel", "redhat":
		return name("Red Hat", "enterprise_linux:"+major)
	case "rocky":
		return name("Rocky Linux", major)
	case "almalinux", "alma":
		return name("AlmaLinux", major)
	case "sles", "sles_sap", "suse":
		return name("SUSE", strings.TrimSuffix("Linux Enterprise Server "+major+" SP"+cmp.Or(minor, "0"), " SP0"))
	case "opensuse-leap":
		return name("openSUSE", "Leap "+version)
	case "opensuse-tumbleweed":
		return "openSUSE:Tumbleweed"
	}
	return name(EcosystemNamed(id), version)
}
