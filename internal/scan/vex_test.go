package scan

import (
	"testing"

	"github.com/caulk-project/caulk/internal/finding"
)

func TestWhatAStatementCovers(t *testing.T) {
	openssl := finding.Finding{Ecosystem: "Debian:12", Package: "openssl", Version: "1:3.0-1", Image: &finding.InImage{Binaries: []string{"libssl3"}}}
	babel := finding.Finding{Ecosystem: "npm", Package: "@babel/core", Version: "7.0.0"}
	for _, c := range []struct {
		f             finding.Finding
		product, part string
		want          bool
	}{
		{babel, "pkg:npm/%40babel/core@7.0.0", "", true},
		{babel, "pkg:npm/@babel/core", "", true},
		{babel, "pkg:npm/%40babel/core@7.0.1", "", false},
		{babel, "pkg:npm/core", "", false},
		{babel, "pkg:npm/shop", "pkg:npm/%40babel/core", true},
		{babel, "pkg:pypi/shop", "", false},
		{finding.Finding{Ecosystem: "npm", Package: "six"}, "pkg:pypi/six", "", false},
		{finding.Finding{Ecosystem: "PyPI", Package: "Zope.Interface"}, "pkg:pypi/zope_interface", "", true},
		{finding.Finding{Ecosystem: "Maven", Package: "org.a:b", Version: "1"}, "pkg:maven/org.a/b@1?type=jar", "", true},
		{finding.Finding{Ecosystem: "Go", Package: "stdlib", Version: "1.22.3"}, "pkg:golang/stdlib@go1.22.3", "", true},
		{openssl, "pkg:deb/debian/libssl3@3.0-1?epoch=1", "", true},
		{openssl, "pkg:deb/debian/libssl-dev@1:3.0-1%2Bb1?upstream=openssl%401:3.0-1", "", true},
		{openssl, "pkg:deb/debian/libssl3@3.0-1", "", false},
		{openssl, "pkg:apk/alpine/openssl", "", false},
		{openssl, "pkg:oci/app", "", true},
		{openssl, "pkg:oci/other", "", false},
		{openssl, "pkg:oci/renamed@sha256%3Aaa", "pkg:deb/debian/openssl", true},
		{openssl, "pkg:oci/app@sha256%3Abb", "pkg:deb/debian/openssl", false},
		{openssl, "pkg:oci/app", "pkg:deb/debian/curl", false},
		{openssl, "pkg:docker/team/app@1.4", "", true},
		{openssl, "pkg:docker/team/app@1.5", "", false},
	} {
		statement := Statement{Product: c.product}
		if c.part != "" {
			statement.Parts = []string{c.part}
		}
		scanner := Scanner{Options: Options{VEX: []Statement{statement}}}.ForImage("example.com:5000/team/app:1.4", "sha256:aa")
		if got := scanner.VEX[0].covers(c.f, "shop"); got != c.want {
			t.Errorf("%s %s covers %s: %v", c.product, c.part, c.f.Package, got)
		}
	}
}
