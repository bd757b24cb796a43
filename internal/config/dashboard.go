package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/caulk-project/caulk/internal/fault"
)

// Dashboard says who may see and steer through a browser or the API.
type Dashboard struct {
	// URL is where people reach it. Without one it answers only on loopback.
	URL string `yaml:"url"`
	// Token is an operator's, and ViewerToken can only read.
	Token       Credential `yaml:"token"`
	ViewerToken Credential `yaml:"viewer_token"`
	OIDC        OIDC       `yaml:"oidc"`
}

// OIDC names an OpenID Connect provider.
type OIDC struct {
	Issuer       string     `yaml:"issuer"`
	ClientID     string     `yaml:"client_id"`
	ClientSecret Credential `yaml:"client_secret"`
	// Scopes are asked for besides openid, email and profile.
	Scopes      []string `yaml:"scopes"`
	GroupsClaim string   `yaml:"groups_claim"`
	Operators   Members  `yaml:"operators"`
	Viewers     Members  `yaml:"viewers"`
}

// Members are the people of a role.
type Members struct {
	Groups []string `yaml:"groups"`
	// Emails are patterns for verified addresses.
	Emails []string `yaml:"emails"`
}

func (o *Operator) settleDashboard() error {
	d := &o.Dashboard
	o.locate(&d.Token, &d.ViewerToken, &d.OIDC.ClientSecret)
	d.URL = strings.TrimRight(d.URL, "/")
	address, err := url.Parse(d.URL)
	emails := slices.Concat(d.OIDC.Operators.Emails, d.OIDC.Viewers.Emails)
	hasMembers := len(emails)+len(d.OIDC.Operators.Groups)+len(d.OIDC.Viewers.Groups) > 0
	switch {
	case d.URL != "" && (err != nil || !isWebAddress(d.URL) || address.Path != ""):
		return fault.Input("%s: dashboard.url needs to be like https://caulk.example.com, with no path", o.File)
	case d.OIDC.Issuer == "" && d.OIDC.ClientID == "" && !hasMembers:
	case !isWebAddress(d.OIDC.Issuer) || d.OIDC.ClientID == "" || d.URL == "":
		return fault.Input("%s: dashboard.oidc needs an issuer like https://login.example.com and a client_id, and dashboard.url must be set", o.File)
	case !hasMembers || slices.ContainsFunc(emails, func(pattern string) bool { return !doublestar.ValidatePattern(pattern) }):
		return fault.Input(`%s: dashboard.oidc needs to say who may come in, such as `+"`operators: {groups: security}` or `viewers: {emails: \"*@example.com\"}`", o.File)
	}
	return nil
}
