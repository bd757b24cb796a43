package sbom

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/purl"
)

type trivy struct {
	SchemaVersion              int
	ArtifactName, ArtifactType string
	Metadata                   struct {
		OS          struct{ Family, Name string }
		RepoDigests []string
		ImageConfig imageConfig
	}
	Results []trivyResult
}

type trivyResult struct {
	Target, Class, Type string
	Packages            []struct {
		Name, Version, Release, FilePath, SrcName, SrcVersion, SrcRelease string
		Epoch, SrcEpoch                                                   int
		Identifier                                                        struct{ PURL string }
		Layer                                                             struct{ DiffID string }
	}
	Vulnerabilities []trivyVulnerability
}

type trivyVulnerability struct {
	VulnerabilityID, PkgName, PkgPath, InstalledVersion, FixedVersion, Title, Severity string
	VendorIDs                                                                          []string
	PkgIdentifier                                                                      struct{ PURL string }
	Layer                                                                              struct{ DiffID string }
	CVSS                                                                               map[string]struct {
		V3Score, V40Score   float64
		V3Vector, V40Vector string
	}
}

func (t trivy) listing() (listing, error) {
	if t.SchemaVersion != 2 {
		return listing{}, fmt.Errorf("caulk reads version 2 of Trivy's report, not %d; give it `trivy --format cyclonedx` instead", t.SchemaVersion)
	}
	if len(t.Results) > 0 && !slices.ContainsFunc(t.Results, trivyResult.isOfPackages) {
		return listing{}, errors.New("this report of Trivy says nothing of packages; run it with `--scanners vuln`")
	}
	l := listing{format: "Trivy", subject: t.ArtifactName}
	if t.ArtifactType == "container_image" {
		_, digest, _ := strings.Cut(cmp.Or(t.Metadata.RepoDigests...), "@")
		l.image = &scan.Image{Digest: digest}
		l.describeImage(t.Metadata.ImageConfig)
	}
	l.addSystem(t.Metadata.OS.Family, t.Metadata.OS.Name)
	for _, r := range t.Results {
		l.addTrivy(r)
	}
	return l, nil
}

func (r trivyResult) isOfPackages() bool {
	return strings.HasSuffix(r.Class, "-pkgs") || len(r.Vulnerabilities) > 0
}

// urlOf makes the URL that old releases of Trivy leave out.
func (r trivyResult) urlOf(v trivyVulnerability) string {
	p := finding.Package{Name: v.PkgName, Version: v.InstalledVersion, Ecosystem: advisory.Distribution(osRelease(r.Type), "")}
	for ecosystem, types := range map[string]string{
		advisory.Go: "gobinary gomod", advisory.NPM: "npm yarn pnpm node-pkg", advisory.PyPI: "pip pipenv poetry uv python-pkg",
		advisory.Crates: "cargo rustbinary", advisory.Maven: "jar pom gradle", "RubyGems": "bundler gemspec", "NuGet": "nuget dotnet-core", "Packagist": "composer",
	} {
		if slices.Contains(strings.Fields(types), r.Type) {
			p.Ecosystem = ecosystem
		}
	}
	return purl.Of(p)
}

func (l *listing) addTrivy(r trivyResult) {
	if r.Class == "os-pkgs" {
		r.Target = "" // a title, not a file
	}
	byName := map[string]component{}
	for _, p := range r.Packages {
		c := component{
			name: p.Name, version: joinVersion(strconv.Itoa(p.Epoch), p.Version, p.Release), url: p.Identifier.PURL,
			source: p.SrcName, sourceVersion: joinVersion(strconv.Itoa(p.SrcEpoch), p.SrcVersion, p.SrcRelease),
			file: cmp.Or(p.FilePath, r.Target), layer: p.Layer.DiffID,
		}
		l.components, byName[c.name+" "+c.version] = append(l.components, c), c
	}
	for _, v := range r.Vulnerabilities {
		listed := byName[v.PkgName+" "+v.InstalledVersion]
		c := claim{id: v.VulnerabilityID, summary: v.Title, severity: v.Severity, fixes: strings.Split(v.FixedVersion, ","), component: component{
			name: v.PkgName, version: v.InstalledVersion, url: cmp.Or(v.PkgIdentifier.PURL, r.urlOf(v)), source: listed.source, sourceVersion: listed.sourceVersion,
			file: cmp.Or(v.PkgPath, r.Target), layer: v.Layer.DiffID,
		}}
		if r.Class != "os-pkgs" { // a distribution's bulletin covers several vulnerabilities
			c.aliases = v.VendorIDs
		}
		for _, source := range slices.Sorted(maps.Keys(v.CVSS)) {
			c.scores = append(c.scores, score{v.CVSS[source].V3Score, v.CVSS[source].V3Vector}, score{v.CVSS[source].V40Score, v.CVSS[source].V40Vector})
		}
		l.claims = append(l.claims, c)
	}
}
