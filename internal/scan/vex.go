package scan

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/openvex/go-vex/pkg/vex"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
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
			Names:  []string{string(s.Vulnerability.Name)},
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

func (s Statement) covers(f finding.Finding, project string) bool {
	isPackage := func(purl string) bool {
		name, version := splitGoPURL(purl)
		return strings.EqualFold(name, f.Package) && (version == "" || strings.TrimPrefix(version, "v") == strings.TrimPrefix(f.Version, "v"))
	}
	product, _ := splitGoPURL(s.Product)
	isProject := strings.EqualFold(product, project)
	if len(s.Parts) == 0 {
		return isProject || isPackage(s.Product)
	}
	// A product that is not a package, such as a repository's address, is taken to be this one.
	return (isProject || !strings.HasPrefix(s.Product, "pkg:")) && slices.ContainsFunc(s.Parts, isPackage)
}

func splitGoPURL(purl string) (name, version string) {
	rest, isGo := strings.CutPrefix(purl, "pkg:golang/")
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	rest, err := url.PathUnescape(rest)
	if !isGo || err != nil {
		return "", ""
	}
	name, version, _ = strings.Cut(rest, "@")
	return name, version
}
