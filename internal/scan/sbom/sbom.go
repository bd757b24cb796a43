// Package sbom reads what other tools say of some software: the packages in a
// CycloneDX, SPDX or Syft bill of materials, or the findings in a report of Grype or Trivy.
package sbom

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
)

const maxBytes = 512 << 20

// ErrUnknown means that a file is of none of the formats.
var ErrUnknown = errors.New("it is no CycloneDX, SPDX or Syft SBOM, and no JSON report of Grype or Trivy")

// Document is an SBOM, or another scanner's report.
type Document struct {
	// Format is CycloneDX, SPDX, Syft, Grype or Trivy.
	Format string
	// File is the document's own name, and Subject that of what it describes.
	File, Subject string
	// Image is set if the subject is one.
	Image    *scan.Image
	Packages []finding.Package
	// Findings are a report's.
	Findings []finding.Finding
	// Unjudged names the components that no advisory can be looked up for, by the reason.
	Unjudged map[string][]string

	layers []layer
}

// IsReport reports whether another scanner has judged the packages already.
func (d Document) IsReport() bool { return IsScanner(d.Format) }

// IsFormat reports whether a project's tool is one of the formats, so that it comes from a document.
func IsFormat(tool string) bool {
	return tool == "CycloneDX" || tool == "SPDX" || tool == "Syft" || IsScanner(tool)
}

// IsScanner reports whether a format is a scanner's report.
func IsScanner(format string) bool { return format == "Grype" || format == "Trivy" }

// Read recognises a document by its content. Name is for messages.
func Read(r io.Reader, name string) (Document, error) {
	data, err := config.ReadAll(r, name, maxBytes)
	if err != nil {
		return Document{}, err
	}
	d, err := parse(data, filepath.Base(name))
	if err != nil {
		return Document{}, fault.Input("%s: %w", name, err)
	}
	return d, nil
}

// listing is what a format says, before it is put in advisories' terms.
type listing struct {
	format, subject string
	image           *scan.Image
	// layers are the image's, in order, if the format tells them.
	layers     []layer
	system     system
	components []component
	claims     []claim
}

func parse(data []byte, file string) (Document, error) {
	var l listing
	var err error
	switch data = text.DecodeLines(data); string(firstByte(data)) {
	case "":
		err = errors.New("it is empty; check the command that wrote it")
	case "{":
		l, err = parseJSON(data, true)
	case "<":
		l, err = parseCycloneDXML(data)
	default:
		l, err = parseTagValue(data)
	}
	if err != nil {
		return Document{}, err
	}
	d := Document{Format: l.format, File: file, Subject: cmp.Or(l.subject, file), Image: l.image, layers: l.layers, Unjudged: map[string][]string{}}
	if d.Image != nil {
		d.Image.Name = d.Subject
	}
	d.addPackages(l)
	d.addFindings(l)
	return d, nil
}

func firstByte(data []byte) []byte {
	data = bytes.TrimSpace(data)
	return data[:min(len(data), 1)]
}

// present notes a field without keeping its value.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

func parseJSON(data []byte, mayBeWrapped bool) (listing, error) {
	var marks struct {
		BOMFormat, SPDXVersion, Matches, Artifacts, Descriptor, SchemaVersion, ArtifactName present
		Graph                                                                               present `json:"@graph"`
		// An in-toto attestation holds its SBOM in Predicate, and GitHub's export in SBOM.
		Predicate, SBOM json.RawMessage
	}
	if err := decode(data, &marks); err != nil {
		return listing{}, err
	}
	switch inner := slices.Concat(marks.Predicate, marks.SBOM); {
	case bool(marks.BOMFormat):
		return parseAs[cycloneDX](data)
	case bool(marks.SPDXVersion):
		return parseAs[spdx](data)
	case bool(marks.Matches && marks.Descriptor):
		return parseAs[grype](data)
	case bool(marks.Artifacts && marks.Descriptor):
		return parseAs[syft](data)
	case bool(marks.SchemaVersion && marks.ArtifactName):
		return parseAs[trivy](data)
	case bool(marks.Graph):
		return listing{}, errors.New("it looks like SPDX 3, which caulk does not read; write SPDX 2.3 or CycloneDX")
	case mayBeWrapped && string(firstByte(inner)) == "{":
		return parseJSON(inner, false)
	}
	return listing{}, ErrUnknown
}

func parseAs[Format interface{ listing() (listing, error) }](data []byte) (listing, error) {
	var document Format
	if err := decode(data, &document); err != nil {
		return listing{}, err
	}
	return document.listing()
}

func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n")) }
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w; write the file again", line(bad.Offset), err)
	}
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d: %s cannot be of the type %s; write the file again", line(bad.Offset), bad.Field, strings.Fields(bad.Value)[0])
	}
	return err
}
