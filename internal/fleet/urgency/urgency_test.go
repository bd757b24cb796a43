package urgency

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
)

func read(t *testing.T, kev, epss string) (Threats, error) {
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(dir+"/kev", []byte(kev), 0o600), os.WriteFile(dir+"/epss", []byte(epss), 0o600)); err != nil {
		t.Fatal(err)
	}
	return Read(dir+"/kev", dir+"/epss")
}

func TestOrder(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte("#model_version:v1,score_date:2026-01-01\ncve,epss,percentile\nCVE-2,0.5,0.9\nCVE-3,1e-2,0.5\n"))
	_ = w.Close()
	for kev, epss := range map[string]string{
		`{"vulnerabilities": [{"cveID": "CVE-1"}]}`:              packed.String(),
		text.BOM + "vendor,CVEID\r\n\"A, Inc.\", cve-1\r\n,\r\n": text.BOM + "EPSS,CVE\r\n0.5,cve-2\r\n0.01,cve-3\r\n",
		"cveID;vendor\rCVE-1;A, Inc.\r":                          "epss\tcve\r0.5\tCVE-2\r0.01\tCVE-3\r",
	} {
		threats, err := read(t, kev, epss)
		if err != nil {
			t.Fatal(err)
		}
		rising := []finding.Finding{
			{Severity: finding.Low}, {Severity: finding.Critical, Reachability: finding.NotCalled}, {Severity: finding.Unknown, ID: "CVE-3"},
			{Severity: finding.Medium, Reachability: finding.Called}, {Severity: finding.Medium, Aliases: []string{"CVE-2"}}, {Severity: finding.Critical}, {Severity: finding.Low, ID: "CVE-1"},
		}
		for i := 1; i < len(rising); i++ {
			if threats.Of(rising[i-1]) >= threats.Of(rising[i]) {
				t.Errorf("%+v is not above %+v", rising[i], rising[i-1])
			}
		}
	}
}

func TestAWrongFileIsRefused(t *testing.T) {
	for want, files := range map[string][2]string{
		"no list": {"{}", ""}, "columns cveid": {"<html>", ""}, "line 2": {"cveID", "cve,epss\nCVE-1,12%"}, "0,5": {"cveID", "cve;epss\nCVE-1;0,5"},
		"line 3: \"<b>CVE-2\" is not": {"cveID\nCVE-1\n<b>CVE-2", ""},
	} {
		if _, err := read(t, files[0], files[1]); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzEPSS(f *testing.F) {
	f.Add([]byte("#x\ncve,epss\nCVE-1,0.5\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		threats := Threats{chance: map[string]float64{}}
		_ = threats.parseEPSS(data)
		for name, chance := range threats.chance {
			if !(chance >= 0 && chance <= 1) {
				t.Errorf("%q has the chance %v", name, chance)
			}
		}
	})
}
