package report

import (
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/openvex/go-vex/pkg/vex"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
)

// OpenVEX writes a scan as an OpenVEX document whose products are the projects.
func OpenVEX(w io.Writer, result scan.Result, version string, now time.Time) error {
	document := vex.New()
	document.Author, document.Tooling, document.Timestamp = "caulk", "caulk "+version, &now
	names := map[string]string{}
	for _, project := range result.Projects {
		names[project.Dir] = project.Name
	}
	for _, f := range result.Findings {
		document.Statements = append(document.Statements, statementOf(f, names))
	}
	for _, f := range result.Ignored {
		statement := statementOf(f.Finding, names)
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

func statementOf(f finding.Finding, projectNames map[string]string) vex.Statement {
	statement := vex.Statement{Vulnerability: vex.Vulnerability{Name: vex.VulnerabilityID(f.ID), Description: f.Summary}, Status: vex.StatusAffected}
	for _, alias := range f.Aliases {
		statement.Vulnerability.Aliases = append(statement.Vulnerability.Aliases, vex.VulnerabilityID(alias))
	}
	for _, project := range f.Projects {
		statement.Products = append(statement.Products, vex.Product{
			Component:     vex.Component{ID: goPURL(projectNames[project])},
			Subcomponents: []vex.Subcomponent{{Component: vex.Component{ID: goPURL(f.Package) + "@" + url.QueryEscape(f.Version)}}},
		})
	}
	switch {
	case f.Reachability == finding.NotImported:
		statement.Status, statement.Justification = vex.StatusNotAffected, vex.VulnerableCodeNotPresent
	case f.Reachability == finding.NotCalled:
		statement.Status, statement.Justification = vex.StatusNotAffected, vex.VulnerableCodeNotInExecutePath
	case f.FixedIn != "":
		statement.ActionStatement = "Upgrade " + f.Package + " to " + f.FixedIn + "."
	default:
		statement.ActionStatement = "No fixed version of " + f.Package + " is known."
	}
	return statement
}

func goPURL(modulePath string) string {
	return "pkg:golang/" + strings.ReplaceAll(url.PathEscape(modulePath), "%2F", "/")
}
