package scan

import "github.com/caulk-project/caulk/internal/finding"

// Adopt adds another scanner's findings to a result, under the ignore entries and VEX statements.
func (s Scanner) Adopt(findings []finding.Finding, result *Result) {
	result.makeLists()
	s.setAside(findings, result)
}
