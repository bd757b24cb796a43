package advisory

import (
	"cmp"
	"strings"

	cvss20 "github.com/pandatix/go-cvss/20"
	cvss30 "github.com/pandatix/go-cvss/30"
	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"

	"github.com/caulk-project/caulk/internal/finding"
)

type rating struct {
	severity finding.Severity
	score    float64
	vector   string
}

func worse(a, b rating) rating {
	if cmp.Or(cmp.Compare(b.severity, a.severity), cmp.Compare(b.score, a.score)) > 0 {
		return b
	}
	return a
}

// rate prefers what the record says of this package to what it says overall,
// and a vector to a word.
func (r Record) rate(pkg Package) rating {
	var byVector, byWord rating
	for _, affected := range r.about(pkg) {
		byVector = worse(byVector, rateScores(affected.Severity))
		byWord = worse(byWord, cmp.Or(rateWord(affected.Ecosystem.Severity), rateWord(affected.Database.Severity), rateWord(affected.Ecosystem.Urgency)))
	}
	return cmp.Or(byVector, rateScores(r.Severity), byWord, rateWord(r.Database.Severity))
}

func rateWord(word string) rating {
	severity, _ := finding.ParseSeverity(word)
	return rating{severity: severity}
}

func rateScores(scores []Score) rating {
	var worst rating
	for _, s := range scores {
		if score, ok := baseScore(s.Score); ok {
			worst = worse(worst, rating{finding.SeverityOfScore(score), score, s.Score})
		} else {
			worst = worse(worst, rateWord(s.Score))
		}
	}
	return worst
}

func baseScore(vector string) (float64, bool) {
	switch version, _, _ := strings.Cut(vector, "/"); version {
	case "CVSS:4.0":
		if parsed, err := cvss40.ParseVector(vector); err == nil {
			return parsed.Score(), true
		}
	case "CVSS:3.1":
		if parsed, err := cvss31.ParseVector(vector); err == nil {
			return parsed.BaseScore(), true
		}
	case "CVSS:3.0":
		if parsed, err := cvss30.ParseVector(vector); err == nil {
			return parsed.BaseScore(), true
		}
	default:
		if parsed, err := cvss20.ParseVector(vector); err == nil {
			return parsed.BaseScore(), true
		}
	}
	return 0, false
}
