package purl

import (
	"cmp"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
)

func TestAPackageSurvivesItsURL(t *testing.T) {
	names := map[string]string{
		advisory.Go: `example\.com(/[A-Za-z][a-z_-]{0,5}){1,3}`, advisory.NPM: `(@[a-z]{1,5}/)?[a-z][a-z.-]{0,8}`, advisory.PyPI: `[a-z]{1,5}(-[a-z]{1,5})?`,
		advisory.Maven: `[a-z]{1,5}\.[a-z]{1,5}:[A-Za-z-]{1,8}`, advisory.Crates: `[A-Za-z_-]{1,8}`,
	}
	ecosystems := []string{
		advisory.Go, advisory.NPM, advisory.PyPI, advisory.Maven, advisory.Crates, "Debian:12", "Ubuntu:22.04:LTS", "Alpine:v3.19", "Wolfi",
		"Red Hat:enterprise_linux:9", "Rocky Linux:9", "SUSE:Linux Enterprise Server 15 SP5", "openSUSE:Leap 15.5",
	}
	rapid.Check(t, func(t *rapid.T) {
		p := finding.Package{Ecosystem: rapid.SampledFrom(ecosystems).Draw(t, "ecosystem")}
		p.Name = rapid.StringMatching(cmp.Or(names[p.Ecosystem], `lib[a-z+]{1,5}`)).Draw(t, "name")
		p.Version = rapid.StringMatching(`([1-9]:)?[0-9]\.[0-9a-z+~]{1,5}-[0-9]`).Draw(t, "version")
		if advisory.IsDistribution(p.Ecosystem) {
			p.Source = rapid.StringMatching(`([a-k]{1,4}(-[a-z]{1,4})?)?`).Draw(t, "source")
		}
		u, err := Parse(Of(p))
		got := finding.Package{Ecosystem: cmp.Or(u.Registry(), advisory.Distribution(u.System())), Name: u.Name, Version: u.Version}
		if got.Source, _ = u.Upstream(); err != nil || got != p {
			t.Fatalf("%s gives %+v, %v", Of(p), got, err)
		}
	})
}
