package report

import (
	"io"
	"slices"
	"time"

	"github.com/openvex/go-vex/pkg/vex"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/purl"
)

// OpenVEX writes a scan as an OpenVEX document whose products are the projects, or the image.
func OpenVEX(w io.Writer, result scan.Result, version string, now time.Time) error {
	document := vex.New()
	document.Author, document.Tooling, document.Timestamp = "caulk", "caulk "+version, &now
	built := map[holding][]finding.Package{}
	for _, p := range result.Packages {
		built[holderOf(p)] = append(built[holderOf(p)], p)
	}
	for _, f := range result.Findings {
		document.Statements = append(document.Statements, statementOf(result, f, built))
	}
	for _, f := range result.Ignored {
		statement := statementOf(result, f.Finding, built)
		if f.By == scan.ByVEX {
			statement.Status, statement.ImpactStatement, statement.ActionStatement = vex.StatusNotAffected, f.Reason, ""
		} else { // ignoring a finding is no claim that it does not apply
			statement.StatusNotes = "Ignored " + ignoredTerms(f) + ": " + f.Reason
		}
		document.Statements = append(document.Statements, statement)
	}
	if _, err := document.GenerateCanonicalID(); err != nil {
		return err
	}
	return document.ToJSON(w)
}

func statementOf(result scan.Result, f finding.Finding, built map[holding][]finding.Package) vex.Statement {
	statement := vex.Statement{Vulnerability: vex.Vulnerability{Name: vex.VulnerabilityID(f.ID), Description: f.Summary}, Status: vex.StatusAffected}
	for _, alias := range f.Aliases {
		statement.Vulnerability.Aliases = append(statement.Vulnerability.Aliases, vex.VulnerabilityID(alias))
	}
	for _, project := range f.Projects {
		statement.Products = append(statement.Products, vex.Product{Component: vex.Component{ID: productURL(result, f, project)}, Subcomponents: partsOf(f, built)})
	}
	switch f.Reachability {
	case finding.NotImported:
		statement.Status, statement.Justification = vex.StatusNotAffected, vex.VulnerableCodeNotPresent
	case finding.NotCalled:
		statement.Status, statement.Justification = vex.StatusNotAffected, vex.VulnerableCodeNotInExecutePath
	default:
		statement.ActionStatement = remedy(f)
	}
	return statement
}

func remedy(f finding.Finding) string {
	if f.FixedIn == "" {
		return "No fixed version of " + f.Package + " is known."
	}
	return "Upgrade " + f.Package + " to " + f.FixedIn + "."
}

func productURL(result scan.Result, f finding.Finding, dir string) string {
	if result.Image != nil {
		return purl.OfImage(result.Image.Name, result.Image.Digest)
	}
	project := result.ProjectOf(f, dir)
	if project.Ecosystem != f.Ecosystem {
		project.Ecosystem = ""
	}
	return purl.Of(finding.Package{Ecosystem: project.Ecosystem, Name: project.Name})
}

// partsOf names a distribution's installed packages, as other scanners match those and not their source.
func partsOf(f finding.Finding, built map[holding][]finding.Package) []vex.Subcomponent {
	packages := built[holdingOf(f)]
	if packages == nil {
		packages = []finding.Package{{Ecosystem: f.Ecosystem, Name: f.Package, Version: f.Version}}
	}
	var parts []vex.Subcomponent
	for _, p := range packages {
		if id := purl.Of(p); !slices.ContainsFunc(parts, func(part vex.Subcomponent) bool { return part.ID == id }) {
			parts = append(parts, vex.Subcomponent{Component: vex.Component{ID: id}})
		}
	}
	return parts
}
