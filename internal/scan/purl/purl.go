// Package purl turns package URLs, which SBOMs and VEX documents use, into the
// names that advisories use, and back.
package purl

import (
	"net/url"
	"path"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
)

// registries pairs the types of URL with OSV's ecosystems.
var registries = [...]struct{ urlType, ecosystem string }{
	{"golang", advisory.Go}, {"npm", advisory.NPM}, {"pypi", advisory.PyPI}, {"cargo", advisory.Crates}, {"maven", advisory.Maven},
	{"gem", "RubyGems"}, {"nuget", "NuGet"}, {"composer", "Packagist"}, {"pub", "Pub"}, {"hex", "Hex"},
	{"hackage", "Hackage"}, {"cran", "CRAN"}, {"swift", "SwiftURL"}, {"conan", "ConanCenter"}, {"bitnami", "Bitnami"},
}

// URL is a package URL, with its name and version as advisories spell them.
type URL struct {
	Type, Name, Version string
	// Vendor is the distribution, for one of its packages.
	Vendor     string
	Subpath    string
	Qualifiers map[string]string
}

// Parse reads a package URL.
func Parse(written string) (URL, error) {
	p, err := packageurl.FromString(strings.TrimSpace(written))
	if err != nil {
		return URL{}, err
	}
	u := URL{Type: p.Type, Name: p.Name, Version: p.Version, Subpath: p.Subpath, Qualifiers: p.Qualifiers.Map()}
	switch {
	case u.Kind().IsOS():
		u.Vendor, u.Version = p.Namespace, WithEpoch(u.Qualifiers["epoch"], p.Version)
	case p.Namespace == "":
	case p.Type == "maven":
		u.Name = p.Namespace + ":" + p.Name
	default:
		u.Name = p.Namespace + "/" + p.Name
	}
	if p.Type == "golang" {
		u.Name = asWritten(u.Name, written)
	}
	return u, nil
}

// asWritten undoes the library's lower-casing, since Go tells letter cases apart.
func asWritten(name, written string) string {
	plain, _ := url.PathUnescape(written)
	_, plain, _ = strings.Cut(plain, "/")
	if len(plain) >= len(name) && strings.EqualFold(plain[:len(name)], name) {
		return plain[:len(name)]
	}
	return name
}

// WithEpoch puts a distribution's epoch before a version that lacks one.
func WithEpoch(epoch, version string) string {
	if epoch == "" || epoch == "0" || version == "" || strings.Contains(version, ":") {
		return version
	}
	return epoch + ":" + version
}

// Kind says how such a package gets into an image.
func (u URL) Kind() finding.Kind {
	if kind := finding.Kind(u.Type); kind.IsOS() {
		return kind
	}
	if u.Type == "golang" {
		return finding.GoBinary
	}
	return finding.Library
}

// Registry is OSV's name for a language's ecosystem, and empty for any other type.
func (u URL) Registry() string {
	for _, r := range registries {
		if r.urlType == u.Type {
			return r.ecosystem
		}
	}
	return ""
}

// TypeOf returns the type of URL for an ecosystem's packages.
func TypeOf(ecosystem string) string {
	for _, r := range registries {
		if r.ecosystem == ecosystem {
			return r.urlType
		}
	}
	if d, ok := distributionOf(ecosystem); ok {
		return string(d.kind)
	}
	return "generic"
}

// Of returns the URL of a package. Its version may be empty.
func Of(p finding.Package) string {
	u := packageurl.PackageURL{Type: TypeOf(p.Ecosystem), Name: p.Name, Version: p.Version}
	if d, ok := distributionOf(p.Ecosystem); ok {
		d.qualify(&u, p)
		return u.String()
	}
	separator := "/"
	switch u.Type {
	case "maven":
		separator = ":"
	case "pypi":
		u.Name = Fold(u.Type, u.Name)
	}
	if i := strings.LastIndex(u.Name, separator); i > 0 {
		u.Namespace, u.Name = u.Name[:i], u.Name[i+1:]
	}
	return u.String()
}

// Fold returns what all spellings of a package's name have in common.
func Fold(urlType, name string) string {
	if urlType == "pypi" {
		return advisory.NormalName(advisory.PyPI, name)
	}
	return strings.ToLower(name)
}

// SplitImage takes an image's name apart. The name may also be an archive's path.
func SplitImage(name string) (repository, tag string) {
	repository, _, _ = strings.Cut(name, "@")
	if i := strings.LastIndex(repository, ":"); i > strings.LastIndex(repository, "/") {
		return repository[:i], repository[i+1:]
	}
	return repository, ""
}

// OfImage returns the URL of an image.
func OfImage(name, digest string) string {
	repository, _ := SplitImage(name)
	u := packageurl.PackageURL{Type: "oci", Name: strings.ToLower(path.Base(repository)), Version: digest}
	return u.String()
}
