package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	sarifreport "github.com/owenrumney/go-sarif/v3/pkg/report"
	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
)

// SARIF writes a scan as SARIF 2.1.0. Paths start at the root of the repository or image.
func SARIF(w io.Writer, result scan.Result, options scan.Options, version string) error {
	run := sarifRun(version)
	for _, f := range result.Findings {
		addResult(run, f, options)
	}
	for _, f := range result.Ignored {
		addResult(run, f.Finding, options).AddSuppression(accepted(f.Reason))
	}
	invocation := sarif.NewInvocation().WithExecutionSuccessful(!result.Incomplete())
	notes := slices.Clip(result.Warnings)
	for _, file := range result.NotChecked {
		notes = append(notes, fmt.Sprintf("%s was not checked: %s", file.Path, file.Reason))
	}
	for _, note := range notes {
		invocation.AddToolExecutionNotification(sarif.NewNotification().WithLevel("warning").WithMessage(sarifMessage(note)))
	}
	run.AddInvocation(invocation)
	return writeSARIF(w, run)
}

func sarifRun(version string) *sarif.Run {
	return sarif.NewRun().WithTool(sarif.NewTool().WithDriver(sarif.NewToolComponent().WithName("caulk").WithVersion(version)))
}

func writeSARIF(w io.Writer, run *sarif.Run) error {
	return disk.EncodeJSON(w, sarifreport.NewV210Report().AddRun(run))
}

func accepted(reason string) *sarif.Suppression {
	return sarif.NewSuppression().WithKind("external").WithStatus("accepted").WithJustification(text.Line(reason))
}

func sarifLocation(file string, line int) *sarif.Location {
	return sarif.NewLocationWithPhysicalLocation(sarif.NewPhysicalLocation().
		WithArtifactLocation(sarif.NewSimpleArtifactLocation((&url.URL{Path: file}).String())).
		WithRegion(sarif.NewSimpleRegion(max(line, 1), max(line, 1))))
}

// sarifMessage escapes what SARIF would read as a link or a placeholder.
func sarifMessage(s string) *sarif.Message {
	return sarif.NewTextMessage(strings.NewReplacer("[", `\[`, "]", `\]`, "{", "{{", "}", "}}").Replace(text.Line(s)))
}

func addResult(run *sarif.Run, f finding.Finding, options scan.Options) *sarif.Result {
	properties := sarif.NewPropertyBag().AddTag("security")
	if f.Score > 0 {
		properties.Add("security-severity", fmt.Sprintf("%.1f", f.Score)) // GitHub ranks by it
	}
	run.AddRule(f.ID).WithDescription(text.Line(cmp.Or(f.Summary, f.ID))).
		WithHelpURI(advisoryURL(f.ID)).WithProperties(properties)

	message := fmt.Sprintf("%s %s has %s. ", f.Package, f.Version, strings.Join(f.Names(), ", "))
	if f.FixedIn != "" {
		message += "It is fixed in " + f.FixedIn + "."
	} else {
		message += "No fixed version is known."
	}
	if f.Reachability != "" {
		message += " Reachability: " + string(f.Reachability) + "."
	}
	if f.Dev {
		message += " Only development needs it."
	}
	if f.Image != nil && f.Image.Layer != "" {
		message += " It lies in layer " + layerOf(*f.Image) + "."
	}
	level := sarifLevel(f.Severity)
	if f.Reachability.Unreachable() {
		level = sarifLevel(finding.Low)
	}
	file := options.InTree(f.Path)
	result := run.CreateResultForRule(f.ID).WithLevel(level).WithMessage(sarifMessage(message)).AddLocation(sarifLocation(file, f.Line))
	identity := file + "\x00" + f.Package + "\x00" + f.ID
	if f.Ecosystem == "npm" || f.Ecosystem == "crates.io" { // one lockfile can hold several versions
		identity += "\x00" + f.Version
	}
	result.PartialFingerprints = map[string]string{"caulk/v1": fmt.Sprintf("%x", sha256.Sum256([]byte(identity)))}
	return result
}

func sarifLevel(s finding.Severity) string {
	return cmp.Or(map[finding.Severity]string{finding.Low: "note", finding.Medium: "warning"}[s], "error")
}
