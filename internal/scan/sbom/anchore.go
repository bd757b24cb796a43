package sbom

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/caulk-project/caulk/internal/scan"
)

// artifact is a package in Syft's and Grype's own formats.
type artifact struct {
	Name, Version, PURL string
	Locations           []struct{ Path, LayerID string }
}

func (a artifact) component() component {
	c := component{name: a.Name, version: a.Version, url: a.PURL}
	if len(a.Locations) > 0 {
		c.file, c.layer = a.Locations[0].Path, a.Locations[0].LayerID
	}
	return c
}

// describeSource reads what was scanned: an image's description, or else a path.
func (l *listing) describeSource(kind string, source json.RawMessage) {
	var image struct {
		UserInput, ManifestDigest string
		Config                    []byte
	}
	if json.Unmarshal(source, &l.subject) == nil || kind != "image" || json.Unmarshal(source, &image) != nil {
		return
	}
	l.subject, l.image = image.UserInput, &scan.Image{Digest: image.ManifestDigest}
	var config imageConfig
	if json.Unmarshal(image.Config, &config) == nil {
		l.describeImage(config)
	}
}

type syft struct {
	Artifacts []artifact
	Distro    struct{ ID, VersionID string }
	Source    struct {
		Type, Name string
		Metadata   json.RawMessage
	}
}

func (s syft) listing() (listing, error) {
	l := listing{format: "Syft", subject: s.Source.Name}
	l.describeSource(s.Source.Type, s.Source.Metadata)
	l.addSystem(s.Distro.ID, s.Distro.VersionID)
	for _, a := range s.Artifacts {
		l.components = append(l.components, a.component())
	}
	return l, nil
}

type grype struct {
	Matches []struct {
		Vulnerability          grypeVulnerability
		RelatedVulnerabilities []grypeVulnerability
		Artifact               artifact
	}
	Distro struct{ Name, Version string }
	Source struct {
		Type   string
		Target json.RawMessage
	}
}

type grypeVulnerability struct {
	ID, Severity, Description string
	Fix                       struct{ Versions []string }
	CVSS                      []struct {
		Vector  string
		Metrics struct{ BaseScore float64 }
	}
}

func (g grype) listing() (listing, error) {
	l := listing{format: "Grype"}
	l.describeSource(g.Source.Type, g.Source.Target)
	l.addSystem(g.Distro.Name, g.Distro.Version)
	for _, m := range g.Matches {
		v := m.Vulnerability
		c := claim{component: m.Artifact.component(), id: v.ID, severity: v.Severity, fixes: v.Fix.Versions}
		for _, related := range append([]grypeVulnerability{v}, m.RelatedVulnerabilities...) {
			firstLine, _, _ := strings.Cut(strings.TrimSpace(related.Description), "\n")
			c.aliases, c.summary = append(c.aliases, related.ID), cmp.Or(c.summary, firstLine)
			for _, cvss := range related.CVSS {
				c.scores = append(c.scores, score{cvss.Metrics.BaseScore, cvss.Vector})
			}
		}
		l.claims = append(l.claims, c)
	}
	return l, nil
}
