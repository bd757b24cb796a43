package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io/fs"
	"os"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
)

// leastTokenLength makes guessing hopeless, so tries need no counting.
const leastTokenLength = 20

// Access says who may come in.
type Access struct {
	URL                string
	Token, ViewerToken secret.Token
	OIDC               config.OIDC
	ClientSecret       secret.Token
	// Hint tells a person at the door where the token is.
	Hint string
}

// OpenAccess reads the settings' secrets. If they name no token, it is the one in file, which is made if need be; or with no file a fresh one.
func OpenAccess(ctx context.Context, settings config.Dashboard, file string) (a Access, _ error) {
	a = Access{URL: settings.URL, OIDC: settings.OIDC, Hint: "Whoever runs caulk has the token that its settings name."}
	failures := make([]error, 4)
	if !settings.Token.IsSet() && file != "" {
		settings.Token.File, a.Hint = file, "The token is in the file that `caulk serve` names in its log."
		failures[0] = makeToken(file)
	}
	a.Token, failures[1] = settings.Token.Read(ctx, "dashboard.token")
	a.ViewerToken, failures[2] = settings.ViewerToken.Read(ctx, "dashboard.viewer_token")
	a.ClientSecret, failures[3] = settings.OIDC.ClientSecret.Read(ctx, "dashboard.oidc.client_secret")
	if !settings.Token.IsSet() {
		a.Token, a.Hint = secret.NewToken(rand.Text()), "Open the link that `caulk ui` has printed, or paste the token at its end."
	}
	for _, token := range []secret.Token{a.Token, a.ViewerToken} {
		if token.IsSet() && len(token.Reveal()) < leastTokenLength {
			failures = append(failures, fault.Input("a token of the dashboard needs at least %d characters; `openssl rand -hex 16` makes one", leastTokenLength))
		}
	}
	if a.ViewerToken.IsSet() && matches(a.Token, a.ViewerToken.Reveal()) {
		failures = append(failures, fault.Input("dashboard.viewer_token is the operator's token; make another"))
	}
	return a, cmp.Or(failures...)
}

func makeToken(file string) error {
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	own := file + "." + rand.Text()
	defer os.Remove(own)
	if err := disk.Write(own, []byte(rand.Text()+"\n")); err != nil {
		return err
	} else if err := os.Link(own, file); !errors.Is(err, fs.ErrExist) { // of two that start together, the first wins
		return err
	}
	return nil
}

func matches(token secret.Token, given string) bool {
	return token.IsSet() && isSame(token.Reveal(), given)
}

func isSame(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

type role int

const (
	nobody role = iota
	viewer
	operator
)

// person is who makes a request. The audit log names their credential.
type person struct {
	Name       string
	role       role
	credential string
	// CSRF is what a session's forms must hold.
	CSRF string
}

// IsOperator and IsIn are for templates.
func (p person) IsOperator() bool { return p.role >= operator }
func (p person) IsIn() bool       { return p.role >= viewer }

func (a Access) holderOf(token string) person {
	switch {
	case matches(a.Token, token):
		return person{Name: "Token", role: operator, credential: "the dashboard's token"}
	case matches(a.ViewerToken, token):
		return person{Name: "Token", role: viewer}
	}
	return person{}
}
