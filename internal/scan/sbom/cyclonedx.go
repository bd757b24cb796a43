package sbom

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
)

// The properties in which caulk's own SBOMs keep what CycloneDX has no field for.
const (
	// PackageProperty holds a finding.Package as JSON.
	PackageProperty = "caulk:package:v1"
	// NotCheckedProperty, in the metadata, names something that the scan did not check, and GapProperty something that it should have.
	NotCheckedProperty = "caulk:not-checked"
	GapProperty        = "caulk:gap"
)

// cycloneDX has only the fields that every version shares, so that a new version is read too.
type cycloneDX struct {
	XMLName  xml.Name
	Metadata struct {
		Component  cycloneComponent `xml:"component"`
		Properties []property       `xml:"properties>property"`
	} `xml:"metadata"`
	Components   []cycloneComponent `xml:"components>component"`
	Dependencies []struct {
		Ref       string
		DependsOn []string
	} `xml:"-"`
	Vulnerabilities []struct{} `xml:"vulnerabilities>vulnerability"`
}

type cycloneComponent struct {
	Ref        string             `json:"bom-ref" xml:"bom-ref,attr"`
	Type       string             `xml:"type,attr"`
	Name       string             `xml:"name"`
	Version    string             `xml:"version"`
	PURL       string             `xml:"purl"`
	Properties []property         `xml:"properties>property"`
	Components []cycloneComponent `xml:"components>component"`
}

type property struct {
	Name  string `xml:"name,attr"`
	Value string `xml:",chardata"`
}

func (c cycloneComponent) property(name string) string {
	for _, p := range c.Properties {
		if p.Name == name {
			return p.Value
		}
	}
	return ""
}

func (c cycloneComponent) trivy(name string) string { return c.property("aquasecurity:trivy:" + name) }

func parseCycloneDXML(data []byte) (listing, error) {
	var bom cycloneDX
	decoder := xml.NewDecoder(bytes.NewReader(data))
	// UTF-16 is decoded already, and package URLs are ASCII in any other encoding.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	err := decoder.Decode(&bom)
	if bom.XMLName.Local != "bom" {
		return listing{}, ErrUnknown
	}
	if err != nil {
		return listing{}, fmt.Errorf("%w; write the file again", err)
	}
	return bom.listing()
}

func (b cycloneDX) listing() (listing, error) {
	subject := b.Metadata.Component
	if len(b.Vulnerabilities) > 0 && len(b.Components)+len(subject.Components) == 0 {
		return listing{}, errors.New("it lists vulnerabilities but no components; name the SBOM that it refers to")
	}
	l := listing{format: "CycloneDX", subject: subject.Name}
	if subject.Type == "container" {
		l.image = &scan.Image{Digest: digestIn(subject.Version)}
	}
	for _, p := range b.Metadata.Properties {
		if problem := map[string]string{NotCheckedProperty: leftOut, GapProperty: missed}[p.Name]; problem != "" {
			l.components = append(l.components, component{name: p.Value, problem: problem})
		}
	}
	files := b.filesOfPackages()
	for _, list := range [][]cycloneComponent{subject.Components, b.Components} {
		if err := l.addCycloneDX(list, files); err != nil {
			return listing{}, err
		}
	}
	return l, nil
}

func digestIn(version string) string {
	if strings.HasPrefix(version, "sha256:") {
		return version
	}
	return ""
}

// filesOfPackages follows Trivy's graph, in which a program or lockfile is a
// component that depends on its packages. A package in several gets the first.
func (b cycloneDX) filesOfPackages() map[string]string {
	needs := map[string][]string{}
	for _, d := range b.Dependencies {
		needs[d.Ref] = d.DependsOn
	}
	files := map[string]string{}
	for _, c := range b.Components {
		if c.trivy("Class") != "lang-pkgs" {
			continue
		}
		for queue := []string{c.Ref}; len(queue) > 0; queue = queue[1:] {
			if _, seen := files[queue[0]]; !seen {
				files[queue[0]], queue = c.Name, append(queue, needs[queue[0]]...)
			}
		}
	}
	return files
}

func (l *listing) addCycloneDX(components []cycloneComponent, files map[string]string) error {
	for _, c := range components {
		switch own := c.property(PackageProperty); {
		case own != "":
			exact := &finding.Package{}
			if err := json.Unmarshal([]byte(own), exact); err != nil || exact.Ecosystem == "" || exact.Name == "" {
				return fmt.Errorf("the property %s of %q is damaged; write the file again", PackageProperty, c.Name)
			}
			l.components = append(l.components, component{name: c.Name, version: c.Version, url: c.PURL, exact: exact})
		case c.Type == "operating-system":
			l.addSystem(c.Name, c.Version)
		case c.PURL == "" && (c.Type == "file" || len(c.Components) > 0 || c.trivy("Class") != ""): // it only holds packages
		default:
			l.components = append(l.components, component{
				name: c.Name, version: c.Version, url: c.PURL,
				source: c.trivy("SrcName"), sourceVersion: joinVersion(c.trivy("SrcEpoch"), c.trivy("SrcVersion"), c.trivy("SrcRelease")),
				file:  cmp.Or(c.property("syft:location:0:path"), c.trivy("FilePath"), files[c.Ref]),
				layer: cmp.Or(c.property("syft:location:0:layerID"), c.trivy("LayerDiffID")),
			})
		}
		if err := l.addCycloneDX(c.Components, files); err != nil {
			return err
		}
	}
	return nil
}
