package report

import (
	"bytes"
	"testing"
	"time"

	"github.com/openvex/go-vex/pkg/vex"
	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
)

func sampleScan() scan.Result {
	base := finding.Finding{ID: "GO-1", Aliases: []string{"CVE-1"}, Ecosystem: "Go", Package: "example.com/lib", Version: "v2.0.0+incompatible", Path: "a b/go.mod", Projects: []string{"a b"}}
	scored, uncalled := base, base
	scored.ID, scored.Score, scored.Severity, scored.FixedIn, scored.Line = "GO-2", 9.8, finding.Critical, "v2.0.1", 4
	uncalled.ID, uncalled.Reachability = "GO-3", finding.NotCalled
	return scan.Result{
		Findings: []finding.Finding{base, scored, uncalled}, Projects: []scan.Project{{Ecosystem: "Go", Dir: "a b", Name: "example.com/app"}},
		Ignored:    []scan.Ignored{{Explained: finding.Explained{Finding: base, Reason: "r"}}, {Explained: finding.Explained{Finding: scored, Reason: "r"}, By: scan.ByVEX}},
		NotChecked: []scan.NotChecked{{Ecosystem: "npm", Path: "package.json"}},
	}
}

func TestSARIFKeepsToItsSchema(t *testing.T) {
	for _, result := range []scan.Result{{}, sampleScan(), sampleImageScan()} {
		var out bytes.Buffer
		if err := SARIF(&out, result, scan.Options{Scope: "."}, "v1"); err != nil {
			t.Fatal(err)
		}
		parsed, err := sarif.FromBytes(out.Bytes())
		if err == nil {
			err = parsed.Validate()
		}
		if err != nil || len(parsed.Runs[0].Results) != len(result.All()) || !bytes.Contains(out.Bytes(), []byte(`"results": [`)) {
			t.Errorf("%v\n%s", err, &out)
		}
	}
}

func TestOpenVEXStatementsAreValid(t *testing.T) {
	var out bytes.Buffer
	if err := OpenVEX(&out, sampleScan(), "v1", time.Now()); err != nil {
		t.Fatal(err)
	}
	document, err := vex.Parse(out.Bytes())
	if err != nil || len(document.Statements) != 5 {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, statement := range document.Statements {
		if err := statement.Validate(); err != nil || !statement.Matches("CVE-1", "pkg:golang/example.com/app", []string{"pkg:golang/example.com/lib@v2.0.0%2Bincompatible"}) {
			t.Errorf("%+v: %v", statement, err)
		}
	}
}
