package sbom

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan"
)

type spdx struct {
	SPDXVersion, Name string
	Packages          []spdxPackage
}

type spdxPackage struct {
	SPDXID, Name, VersionInfo, SourceInfo, PrimaryPackagePurpose string
	ExternalRefs                                                 []spdxReference
	Annotations                                                  []struct{ Comment string }
}

type spdxReference struct{ ReferenceType, ReferenceLocator string }

func (s spdx) listing() (listing, error) {
	if !strings.HasPrefix(strings.ToUpper(s.SPDXVersion), "SPDX-2.") {
		return listing{}, fmt.Errorf("caulk does not read the version %q; write SPDX 2.3 or CycloneDX", s.SPDXVersion)
	}
	l := listing{format: "SPDX", subject: s.Name}
	for _, p := range s.Packages {
		c := p.component()
		is := func(prefix string) bool { return strings.HasPrefix(p.SPDXID, "SPDXRef-"+prefix+"-") }
		switch purpose := strings.ReplaceAll(strings.ToUpper(p.PrimaryPackagePurpose), "_", "-"); {
		case purpose == "OPERATING-SYSTEM" || is("OperatingSystem"):
			l.addSystem(p.Name, p.VersionInfo)
		case purpose == "CONTAINER" || is("DocumentRoot-Image"):
			l.image = cmp.Or(l.image, &scan.Image{Digest: digestIn(p.VersionInfo)})
		case c.url == "" && (purpose == "FILE" || p.Name == s.Name || is("DocumentRoot") || is("Application")): // it only holds packages
		default:
			l.components = append(l.components, c)
		}
	}
	return l, nil
}

// component also reads the sentences in which Syft and Trivy keep a package's origin.
func (p spdxPackage) component() component {
	c := component{name: p.Name, version: p.VersionInfo}
	if i := slices.IndexFunc(p.ExternalRefs, func(r spdxReference) bool { return strings.EqualFold(r.ReferenceType, "purl") }); i >= 0 {
		c.url = p.ExternalRefs[i].ReferenceLocator
	}
	switch lead, rest, _ := strings.Cut(p.SourceInfo, ": "); {
	case lead == "built package from":
		c.source, c.sourceVersion, _ = strings.Cut(rest, " ")
	case lead == "package found in" || strings.HasPrefix(lead, "acquired package info from"):
		files := strings.Split(rest, ", ")
		// Syft lists a Debian package's copyright and list files along with the database.
		c.file = files[max(slices.Index(files, "/var/lib/dpkg/status"), 0)]
	}
	for _, a := range p.Annotations {
		if id, ok := strings.CutPrefix(a.Comment, "LayerDiffID: "); ok {
			c.layer = id
		}
	}
	return c
}

func parseTagValue(data []byte) (listing, error) {
	var s spdx
	var current *spdxPackage
	for rest, number := string(data), 1; rest != ""; number++ {
		line, after, _ := strings.Cut(rest, "\n")
		tag, value, isTag := strings.Cut(strings.TrimSpace(line), ":")
		switch value = strings.TrimSpace(value); {
		case tag == "" || tag[0] == '#':
			rest = after
			continue
		case !isTag && s.SPDXVersion == "":
			return listing{}, ErrUnknown
		case !isTag:
			return listing{}, fmt.Errorf("line %d is not TAG: VALUE; write the file again", number)
		case strings.HasPrefix(value, "<text>"):
			_, long, _ := strings.Cut(rest, "<text>")
			if value, after, isTag = strings.Cut(long, "</text>"); !isTag {
				return listing{}, errors.New("it ends within <text>; write the file again")
			}
			_, after, _ = strings.Cut(after, "\n")
			number += strings.Count(value, "\n")
		}
		current, rest = s.set(current, strings.ToLower(tag), value), after
	}
	if s.SPDXVersion == "" {
		return listing{}, ErrUnknown
	}
	return s.listing()
}

// set takes one tag, and returns the package that the next belongs to, if any.
func (s *spdx) set(p *spdxPackage, tag, value string) *spdxPackage {
	switch {
	case tag == "spdxversion":
		s.SPDXVersion = value
	case tag == "documentname":
		s.Name = value
	case tag == "packagename":
		s.Packages = append(s.Packages, spdxPackage{Name: value})
		return &s.Packages[len(s.Packages)-1]
	case p == nil || tag == "filename":
		return nil
	case tag == "spdxid":
		p.SPDXID = value
	case tag == "packageversion":
		p.VersionInfo = value
	case tag == "packagesourceinfo":
		p.SourceInfo = value
	case tag == "primarypackagepurpose":
		p.PrimaryPackagePurpose = value
	case tag == "externalref":
		if words := strings.Fields(value); len(words) == 3 {
			p.ExternalRefs = append(p.ExternalRefs, spdxReference{words[1], words[2]})
		}
	}
	return p
}
