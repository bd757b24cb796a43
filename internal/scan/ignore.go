package scan

import (
	"fmt"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/finding"
)

// Ignored is a finding that was set aside.
type Ignored struct {
	finding.Explained
	// By is "ignore" for an entry in the settings, or "vex".
	By      string      `json:"by"`
	Expires config.Date `json:"expires,omitempty"`
}

// ByVEX marks a finding that a VEX statement set aside.
const ByVEX = "vex"

// setAside sorts findings into the result. One is ignored only if every
// project that has it ignores it.
func (s Scanner) setAside(findings []finding.Finding, result *Result) {
	for _, f := range findings {
		var ignored Ignored
		remaining := slices.DeleteFunc(slices.Clone(f.Projects), func(project string) bool {
			excuse, ok := s.byEntry(f, project, result)
			if !ok && len(s.VEX) > 0 {
				excuse, ok = byVEX(s.VEX, f, result.ProjectOf(f, project).Name)
			}
			if ok {
				ignored = excuse
			}
			return ok
		})
		if len(remaining) == 0 {
			result.Ignored = append(result.Ignored, ignored)
		} else {
			result.Findings = append(result.Findings, f)
		}
	}
}

func (s Scanner) byEntry(f finding.Finding, project string, result *Result) (Ignored, bool) {
	var expired []config.Ignore
	for _, layer := range s.Settings.Layers(s.InTree(project)) {
		for _, entry := range layer.Ignore {
			switch {
			case !f.Is(entry.ID) || entry.Package != "" && advisory.NormalName(f.Ecosystem, entry.Package) != advisory.NormalName(f.Ecosystem, f.Package):
			case entry.Expires.Passed(s.Now):
				expired = append(expired, entry)
			default:
				return Ignored{finding.Explained{Finding: f, Reason: entry.Reason}, "ignore", entry.Expires}, true
			}
		}
	}
	for _, entry := range expired {
		warning := fmt.Sprintf("the ignore entry for %s expired on %s; fix the finding, or renew the entry", entry.ID, entry.Expires)
		if !slices.Contains(result.Warnings, warning) {
			result.Warnings = append(result.Warnings, warning)
		}
	}
	return Ignored{}, false
}

// WouldIgnore reports whether an ignore entry covers f in all of projects.
func (s Scanner) WouldIgnore(f finding.Finding, projects []string) bool {
	return !slices.ContainsFunc(projects, func(project string) bool {
		_, ignored := s.byEntry(f, project, &Result{})
		return !ignored
	})
}
