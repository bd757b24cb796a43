package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/view"
)

const (
	callbackPath = "/signin/callback"
	signInLife   = 10 * time.Minute
)

// lazyProvider is discovered at the first sign-in, so a provider that is down keeps no fleet from starting.
type lazyProvider = atomic.Pointer[oidc.Provider]

func (d *door) client(ctx context.Context) (context.Context, *oauth2.Config, error) {
	if d.OIDC.Issuer == "" {
		return ctx, nil, view.Missing("there is no provider to sign in with; dashboard.oidc in the settings names one")
	}
	ctx = oidc.ClientContext(ctx, &http.Client{Timeout: 20 * time.Second})
	if d.provider.Load() == nil {
		provider, err := oidc.NewProvider(ctx, d.OIDC.Issuer)
		if err != nil {
			return ctx, nil, fmt.Errorf("dashboard.oidc.issuer: %w", err)
		}
		d.provider.Store(provider)
	}
	return ctx, &oauth2.Config{
		ClientID: d.OIDC.ClientID, ClientSecret: d.ClientSecret.Reveal(), Endpoint: d.provider.Load().Endpoint(), RedirectURL: d.URL + callbackPath,
		Scopes: slices.Compact(slices.Sorted(slices.Values(append([]string{oidc.ScopeOpenID, "email", "profile"}, d.OIDC.Scopes...)))),
	}, nil
}

// beginOIDC keeps what ties the answer to this browser in a cookie, so strangers make the server hold nothing.
func (s *server) beginOIDC(w http.ResponseWriter, r *http.Request) error {
	_, client, err := s.door.client(r.Context())
	if err != nil {
		return err
	}
	begun := url.Values{"state": {rand.Text()}, "nonce": {rand.Text()}, "verifier": {oauth2.GenerateVerifier()}, "back": {ownPath(r.FormValue("back"))}}
	http.SetCookie(w, s.door.cookie(r, "signin", begun.Encode(), signInLife))
	http.Redirect(w, r, client.AuthCodeURL(begun.Get("state"), oidc.Nonce(begun.Get("nonce")), oauth2.S256ChallengeOption(begun.Get("verifier"))), http.StatusFound)
	return nil
}

func (s *server) endOIDC(w http.ResponseWriter, r *http.Request) error {
	ctx, client, err := s.door.client(r.Context())
	if err != nil {
		return err
	}
	begun, _ := url.ParseQuery(s.door.readCookie(r, "signin"))
	http.SetCookie(w, s.door.cookie(r, "signin", "", -time.Second))
	if !begun.Has("state") || !isSame(begun.Get("state"), r.FormValue("state")) {
		s.askToSignIn(w, r, http.StatusForbidden, "That sign-in was not begun in this browser at "+s.door.URL+", or has expired. Try again.")
		return nil
	}
	p, err := s.door.redeem(ctx, client, r.Form, begun)
	switch {
	case err != nil:
		s.log.Warn("sign-in failed", "error", text.Shorten(s.door.ClientSecret.Scrub(err.Error()), 500))
		s.askToSignIn(w, r, http.StatusForbidden, "The provider did not confirm who you are. caulk's log says why.")
	case p.role == nobody:
		s.askToSignIn(w, r, http.StatusForbidden, p.Name+" is neither an operator nor a viewer here. Ask whoever runs caulk.")
	default:
		s.door.open(w, r, p)
		http.Redirect(w, r, ownPath(begun.Get("back")), http.StatusSeeOther)
	}
	return nil
}

// claims are by name, since the operator says which one has the groups.
type claims map[string]json.RawMessage

// words takes a string, a boolean or a list of strings.
func (c claims) words(name string) (words []string) {
	var word string
	if json.Unmarshal(c[name], &word) == nil {
		return []string{word}
	} else if json.Unmarshal(c[name], &words) != nil {
		return []string{string(c[name])}
	}
	return words
}

func (c claims) word(name string) string { return append(c.words(name), "")[0] }

func (d *door) redeem(ctx context.Context, client *oauth2.Config, answer, begun url.Values) (person, error) {
	if answer.Has("error") {
		return person{}, fmt.Errorf("the provider answers %s: %s", answer.Get("error"), answer.Get("error_description"))
	}
	token, err := client.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(begun.Get("verifier")))
	if err != nil {
		return person{}, err
	}
	provider := d.provider.Load()
	raw, _ := token.Extra("id_token").(string)
	identity, err := provider.Verifier(&oidc.Config{ClientID: client.ClientID}).Verify(ctx, raw)
	if err != nil {
		return person{}, err
	} else if !isSame(identity.Nonce, begun.Get("nonce")) {
		return person{}, errors.New("the ID token is for another sign-in")
	}
	said, groups := claims{}, cmp.Or(d.OIDC.GroupsClaim, "groups")
	if err := identity.Claims(&said); err != nil {
		return person{}, err
	}
	if more := (claims{}); said[groups] == nil || said["email"] == nil { // some providers keep them out of the token
		if info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token)); err == nil && info.Subject == identity.Subject && info.Claims(&more) == nil {
			if said["email"] != nil && said.word("email") != more.word("email") {
				delete(more, "email_verified")
			}
			maps.Copy(more, said)
			said = more
		}
	}
	p := person{Name: text.Shorten(text.Line(cmp.Or(said.word("email"), said.word("preferred_username"), identity.Subject)), 100)}
	p.credential = fmt.Sprintf("the OIDC login %s (%s)", p.Name, text.Shorten(text.Line(identity.Subject), 100))
	isOneOf := func(m config.Members) bool {
		return said.word("email_verified") == "true" && config.Matches(said.word("email"), m.Emails...) ||
			slices.ContainsFunc(said.words(groups), func(group string) bool { return group != "" && slices.Contains(m.Groups, group) })
	}
	if isOneOf(d.OIDC.Operators) {
		p.role = operator
	} else if isOneOf(d.OIDC.Viewers) {
		p.role = viewer
	}
	return p, nil
}
