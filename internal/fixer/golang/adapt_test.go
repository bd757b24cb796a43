package golang

import (
	"testing"

	"golang.org/x/mod/module"
)

func TestOnlyLaterMajorVersionsDescendFromAModule(t *testing.T) {
	for known, cases := range map[module.Version]map[string]bool{
		{Path: "example.com/acme/jwt/v4", Version: "v4.1.0"}: {
			"example.com/acme/jwt/v4/request": true, "example.com/acme/jwt/v10": true,
			"example.com/acme/jwt/v3": false, "example.com/acme/jwt": false, "example.com/v77/acme/jwt/v4": false, "example.com/acme/jwtx/v5": false,
		},
		{Path: "example.com/jwt", Version: "v3.2.2+incompatible"}: {"example.com/jwt/v4": true, "example.com/jwt/request": true, "example.com/jwt/v2": false},
		{Path: "gopkg.in/yaml.v2", Version: "v2.4.0"}:             {"gopkg.in/yaml.v3": true, "gopkg.in/yaml.v1": false},
	} {
		for name, want := range cases {
			if descends(name, known) != want {
				t.Errorf("%s from %s: want %v", name, known, want)
			}
		}
	}
}
