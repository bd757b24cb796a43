package sbom

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
)

func samples(t testing.TB) []txtar.File {
	archive, err := txtar.ParseFile("testdata/documents.txtar")
	if err != nil {
		t.Fatal(err)
	}
	return archive.Files
}

func describe(d Document) string {
	var out strings.Builder
	line := func(format string, args ...any) { out.WriteString(text.Line(fmt.Sprintf(format, args...)) + "\n") }
	place := func(p *finding.InImage) string {
		if p == nil {
			return ""
		}
		return fmt.Sprintln(p.Layer, p.LayerIndex, p.Instruction, strings.Join(p.Binaries, " "))
	}
	if d.Image == nil {
		line("%s of %s", d.Format, d.Subject)
	} else {
		line("%s of %s, the image %s with %s", d.Format, d.Subject, d.Image.Digest, d.Image.OS)
	}
	for _, p := range d.Packages {
		if p.Source != "" {
			p.Version += " from " + p.Source + " " + p.SourceVersion
		}
		line("%s %s %s in %s %s", p.Ecosystem, p.Name, p.Version, p.Path, place(p.Image))
	}
	for _, f := range d.Findings {
		line("%s %v %s %s %s..%s %s %v in %s %s", f.ID, f.Aliases, f.Ecosystem, f.Package, f.Version, f.FixedIn, f.Severity, f.Score, f.Path, place(f.Image))
	}
	for _, problem := range slices.Sorted(maps.Keys(d.Unjudged)) {
		line("%s: %s", problem, strings.Join(d.Unjudged[problem], ", "))
	}
	return out.String()
}

func TestDocumentsHoweverTheyAreSaved(t *testing.T) {
	for pair := range slices.Chunk(samples(t), 2) {
		t.Run(pair[0].Name, func(t *testing.T) {
			windows := text.BOM + strings.ReplaceAll(string(pair[0].Data), "\n", "\r\n")
			wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
			for _, data := range [][]byte{pair[0].Data, []byte(windows), wide} {
				d, err := Read(bytes.NewReader(data), pair[0].Name)
				got := describe(d)
				if fault.IsInput(err) {
					got = err.Error() + "\n"
				}
				if diff := cmp.Diff(string(pair[1].Data), got); diff != "" {
					t.Fatal(diff)
				}
			}
		})
	}
}

func TestReadFindingsRefusesAnSBOM(t *testing.T) {
	for _, sample := range samples(t) {
		want, ok := map[string]int{"grype": 3, "syft": 0}[sample.Name]
		if !ok {
			continue
		}
		file := filepath.Join(t.TempDir(), sample.Name)
		if err := os.WriteFile(file, sample.Data, 0o600); err != nil {
			t.Fatal(err)
		}
		if found, err := ReadFindings(file); len(found) != want || fault.IsInput(err) != (want == 0) {
			t.Errorf("%s: %d findings, %v", sample.Name, len(found), err)
		}
	}
}

func TestMarkBase(t *testing.T) {
	all := samples(t)
	d, err := Read(bytes.NewReader(all[slices.IndexFunc(all, func(f txtar.File) bool { return f.Name == "trivy" })].Data), "trivy")
	if err != nil || d.MarkBase([]string{"l2"}) || !d.MarkBase([]string{"l1"}) {
		t.Fatal("the base must be the image's lowest layers", err)
	}
	if !*d.Findings[0].Image.FromBase || *d.Findings[1].Image.FromBase {
		t.Error("only the first finding is the base's")
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	const depth = 100_000
	for _, data := range []string{
		`{"bomFormat": "CycloneDX", ` + strings.Repeat(`"components": [{`, depth) + strings.Repeat("}]", depth) + "}",
		"<bom>" + strings.Repeat("<components><component>", depth) + strings.Repeat("</component></components>", depth) + "</bom>",
	} {
		if _, err := Read(strings.NewReader(data), "deep"); !fault.IsInput(err) || !strings.Contains(err.Error(), "depth") {
			t.Errorf("%.20s: %.200v", data, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for pair := range slices.Chunk(samples(f), 2) {
		f.Add(pair[0].Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := Read(bytes.NewReader(data), "input")
		if err != nil && !fault.IsInput(err) {
			t.Fatal(err)
		}
		for _, p := range d.Packages {
			if p.Ecosystem == "" || p.Name == "" {
				t.Fatalf("%+v cannot be judged", p)
			}
		}
	})
}
