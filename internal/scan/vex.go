package scan

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/openvex/go-vex/pkg/vex"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/scan/purl"
	"github.com/caulk-project/caulk/internal/text"
)

const maxVEXBytes = 64 << 20

// Statement is what an OpenVEX document says of one vulnerability in one product.
type Statement struct {
	Names   []string `json:"names"`
	Product string   `json:"product"`
	// Parts are the subcomponents that the statement is limited to.
	Parts  []string  `json:"parts,omitempty"`
	Clears bool      `json:"clears"`
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`

	// ofImage means that the product is the image being scanned.
	ofImage bool
}

// ReadVEX reads OpenVEX documents, and returns their statements, oldest first.
func ReadVEX(files []string) ([]Statement, error) {
	var statements []Statement
	for _, file := range files {
		data, err := config.ReadFile(file, maxVEXBytes)
		if err != nil {
			return nil, err
		}
		found, err := parseVEX(data)
		if err != nil {
			return nil, fault.Input("%s: %w; it must be an OpenVEX 0.2 document in JSON", file, err)
		}
		statements = append(statements, found...)
	}
	slices.SortStableFunc(statements, func(a, b Statement) int { return a.Time.Compare(b.Time) })
	return statements, nil
}

func parseVEX(data []byte) ([]Statement, error) {
	document, err := vex.Parse(text.Decode(data))
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(document.Context, vex.Context) {
		return nil, errors.New("its @context is not OpenVEX's")
	}
	var statements []Statement
	for i, s := range document.Statements {
		status := vex.Status(strings.ToLower(string(s.Status)))
		if !status.Valid() || len(s.Products) == 0 {
			return nil, fmt.Errorf("statement %d needs products, and a status from %s", i+1, strings.Join(vex.Statuses(), ", "))
		}
		statement := Statement{
			Names:  []string{strings.TrimSpace(string(s.Vulnerability.Name))},
			Clears: status == vex.StatusNotAffected || status == vex.StatusFixed,
			Reason: cmp.Or(s.ImpactStatement, string(s.Justification), s.StatusNotes, string(status)),
			Time:   *cmp.Or(s.LastUpdated, s.Timestamp, document.Timestamp, &time.Time{}),
		}
		for _, alias := range s.Vulnerability.Aliases {
			statement.Names = append(statement.Names, string(alias))
		}
		for _, product := range s.Products {
			statement.Product, statement.Parts = identifier(product.Component), nil
			for _, part := range product.Subcomponents {
				statement.Parts = append(statement.Parts, identifier(part.Component))
			}
			statements = append(statements, statement)
		}
	}
	return statements, nil
}

func identifier(c vex.Component) string { return cmp.Or(c.Identifiers[vex.PURL], c.ID) }

// byVEX lets the latest statement about f decide.
func byVEX(statements []Statement, f finding.Finding, project string) (Ignored, bool) {
	for _, s := range slices.Backward(statements) {
		if slices.ContainsFunc(s.Names, f.Is) && s.covers(f, project) {
			return Ignored{Explained: finding.Explained{Finding: f, Reason: s.Reason}, By: ByVEX}, s.Clears
		}
	}
	return Ignored{}, false
}

// ProjectOf returns the project in dir that has f, named after dir if it has no name.
// A directory can hold one of each ecosystem.
func (r Result) ProjectOf(f finding.Finding, dir string) Project {
	found := Project{Dir: dir}
	for _, project := range r.Projects {
		if project.Dir == dir && found.Ecosystem != f.Ecosystem {
			found = project
		}
	}
	if found.Name == "" {
		found.Name = path.Join("project", dir)
	}
	return found
}

func (s Statement) covers(f finding.Finding, project string) bool {
	isPackage := func(written string) bool {
		u, err := purl.Parse(written)
		return err == nil && namesPackage(u, f)
	}
	product, err := purl.Parse(s.Product)
	isOurs := s.ofImage || err == nil && namesProject(product, f, project)
	if len(s.Parts) == 0 {
		return isOurs || isPackage(s.Product)
	}
	// A product that is not a package, such as a repository's address, is taken to be this one.
	return (isOurs || !strings.HasPrefix(strings.ToLower(s.Product), "pkg:")) && slices.ContainsFunc(s.Parts, isPackage)
}

func namesProject(u purl.URL, f finding.Finding, project string) bool {
	return (u.Type == "generic" || u.Type == purl.TypeOf(f.Ecosystem)) && purl.Fold(u.Type, u.Name) == purl.Fold(u.Type, project)
}

// ForImage returns a scanner that also applies the VEX statements whose product is an
// image with this name, or one of these digests.
func (s Scanner) ForImage(name string, digests ...string) Scanner {
	s.VEX = slices.Clone(s.VEX)
	for i, statement := range s.VEX {
		product, err := purl.Parse(statement.Product)
		s.VEX[i].ofImage = err == nil && namesImage(product, name, digests)
	}
	return s
}

// namesImage goes by the digest if there is one, since a statement about one build says nothing of the next.
func namesImage(u purl.URL, name string, digests []string) bool {
	if u.Type != "oci" && u.Type != "docker" {
		return false
	}
	if strings.Contains(u.Version, ":") {
		return slices.Contains(digests, u.Version) || strings.HasSuffix(name, "@"+u.Version)
	}
	repository, tag := purl.SplitImage(name)
	wanted := cmp.Or(u.Version, u.Qualifiers["tag"])
	return strings.EqualFold(path.Base(u.Name), path.Base(repository)) && (wanted == "" || wanted == cmp.Or(tag, "latest"))
}

// namesPackage also takes any package that a distribution built from f's.
func namesPackage(u purl.URL, f finding.Finding) bool {
	names, version := []string{f.Package}, u.Version
	if f.Image != nil {
		names = append(names, f.Image.Binaries...)
	}
	source, sourceVersion := u.Upstream()
	isName := func(name string) bool { return purl.Fold(u.Type, name) == purl.Fold(u.Type, u.Name) }
	if source == f.Package {
		version = cmp.Or(sourceVersion, version)
	} else if !slices.ContainsFunc(names, isName) {
		return false
	}
	plain := func(version string) string {
		if gomod.IsGo(f.Package) {
			version = strings.TrimPrefix(version, "go")
		}
		return strings.TrimPrefix(strings.TrimPrefix(version, "v"), "0:")
	}
	return u.Type == purl.TypeOf(f.Ecosystem) && (version == "" || plain(version) == plain(f.Version))
}
