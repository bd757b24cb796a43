package github

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	sdk "github.com/google/go-github/v93/github"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/rest"
	"github.com/caulk-project/caulk/internal/secret"
)

const (
	// leastLife is how long a token still holds when it is handed out: enough for a clone.
	leastLife = 15 * time.Minute
	// drift is how far GitHub's clock may be from this machine's.
	drift   = time.Minute
	jwtLife = 5 * time.Minute
)

// app makes installation tokens, and keeps them while they last.
type app struct {
	id   int64
	key  *rsa.PrivateKey
	rest rest.Client

	mutex sync.Mutex
	slots map[scope]*slot
}

// scope is what a token is for. It has no name when it is for an owner's list.
type scope struct {
	owner, name string
	purpose     purpose
}

type slot struct {
	// turn is a lock that a waiter can give up on.
	turn    chan struct{}
	token   secret.Token
	expires time.Time
}

func newApp(settings forge.App, transport rest.Client) (*app, error) {
	if settings.ID <= 0 {
		return nil, fault.Input("the GitHub App has no id; copy it from the app's settings")
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(settings.Key.Reveal()))
	if err != nil {
		return nil, fault.Input("the GitHub App's key is not an RSA key in PEM; give the file that GitHub generated")
	}
	return &app{id: settings.ID, key: key, rest: transport, slots: map[scope]*slot{}}, nil
}

func (a *app) token(ctx context.Context, s scope) (secret.Token, error) {
	held := a.slot(s)
	select {
	case held.turn <- struct{}{}:
		defer func() { <-held.turn }()
	case <-ctx.Done():
		return secret.Token{}, ctx.Err()
	}
	if time.Until(held.expires) < leastLife {
		made, err := a.mint(ctx, s)
		if err != nil {
			return secret.Token{}, fmt.Errorf("getting the GitHub App's token for %s: %w", path.Join(s.owner, s.name), err)
		}
		held.token, held.expires = secret.NewToken(made.GetToken()), made.GetExpiresAt().Time
	}
	return held.token, nil
}

func (a *app) slot(s scope) *slot {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.slots[s] == nil {
		a.slots[s] = &slot{turn: make(chan struct{}, 1)}
	}
	return a.slots[s]
}

// forget drops a repository's tokens after a refusal: they may be revoked, or the app may have new rights.
func (a *app) forget(s scope) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.slots, s)
	delete(a.slots, scope{s.owner, s.name, forGit})
}

func (a *app) mint(ctx context.Context, s scope) (*sdk.InstallationToken, error) {
	api, err := a.signIn()
	if err != nil {
		return nil, err
	}
	installation, err := findInstallation(ctx, api, s)
	if errors.Is(err, forge.ErrNotFound) {
		return nil, fmt.Errorf("%w; check the name, and install the app there", forge.ErrNotFound)
	}
	if err != nil {
		return nil, err
	}
	request := sdk.InstallationTokenOptions{Permissions: s.purpose.permissions(installation.GetPermissions(), a.rest.ReadOnly)}
	if s.name != "" {
		request.Repositories = []string{s.name}
	}
	token, _, err := api.Apps.CreateInstallationToken(ctx, installation.GetID(), &request)
	return token, rest.Recast(err, http.StatusUnprocessableEntity, "", forge.ErrDenied)
}

// signIn returns the API as the app itself, which can only find installations and make tokens.
func (a *app) signIn() (*sdk.Client, error) {
	now := time.Now()
	signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: strconv.FormatInt(a.id, 10), IssuedAt: jwt.NewNumericDate(now.Add(-drift)), ExpiresAt: jwt.NewNumericDate(now.Add(jwtLife)),
	}).SignedString(a.key)
	if err != nil {
		return nil, err
	}
	return newSDK(rest.Client{API: a.rest.API, Login: rest.Bearer(secret.NewToken(signed)), Transport: a.rest.Transport})
}

func findInstallation(ctx context.Context, api *sdk.Client, s scope) (found *sdk.Installation, err error) {
	if s.name != "" {
		found, _, err = api.Apps.GetRepositoryInstallation(ctx, s.owner, s.name)
	} else if found, _, err = api.Apps.GetOrganizationInstallation(ctx, s.owner); errors.Is(err, forge.ErrNotFound) {
		found, _, err = api.Apps.GetUserInstallation(ctx, s.owner)
	}
	return found, err
}
