package forgetest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/secret"
)

const appID = 7

// installedOn lists the accounts that have the app. An installation's ID is its place, from 1.
var installedOn = []string{Organisation, User}

// appKey is made once, since that is slow.
var appKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// Permissions give "read" or "write" for names such as contents.
type Permissions map[string]string

// AllPermissions are those that caulk can use.
func AllPermissions() Permissions {
	return Permissions{"metadata": "read", "contents": "write", "pull_requests": "write", "checks": "read", "statuses": "read", "actions": "write", "members": "read"}
}

func (p Permissions) allow(name string, write bool) bool {
	return p[name] == "write" || p[name] == "read" && !write
}

// IssuedToken is an installation token. With no Repositories, it reaches all of its Owner's.
type IssuedToken struct {
	Value        string      `json:"token"`
	Expires      time.Time   `json:"expires_at"`
	Permissions  Permissions `json:"permissions"`
	Owner        string      `json:"-"`
	Repositories []string    `json:"-"`
}

func (t *IssuedToken) reaches(r *repository) bool {
	return r != nil && (t.Owner == "" || t.Owner == r.owner()) && (t.Repositories == nil || slices.Contains(t.Repositories, path.Base(r.name)))
}

func (g *GitHub) recognise(value string) *IssuedToken {
	switch permissions := AllPermissions(); value {
	case g.Token:
		return &IssuedToken{Permissions: permissions}
	case g.ReadToken:
		for name := range permissions {
			permissions[name] = "read"
		}
		return &IssuedToken{Permissions: permissions}
	}
	for _, token := range g.issued {
		if token.Value == value && time.Now().Before(token.Expires) {
			return token
		}
	}
	return nil
}

// Install puts an app on Organisation and User, and returns the options that log in as it.
func (g *GitHub) Install(granted Permissions) forge.Options {
	key, err := appKey()
	if err != nil {
		g.t.Fatal(err)
	}
	defer g.lock()()
	g.key, g.granted = &key.PublicKey, granted
	encoded := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return forge.Options{URL: g.URL, App: forge.App{ID: appID, Key: secret.NewToken(string(encoded))}}
}

// Issued returns the installation tokens made so far.
func (g *GitHub) Issued() []IssuedToken {
	defer g.lock()()
	return show(g.issued, nil, func(token *IssuedToken) IssuedToken { return *token })
}

// SetTokenLife changes how long new tokens hold, as if the rest of their hour had passed.
func (g *GitHub) SetTokenLife(life time.Duration) {
	defer g.lock()()
	g.life = life
}

// Revoke ends every installation token.
func (g *GitHub) Revoke() {
	defer g.lock()()
	for _, token := range g.issued {
		token.Expires = time.Time{}
	}
}

func (g *GitHub) routeApp() {
	for pattern, serve := range map[string]func(call){
		"GET /api/v3/repos/{owner}/{name}/installation":     func(c call) { g.getInstallation(c, c.repository != nil) },
		"GET /api/v3/orgs/{owner}/installation":             func(c call) { g.getInstallation(c, c.PathValue("owner") == Organisation) },
		"GET /api/v3/users/{owner}/installation":            func(c call) { g.getInstallation(c, true) },
		"POST /api/v3/app/installations/{id}/access_tokens": g.createToken,
	} {
		g.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if c := (call{r, w, g.find(r.PathValue("owner") + "/" + r.PathValue("name"))}); g.isApp(bearer(r)) {
				serve(c)
			} else {
				c.refuse(http.StatusUnauthorized, "A JSON web token could not be decoded")
			}
		})
	}
	g.route("GET /installation/repositories", "metadata", func(c call) {
		c.answer(http.StatusOK, struct {
			Repositories []githubRepository `json:"repositories"`
		}{githubPage(g, c, show(g.repositories, g.recognise(bearer(c.Request)).reaches, g.showRepository))})
	})
}

// isApp checks a JWT without the library that the client signs with.
func (g *GitHub) isApp(token string) bool {
	parts := strings.Split(token, ".")
	if len(parts) != 3 || g.key == nil {
		return false
	}
	decode := func(part string) []byte {
		data, _ := base64.RawURLEncoding.DecodeString(part) // what is cut short fails below
		return data
	}
	var header struct{ Alg string }
	var claims struct {
		Iss      json.Number
		Iat, Exp int64
	}
	digest, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
	return json.Unmarshal(decode(parts[0]), &header) == nil && header.Alg == "RS256" &&
		rsa.VerifyPKCS1v15(g.key, crypto.SHA256, digest[:], decode(parts[2])) == nil &&
		json.Unmarshal(decode(parts[1]), &claims) == nil && claims.Iss.String() == strconv.Itoa(appID) &&
		claims.Iat > 0 && claims.Iat <= now && now < claims.Exp && claims.Exp <= now+600
}

func (g *GitHub) getInstallation(c call, exists bool) {
	id := slices.Index(installedOn, c.PathValue("owner")) + 1
	if id == 0 || !exists {
		c.refuse(http.StatusNotFound, "Not Found")
		return
	}
	c.answer(http.StatusOK, struct {
		ID          int         `json:"id"`
		Permissions Permissions `json:"permissions"`
	}{id, g.granted})
}

func (g *GitHub) createToken(c call) {
	var asked struct {
		Repositories []string
		Permissions  Permissions
	}
	if id := c.number("id"); id < 1 || id > int64(len(installedOn)) {
		c.refuse(http.StatusNotFound, "Not Found")
		return
	}
	if !c.decode(&asked) {
		return
	}
	token := &IssuedToken{"ghs_" + rand.Text(), time.Now().Add(g.life), asked.Permissions, installedOn[c.number("id")-1], asked.Repositories}
	if len(asked.Permissions) == 0 {
		token.Permissions = g.granted
	}
	for name, level := range token.Permissions {
		if !g.granted.allow(name, level == "write") {
			c.refuse(http.StatusUnprocessableEntity, "The permissions requested are not granted to this installation.")
			return
		}
	}
	if slices.ContainsFunc(asked.Repositories, func(name string) bool { return g.find(token.Owner+"/"+name) == nil }) {
		c.refuse(http.StatusUnprocessableEntity, "There is at least one repository that does not exist or is not accessible to the parent installation.")
		return
	}
	g.issued = append(g.issued, token)
	c.answer(http.StatusCreated, token)
}
