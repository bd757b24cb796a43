package purl

import (
	"cmp"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/caulk-project/caulk/internal/finding"
)

type distribution struct {
	// id is os-release's name for it, and ecosystem OSV's.
	id, ecosystem string
	kind          finding.Kind
}

var distributions = [...]distribution{
	{"debian", "Debian", finding.Deb}, {"ubuntu", "Ubuntu", finding.Deb},
	{"alpine", "Alpine", finding.APK}, {"wolfi", "Wolfi", finding.APK}, {"chainguard", "Chainguard", finding.APK},
	{"minimos", "MinimOS", finding.APK}, {"alpaquita", "Alpaquita", finding.APK},
	{"rhel", "Red Hat", finding.RPM}, {"rocky", "Rocky Linux", finding.RPM}, {"almalinux", "AlmaLinux", finding.RPM},
	{"opensuse-leap", "openSUSE", finding.RPM}, {"sles", "SUSE", finding.RPM}, {"mageia", "Mageia", finding.RPM}, {"openeuler", "openEuler", finding.RPM},
}

// KindIn returns the kind of a distribution's own packages.
func KindIn(ecosystem string) (finding.Kind, bool) {
	d, isKnown := distributionOf(ecosystem)
	return d.kind, isKnown
}

func distributionOf(ecosystem string) (distribution, bool) {
	name, _, _ := strings.Cut(ecosystem, ":")
	for _, d := range distributions {
		if d.ecosystem == name {
			return d, true
		}
	}
	return distribution{}, false
}

// System returns os-release's ID and VERSION_ID for an ecosystem, as far as its name tells them.
func System(ecosystem string) (id, release string) {
	name, rest, _ := strings.Cut(ecosystem, ":")
	d, _ := distributionOf(ecosystem)
	for word := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == ':' || r == ' ' }) {
		if word = strings.TrimPrefix(word, "v"); word != "" && isDigit(rune(word[0])) {
			if _, pack, ok := strings.Cut(rest, " SP"); ok {
				word += "." + pack
			}
			return cmp.Or(d.id, strings.ToLower(name)), word
		}
	}
	return cmp.Or(d.id, strings.ToLower(name)), ""
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

// qualify writes what Syft would, since other scanners read that.
func (d distribution) qualify(u *packageurl.PackageURL, p finding.Package) {
	qualifiers := map[string]string{"distro": d.id}
	if _, release := System(p.Ecosystem); release != "" {
		qualifiers["distro"] += "-" + release
	}
	if epoch, version, ok := strings.Cut(p.Version, ":"); ok && d.kind == finding.RPM {
		qualifiers["epoch"], u.Version = epoch, version
	}
	switch source := cmp.Or(p.Source, p.Name); {
	case d.kind == finding.RPM && p.Source != "":
		version := cmp.Or(p.SourceVersion, p.Version)
		qualifiers["upstream"] = source + "-" + version[strings.Index(version, ":")+1:] + ".src.rpm"
	case p.SourceVersion != "" && p.SourceVersion != p.Version:
		qualifiers["upstream"] = source + "@" + p.SourceVersion
	case source != p.Name:
		qualifiers["upstream"] = source
	}
	u.Namespace, u.Qualifiers = d.id, packageurl.QualifiersFromMap(qualifiers)
}

// Upstream returns the source package that the URL names, and its version if that differs.
func (u URL) Upstream() (name, version string) {
	upstream := u.Qualifiers["upstream"]
	if file, ok := strings.CutSuffix(upstream, ".src.rpm"); ok {
		// NAME-VERSION-RELEASE lacks the epoch, so the package's own version is the better one.
		parts := strings.Split(file, "-")
		return strings.Join(parts[:max(len(parts)-2, 1)], "-"), ""
	}
	name, version, _ = strings.Cut(upstream, "@")
	return name, version
}

// System returns the distribution and the release that the URL names. The
// qualifier is written as debian-12, 3.19.1, bookworm or opensuse-leap-15.5.
func (u URL) System() (id, release string) {
	distro := strings.ToLower(u.Qualifiers["distro"])
	words := strings.Split(distro, "-")
	for i, word := range words {
		if word != "" && isDigit(rune(word[0])) {
			return cmp.Or(strings.Join(words[:i], "-"), u.Vendor), strings.Join(words[i:], "-")
		}
	}
	return u.Vendor, ReleaseNamed(words[len(words)-1])
}

// ReleaseNamed returns the number of a Debian or Ubuntu release, or "".
func ReleaseNamed(codename string) string {
	return map[string]string{
		"stretch": "9", "buster": "10", "bullseye": "11", "bookworm": "12", "trixie": "13", "forky": "14", "duke": "15",
		"xenial": "16.04", "bionic": "18.04", "focal": "20.04", "jammy": "22.04", "noble": "24.04", "resolute": "26.04",
	}[codename]
}
