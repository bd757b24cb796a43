package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/purl"
	"github.com/caulk-project/caulk/internal/scan/sbom"
)

// CycloneDX writes a scan's packages and findings as CycloneDX 1.6. Subject names what was scanned.
func CycloneDX(w io.Writer, result scan.Result, subject, version string, now time.Time) error {
	b := bill{components: []cdx.Component{}, refs: map[holding][]cdx.Affects{}, listed: map[string]bool{}}
	if result.Image != nil && result.Image.OS != "" {
		id, release := purl.System(result.Image.OS)
		b.components = append(b.components, cdx.Component{BOMRef: "os", Type: cdx.ComponentTypeOS, Name: id, Version: release})
	}
	for _, p := range result.Packages {
		b.add(p)
	}
	vulnerabilities := []cdx.Vulnerability{}
	for _, f := range result.Findings {
		vulnerabilities = append(vulnerabilities, b.vulnerability(f, analysisOf(f)))
	}
	for _, f := range result.Ignored {
		analysis := &cdx.VulnerabilityAnalysis{State: cdx.IASNotAffected, Detail: f.Reason}
		if f.By != scan.ByVEX { // ignoring a finding is no claim that it does not apply
			analysis = &cdx.VulnerabilityAnalysis{Detail: "Ignored " + ignoredTerms(f) + ": " + f.Reason}
		}
		vulnerabilities = append(vulnerabilities, b.vulnerability(f.Finding, analysis))
	}
	bom := cdx.NewBOM()
	bom.Metadata, bom.Components, bom.Vulnerabilities = metadataOf(result, subject, version, now), &b.components, &vulnerabilities
	return cdx.NewBOMEncoder(w, cdx.BOMFileFormatJSON).SetPretty(true).SetEscapeHTML(false).EncodeVersion(bom, cdx.SpecVersion1_6)
}

func metadataOf(result scan.Result, subject, version string, now time.Time) *cdx.Metadata {
	described := cdx.Component{BOMRef: "subject", Type: cdx.ComponentTypeApplication, Name: subject}
	if image := result.Image; image != nil {
		described.Type, described.Name, described.Version = cdx.ComponentTypeContainer, image.Name, image.Digest
		described.PackageURL = purl.OfImage(image.Name, image.Digest)
	}
	metadata := &cdx.Metadata{
		Timestamp: now.Format(time.RFC3339), Component: &described,
		Tools: &cdx.ToolsChoice{Components: &[]cdx.Component{{Type: cdx.ComponentTypeApplication, Name: "caulk", Version: version}}},
	}
	var missing []cdx.Property
	for _, file := range result.NotChecked {
		name := sbom.NotCheckedProperty
		if file.IsGap() {
			name = sbom.GapProperty
		}
		missing = append(missing, cdx.Property{Name: name, Value: file.Path + " (" + file.Reason + ")"})
	}
	if missing != nil {
		metadata.Properties = &missing
	}
	return metadata
}

// holding is what ties a finding to the packages that have it.
type holding struct{ path, name, version string }

func holdingOf(f finding.Finding) holding {
	if isOS(f) { // distroless has a file for each package of a source
		return holding{f.Ecosystem, f.Package, f.Version}
	}
	return holding{f.Path, f.Package, f.Version}
}

func holderOf(p finding.Package) holding {
	return holdingOf(finding.Finding{Ecosystem: p.Ecosystem, Package: cmp.Or(p.Source, p.Name), Version: cmp.Or(p.SourceVersion, p.Version), Path: p.Path, Image: p.Image})
}

type bill struct {
	components []cdx.Component
	refs       map[holding][]cdx.Affects
	listed     map[string]bool
}

func (b *bill) add(p finding.Package) {
	exact, _ := json.Marshal(p) // it holds only strings and numbers
	if b.listed[string(exact)] {
		return
	}
	b.listed[string(exact)] = true
	c := cdx.Component{
		BOMRef: fmt.Sprintf("package-%d", len(b.listed)), Type: cdx.ComponentTypeLibrary, Name: p.Name, Version: p.Version, PackageURL: purl.Of(p),
		Properties: &[]cdx.Property{{Name: sbom.PackageProperty, Value: string(exact)}},
	}
	if group, artifact, ok := strings.Cut(p.Name, ":"); ok {
		c.Group, c.Name = group, artifact
	}
	b.components = append(b.components, c)
	b.refs[holderOf(p)] = append(b.refs[holderOf(p)], cdx.Affects{Ref: c.BOMRef})
}

func (b *bill) vulnerability(f finding.Finding, analysis *cdx.VulnerabilityAnalysis) cdx.Vulnerability {
	h := holdingOf(f)
	if b.refs[h] == nil { // another scanner's report may list findings alone
		b.add(finding.Package{Ecosystem: f.Ecosystem, Name: f.Package, Version: f.Version, Path: f.Path, Image: f.Image})
	}
	affects := b.refs[h]
	rating := cdx.VulnerabilityRating{Severity: cdx.Severity(f.Severity.String()), Vector: f.Vector}
	if f.Score > 0 {
		version, _, _ := strings.Cut(f.Vector, "/")
		methods := map[string]cdx.ScoringMethod{"CVSS:3.0": cdx.ScoringMethodCVSSv3, "CVSS:3.1": cdx.ScoringMethodCVSSv31, "CVSS:4.0": cdx.ScoringMethodCVSSv4}
		rating.Score, rating.Method = &f.Score, cmp.Or(methods[version], cdx.ScoringMethodCVSSv2)
	}
	references := []cdx.VulnerabilityReference{}
	for _, alias := range f.Aliases {
		references = append(references, cdx.VulnerabilityReference{ID: alias, Source: &cdx.Source{URL: advisoryURL(alias)}})
	}
	return cdx.Vulnerability{
		ID: f.ID, Source: &cdx.Source{URL: advisoryURL(f.ID)}, References: &references, Ratings: &[]cdx.VulnerabilityRating{rating},
		Description: f.Summary, Recommendation: remedy(f), Analysis: analysis, Affects: &affects,
	}
}

func analysisOf(f finding.Finding) *cdx.VulnerabilityAnalysis {
	switch f.Reachability {
	case finding.NotImported:
		return &cdx.VulnerabilityAnalysis{State: cdx.IASNotAffected, Justification: cdx.IAJCodeNotPresent}
	case finding.NotCalled:
		return &cdx.VulnerabilityAnalysis{State: cdx.IASNotAffected, Justification: cdx.IAJCodeNotReachable}
	default:
		return nil
	}
}

func advisoryURL(id string) string { return "https://osv.dev/vulnerability/" + url.PathEscape(id) }
