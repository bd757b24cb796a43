package sbom

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
)

// claim is a vulnerability that another scanner found in a component.
type claim struct {
	component
	id, severity, summary string
	aliases               []string
	// fixes may lie on several release lines.
	fixes  []string
	scores []score
}

type score struct {
	value  float64
	vector string
}

// ReadFindings returns all findings in a JSON report of Grype or Trivy. A
// distribution's are by source package, as caulk's own are.
func ReadFindings(name string) ([]finding.Finding, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fault.Input("%w; check the path", err)
	}
	defer file.Close()
	d, err := Read(file, name)
	if err == nil && !d.IsReport() {
		err = fault.Input("%s is an SBOM, and holds no findings; name what `grype -o json` or `trivy --format json` wrote", name)
	}
	return d.Findings, err
}

// addFindings keeps a claim also where caulk could not have judged the package.
func (d *Document) addFindings(l listing) {
	byKey := map[finding.Key]int{}
	for _, c := range l.claims {
		p, _ := l.packageOf(c.component, d.File)
		f := c.findingIn(p)
		i, seen := byKey[f.Key()]
		if !seen {
			i, byKey[f.Key()], d.Findings = len(d.Findings), len(d.Findings), append(d.Findings, f)
		}
		if place := d.Findings[i].Image; place != nil && place.Kind.IsOS() {
			place.Binaries = append(place.Binaries, p.Name)
		}
	}
	for _, f := range d.Findings {
		if f.Image != nil {
			f.Image.Binaries = slices.Compact(slices.Sorted(slices.Values(f.Image.Binaries)))
		}
	}
	slices.SortStableFunc(d.Findings, finding.Compare)
}

func (c claim) findingIn(p finding.Package) finding.Finding {
	const longestSummary = 200
	f := finding.Finding{
		ID: cmp.Or(c.id, "UNNAMED"), Aliases: []string{}, Ecosystem: cmp.Or(p.Ecosystem, "unknown"), Package: cmp.Or(p.Source, p.Name),
		Version: cmp.Or(p.SourceVersion, p.Version, c.version), Path: p.Path, Projects: []string{"."},
		Summary: text.Shorten(c.summary, longestSummary), Image: p.Image,
	}
	for _, alias := range slices.Compact(slices.Sorted(slices.Values(c.aliases))) {
		if alias != "" && alias != f.ID {
			f.Aliases = append(f.Aliases, alias)
		}
	}
	f.FixedIn = c.fixFor(f)
	f.Severity, _ = finding.ParseSeverity(c.severity)
	// A distribution may rate it milder than a score does, and its word stands.
	for _, s := range c.scores {
		if s.value > f.Score && (f.Severity == finding.Unknown || f.Severity == finding.SeverityOfScore(s.value)) {
			f.Score, f.Vector = s.value, s.vector
		}
	}
	if f.Score > 0 {
		f.Severity = finding.SeverityOfScore(f.Score)
	}
	return f
}

// fixFor returns the lowest fix above f's version.
func (c claim) fixFor(f finding.Finding) string {
	ecosystem, _, _ := strings.Cut(f.Ecosystem, ":")
	order := advisory.OrderOf(ecosystem)
	if gomod.IsGo(f.Package) && ecosystem == advisory.Go {
		order = func(a, b string) int { return gomod.Release(a).Compare(gomod.Release(b)) }
	}
	var fixes []string
	for _, fix := range c.fixes {
		if fix = strings.TrimLeft(strings.TrimSpace(fix), ">=~^ "); ecosystem == advisory.Go {
			fix = goVersion(f.Package, fix)
		}
		if fix != "" {
			fixes = append(fixes, fix)
		}
	}
	slices.SortFunc(fixes, order)
	if len(fixes) == 1 { // the scanner may know an order that caulk does not
		return fixes[0]
	}
	if i := slices.IndexFunc(fixes, func(fix string) bool { return order(fix, f.Version) > 0 }); i >= 0 {
		return fixes[i]
	}
	return ""
}
