package report

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/xeipuuv/gojsonschema"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/sbom"
)

func sampleImageScan() scan.Result {
	place := &finding.InImage{Kind: finding.Deb, File: "status", Layer: "sha256:aa", Instruction: "RUN a && b", FromBase: new(true)}
	return scan.Result{
		Image: &scan.Image{Name: "example.com/app:1", Digest: "sha256:bb", OS: "Debian:12"},
		Packages: []finding.Package{
			{Ecosystem: "Debian:12", Name: "libssl3", Version: "3.0-1+b1", Source: "openssl", SourceVersion: "3.0-1", Path: "status.d/libssl3", Image: place},
			{Ecosystem: "Debian:12", Name: "openssl", Version: "3.0-1", Path: "status.d/openssl", Image: place},
			{Ecosystem: "Maven", Name: "org.a:b", Version: "1", Path: "b.jar"},
		},
		Findings: []finding.Finding{{ID: "CVE-1", Ecosystem: "Debian:12", Package: "openssl", Version: "3.0-1", Path: "status.d/libssl3", Projects: []string{"."}, Image: place}},
	}
}

// cycloneDXSchema loads the official schema, which the library's module carries.
func cycloneDXSchema(t *testing.T) *gojsonschema.Schema {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go").Output()
	if err != nil {
		t.Fatal(err)
	}
	load := func(pattern string) gojsonschema.JSONLoader {
		names, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "schema", pattern))
		data, err := os.ReadFile(append(names, pattern)[0])
		if err != nil {
			t.Fatal(err)
		}
		return gojsonschema.NewBytesLoader(data)
	}
	loader := gojsonschema.NewSchemaLoader()
	if err := loader.AddSchemas(load("spdx.schema.json"), load("jsf-*.json")); err != nil { // or it would fetch them
		t.Fatal(err)
	}
	schema, err := loader.Compile(load("bom-1.6.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestCycloneDXKeepsToItsSchema(t *testing.T) {
	schema := cycloneDXSchema(t)
	for _, result := range []scan.Result{{}, sampleScan(), sampleImageScan()} {
		var out bytes.Buffer
		if err := CycloneDX(&out, result, "app", "v1", time.Now()); err != nil {
			t.Fatal(err)
		}
		verdict, err := schema.Validate(gojsonschema.NewBytesLoader(out.Bytes()))
		if err != nil {
			t.Fatal(err)
		}
		if !verdict.Valid() || strings.Count(out.String(), `"affects"`) != len(result.All()) {
			t.Errorf("%v\n%s", verdict.Errors(), &out)
		}
	}
}

func TestCycloneDXIsReadBackWhole(t *testing.T) {
	var out bytes.Buffer
	result := sampleImageScan()
	if err := CycloneDX(&out, result, "app", "v1", time.Now()); err != nil {
		t.Fatal(err)
	}
	if strings.Count(out.String(), `"ref": "package-`) != 2 {
		t.Errorf("the finding does not affect both packages of its source:\n%s", &out)
	}
	document, err := sbom.Read(&out, "bom")
	if diff := cmp.Diff(result.Packages, document.Packages) + cmp.Diff(result.Image, document.Image); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
