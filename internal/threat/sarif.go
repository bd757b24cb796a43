package threat

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
)

// These are the few parts of SARIF 2.1.0 that a suspect needs. Decoding no others keeps a
// large file cheap, and lets through what tools get wrong elsewhere in it.
type (
	sarifRun struct {
		Tool struct {
			Driver     sarifComponent
			Extensions []sarifComponent
		}
		Artifacts []struct{ Location struct{ URI string } }
		Results   []sarifResult
	}
	sarifComponent struct {
		Name  string
		Rules []sarifRule
	}
	sarifRule struct {
		ID                   string
		ShortDescription     struct{ Text string }
		DefaultConfiguration struct{ Level string }
		Properties           struct {
			Score json.RawMessage `json:"security-severity"`
		}
	}
	sarifResult struct {
		RuleID, Kind, Level, BaselineState string
		RuleIndex                          *int
		Message                            struct{ Text string }
		Suppressions                       []sarifSuppression
		Locations                          []struct {
			PhysicalLocation struct {
				ArtifactLocation struct {
					URI   string
					Index *int
				}
				Region struct{ StartLine, EndLine int }
			}
		}
	}
	sarifSuppression struct{ Status string }
)

func fromSARIF(name string, data []byte) (suspects []Suspect, _ error) {
	var log struct {
		Version string
		Runs    []sarifRun
	}
	if err := json.Unmarshal(data, &log); err != nil {
		return nil, fault.Input("%s is not SARIF: %w; have its tool write it again", name, err)
	} else if !strings.HasPrefix(log.Version, "2.") {
		return nil, fault.Input("%s is SARIF of version %.20q; have its tool write 2.1.0", name, log.Version)
	}
	for _, run := range log.Runs {
		rules := map[string]sarifRule{}
		for _, component := range append(run.Tool.Extensions, run.Tool.Driver) {
			for _, rule := range component.Rules {
				rules[rule.ID] = rule
			}
		}
		for _, result := range run.Results {
			if i := result.RuleIndex; result.RuleID == "" && i != nil && *i >= 0 && *i < len(run.Tool.Driver.Rules) {
				result.RuleID = run.Tool.Driver.Rules[*i].ID
			}
			if suspect, isOne := run.suspect(result, rules[result.RuleID]); isOne {
				suspects = append(suspects, suspect)
			}
		}
	}
	return suspects, nil
}

func (run sarifRun) suspect(r sarifResult, rule sarifRule) (Suspect, bool) {
	isSuppressed := slices.ContainsFunc(r.Suppressions, func(s sarifSuppression) bool { return s.Status == "" || s.Status == "accepted" })
	if len(r.Locations) == 0 || isSuppressed || r.BaselineState == "absent" || !slices.Contains([]string{"", "fail", "open", "review"}, r.Kind) {
		return Suspect{}, false
	}
	at := r.Locations[0].PhysicalLocation
	file := at.ArtifactLocation.URI
	if i := at.ArtifactLocation.Index; file == "" && i != nil && *i >= 0 && *i < len(run.Artifacts) {
		file = run.Artifacts[*i].Location.URI
	}
	if unescaped, err := url.PathUnescape(file); err == nil {
		file = unescaped
	}
	headline, _, _ := strings.Cut(strings.TrimSpace(r.Message.Text), "\n")
	s := Suspect{
		Title: cmp.Or(headline, rule.ShortDescription.Text, r.RuleID, "a finding"), File: strings.TrimPrefix(file, "file:"), Line: max(at.Region.StartLine, 0), EndLine: at.Region.EndLine,
		Severity: map[string]finding.Severity{"error": finding.High, "warning": finding.Medium, "note": finding.Low}[cmp.Or(r.Level, rule.DefaultConfiguration.Level, "warning")],
		By:       strings.TrimSpace(run.Tool.Driver.Name + " " + r.RuleID),
	}
	if r.Message.Text != s.Title {
		s.Why = r.Message.Text
	}
	var score float64
	if json.Unmarshal([]byte(strings.Trim(string(rule.Properties.Score), `"`)), &score) == nil && score > 0 {
		s.Severity = finding.SeverityOfScore(score)
	}
	return s, s.File != ""
}
