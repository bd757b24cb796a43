package sbom

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/scan/purl"
)

// component is a package as a document lists it.
type component struct {
	name, version, url    string
	source, sourceVersion string
	file, layer           string
	// exact is set in caulk's own SBOMs, and problem for what they leave out.
	exact   *finding.Package
	problem string
}

// Why a component cannot be judged.
const (
	noURL     = "without a package URL"
	badURL    = "with a malformed package URL"
	noVersion = "without a version"
	noSource  = "of a kind that OSV has no advisories for"
	noRelease = "of an unnamed distribution"
	leftOut   = "left out when the SBOM was written"
	missed    = "missed when the SBOM was written"
)

// system is an operating system, as os-release names it.
type system struct {
	id, release string
	// several means that the document merges systems, so that none can stand in for a package's own.
	several bool
}

func (l *listing) addSystem(id, release string) {
	next := system{id: strings.ToLower(id), release: cmp.Or(purl.ReleaseNamed(strings.ToLower(release)), release)}
	next.several = l.system.id != "" && l.system != next
	l.system = next
}

func joinVersion(epoch, version, release string) string {
	if release != "" {
		version += "-" + release
	}
	return purl.WithEpoch(epoch, version)
}

func (d *Document) addPackages(l listing) {
	if d.Image != nil && l.system.id != "" && !l.system.several {
		d.Image.OS = advisory.Distribution(osRelease(l.system.id), l.system.release)
	}
	hasDpkg := slices.ContainsFunc(l.components, func(c component) bool { return strings.HasPrefix(c.url, "pkg:deb/") })
	for _, c := range l.components {
		switch p, problem := l.packageOf(c, d.File); {
		case problem != "":
			d.Unjudged[problem] = append(d.Unjudged[problem], strings.TrimSpace(cmp.Or(c.name, c.url, "(no name)")+" "+c.version))
		case hasDpkg && c.exact == nil && isDebians(c.file):
		default:
			d.Packages = append(d.Packages, p)
			if d.Image != nil && d.Image.OS == "" && p.Image != nil && p.Image.Kind.IsOS() {
				d.Image.OS = p.Ecosystem
			}
		}
	}
}

// isDebians reports whether a library lies where only dpkg installs. Debian's advisories
// then judge it, as they know of backports.
func isDebians(file string) bool {
	return slices.ContainsFunc([]string{"/usr/lib/python3/dist-packages/", "/usr/share/nodejs/"}, func(dir string) bool {
		return strings.HasPrefix(path.Join("/", file), dir)
	})
}

// packageOf returns all that is known of c, and why that does not suffice, if so.
func (l listing) packageOf(c component, document string) (p finding.Package, problem string) {
	if c.exact != nil {
		return *c.exact, ""
	}
	u, err := purl.Parse(c.url)
	file := strings.TrimLeft(c.file, "/")
	p = finding.Package{Ecosystem: u.Registry(), Name: nameOf(c, u), Version: cmp.Or(u.Version, c.version), Path: cmp.Or(file, document)}
	if l.image != nil || u.Kind().IsOS() {
		p.Image = l.place(u.Kind(), file, c.layer)
	}
	switch {
	case u.Kind().IsOS():
		if strings.HasSuffix(c.version, ":"+p.Version) { // some writers leave the epoch out of the URL
			p.Version = c.version
		}
		source, sourceVersion := u.Upstream()
		p.Ecosystem, p.Source, p.SourceVersion = l.ecosystemOf(u), cmp.Or(source, c.source), cmp.Or(sourceVersion, c.sourceVersion)
	case p.Ecosystem == advisory.Go:
		p.Version = goVersion(p.Name, p.Version)
	}
	switch {
	case c.url == "":
		problem = cmp.Or(c.problem, noURL)
	case err != nil:
		problem = badURL
	case p.Ecosystem == "" && u.Kind().IsOS():
		problem = noRelease
	case p.Ecosystem == "":
		problem = noSource
	case !strings.ContainsAny(p.Version, "0123456789") || strings.ContainsAny(p.Version, " <>=*|,$") || strings.ContainsAny(p.Version[:1], "^~"):
		problem = noVersion
	}
	return p, problem
}

// nameOf prefers the component's own name where the URL has lost its letter
// case, or holds the end of a Go module's path as a subpath.
func nameOf(c component, u purl.URL) string {
	switch {
	case u.Type == "golang" && (u.Name == "std" || u.Name == "go"):
		return gomod.StandardLibrary
	case u.Name == "" || strings.EqualFold(c.name, u.Name) || u.Type == "golang" && strings.EqualFold(c.name, u.Name+"/"+u.Subpath):
		return c.name
	}
	return u.Name
}

// goVersion spells a version as caulk's own findings do, and is empty for one such as (devel).
func goVersion(name, version string) string {
	if gomod.IsGo(name) {
		version, _, _ = strings.Cut(strings.TrimLeft(version, "gov"), " ") // experiments may follow
		version, _, _ = strings.Cut(version, "-X:")
		if strings.Count(version, ".") == 1 && strings.Trim(version, "0123456789.") == "" {
			return version + ".0" // Go 1.20's first release calls itself go1.20
		}
		return version
	}
	if version = "v" + strings.TrimPrefix(version, "v"); semver.IsValid(version) {
		return version
	}
	return ""
}

func (l listing) ecosystemOf(u purl.URL) string {
	id, release := u.System()
	if !l.system.several && (id == "" || release == "" && sameSystem(id, l.system.id)) {
		id, release = l.system.id, cmp.Or(release, l.system.release)
	}
	return advisory.Distribution(osRelease(id), release)
}

// osRelease turns Trivy's names for distributions into their own.
func osRelease(id string) string {
	return cmp.Or(map[string]string{"redhat": "rhel", "alma": "almalinux", "opensuse.leap": "opensuse-leap", "suse": "sles"}[id], id)
}

func sameSystem(a, b string) bool { return osRelease(a) == osRelease(b) }
