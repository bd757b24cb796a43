// Package connect opens the forges that the operator's settings name.
package connect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/gitea"
	"github.com/caulk-project/caulk/internal/forge/github"
	"github.com/caulk-project/caulk/internal/forge/gitlab"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/secret"
)

// Access is a forge, and the setting that names the credential it is reached with.
type Access struct {
	forge.Forge
	Credential string
}

// Server is one forge of the settings.
type Server struct {
	Name, URL string
	// Write has no Forge if the settings give only a read_token.
	Read, Write Access
	Hook        forge.Hook
	HookSecret  secret.Token
}

// Servers are all of them.
type Servers []*Server

// Open reads every forge's credentials. It makes no request.
func Open(ctx context.Context, forges map[string]config.Forge) (Servers, error) {
	var servers Servers
	for _, name := range slices.Sorted(maps.Keys(forges)) {
		server, err := open(ctx, name, forges[name])
		if err != nil {
			return nil, err
		}
		servers = append(servers, server)
	}
	return servers, nil
}

func open(ctx context.Context, name string, f config.Forge) (*Server, error) {
	kind := map[string]struct {
		open func(forge.Options) (forge.Forge, error)
		hook forge.Hook
	}{"github": {github.New, github.Hook}, "gitlab": {gitlab.New, gitlab.Hook}, "gitea": {gitea.New, gitea.Hook}}[f.Kind]
	setting := "forges." + name + "."
	token, tokenErr := f.Token.Read(ctx, setting+"token")
	readToken, readErr := f.ReadToken.Read(ctx, setting+"read_token")
	key, keyErr := f.App.Key.ReadPEM(ctx, setting+"app.key")
	hookSecret, err := f.WebhookSecret.Read(ctx, setting+"webhook_secret")
	if err = cmp.Or(tokenErr, readErr, keyErr, err); err != nil {
		return nil, err
	}
	s := &Server{Name: name, URL: f.URL, Hook: kind.hook, HookSecret: hookSecret, Write: Access{Credential: setting + "token"}}
	options := forge.Options{URL: f.URL, API: f.API, Token: token, App: forge.App{ID: f.App.ID, Key: key}}
	if key.IsSet() {
		s.Write.Credential = setting + "app"
	}
	if token.IsSet() || key.IsSet() {
		s.Write.Forge, err = kind.open(options)
	}
	if s.Read.Credential, options.ReadOnly = s.Write.Credential, true; readToken.IsSet() {
		s.Read.Credential, options.Token, options.App = setting+"read_token", readToken, forge.App{}
	}
	if err == nil {
		s.Read.Forge, err = kind.open(options)
	}
	if err != nil {
		return nil, fault.Input("forges.%s: %w", name, err)
	}
	return s, nil
}

// Prefix is what the names of the server's repositories begin with.
func (s *Server) Prefix() string { return NameOf(s.URL) + "/" }

// NameOf spells a repository's address, of any kind, as HOST/PATH in lower case.
func NameOf(address string) string {
	address, _, _ = strings.Cut(strings.TrimSpace(address), "#")
	host, rest, _ := strings.Cut(address, "/")
	if !strings.Contains(host, "@") && !strings.HasPrefix(rest, "/") { // a name already, whose colon is a port's
		address = "https://" + address
	}
	return strings.ToLower(git.NameOfRemote(address))
}

// Place is a repository or an organisation on a server.
type Place struct {
	*Server
	Path string
}

// Find returns the place with a name or address. One for ssh may have another port than the forge.
func (servers Servers) Find(address string) (Place, error) {
	name := NameOf(address)
	for _, anyPort := range []bool{false, true} {
		for _, s := range servers {
			path, found := strings.CutPrefix(name, s.Prefix())
			if anyPort {
				path, found = strings.CutPrefix(withoutPort(name), withoutPort(s.Prefix()))
			}
			if found && isPath(path) {
				return Place{s, path}, nil
			}
		}
	}
	return Place{}, fault.Input("%.200q is on none of the forges; add its server under forges in the settings, and write it as HOST/OWNER/NAME", name)
}

func withoutPort(name string) string {
	host, path, _ := strings.Cut(name, "/")
	host, _, _ = strings.Cut(host, ":")
	return host + "/" + path
}

func isPath(path string) bool {
	return len(path) <= 500 && !slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool {
		return strings.Trim(part, ".-") == "" || part[0] == '-' || strings.Trim(part, "abcdefghijklmnopqrstuvwxyz0123456789._-") != ""
	})
}

func (p Place) String() string { return p.Prefix() + p.Path }

// Remote returns the repository for git. Its address comes from the settings, never from an answer of the forge.
func (p Place) Remote(ctx context.Context, access Access) (git.Remote, error) {
	login, err := access.GitLogin(ctx, p.Path)
	if err != nil {
		return git.Remote{}, fmt.Errorf("%s: %w", access.Credential, err)
	}
	return git.Remote{URL: p.URL + "/" + p.Path + ".git", Login: login}, nil
}
