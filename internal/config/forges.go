package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
)

// Forge is a GitHub, GitLab or Gitea server.
type Forge struct {
	Kind string `yaml:"kind"`
	URL  string `yaml:"url"`
	API  string `yaml:"api"`
	// Token writes, and reads too unless there is a ReadToken.
	Token     Credential `yaml:"token"`
	ReadToken Credential `yaml:"read_token"`
	App       struct {
		ID  int64      `yaml:"id"`
		Key Credential `yaml:"key"`
	} `yaml:"app"`
	WebhookSecret Credential `yaml:"webhook_secret"`
}

// PullRequests says what caulk's pull requests and commits look like.
type PullRequests struct {
	Branch string `yaml:"branch"`
	// Title has {title} where caulk's own goes.
	Title     string   `yaml:"title"`
	Labels    []string `yaml:"labels"`
	Reviewers []string `yaml:"reviewers"`
	Author    struct {
		Name  string `yaml:"name"`
		Email string `yaml:"email"`
	} `yaml:"author"`
	Sign Signing `yaml:"sign"`
	// DraftIncomplete offers a change whose proof is incomplete as a labelled draft.
	DraftIncomplete bool `yaml:"draft_incomplete"`
}

// Signing names a key as git does: a file for ssh, a key's ID for openpgp and x509.
type Signing struct {
	Format string `yaml:"format"`
	Key    string `yaml:"key"`
}

// TitleSlot is where caulk's own title goes.
const TitleSlot = "{title}"

func (o *Operator) settleForges() error {
	for name, f := range o.Forges {
		if f.Kind = strings.ToLower(f.Kind); f.Kind == "forgejo" {
			f.Kind = "gitea"
		}
		f.URL = strings.TrimRight(cmp.Or(f.URL, map[string]string{"github": "https://github.com", "gitlab": "https://gitlab.com"}[f.Kind]), "/")
		hasApp := f.App.ID != 0 || f.App.Key.IsSet()
		switch {
		case !slices.Contains([]string{"github", "gitlab", "gitea"}, f.Kind):
			return fault.Input("%s: forges.%s needs a kind: github, gitlab or gitea", o.File, name)
		case !isWebAddress(f.URL) || f.API != "" && !isWebAddress(f.API):
			return fault.Input("%s: forges.%s needs a url like https://git.example.com, with no login in it", o.File, name)
		case hasApp && (f.Kind != "github" || f.App.ID == 0 || !f.App.Key.IsSet() || f.Token.IsSet()):
			return fault.Input("%s: forges.%s.app is for GitHub, needs id and key, and takes the place of token", o.File, name)
		case !hasApp && !f.Token.IsSet() && !f.ReadToken.IsSet():
			return fault.Input("%s: forges.%s needs a token, such as `token: {env: FORGE_TOKEN}`", o.File, name)
		}
		o.locate(&f.Token, &f.ReadToken, &f.App.Key, &f.WebhookSecret)
		o.Forges[name] = f
	}
	return o.settlePullRequests()
}

func (o *Operator) settlePullRequests() error {
	p := &o.PullRequests
	p.Branch, p.Title, p.Sign.Format = cmp.Or(p.Branch, "caulk/fix"), cmp.Or(p.Title, TitleSlot), cmp.Or(strings.ToLower(p.Sign.Format), "ssh")
	p.Author.Name, p.Author.Email = cmp.Or(p.Author.Name, "caulk"), cmp.Or(p.Author.Email, "caulk@localhost")
	if p.Sign.Format == "ssh" {
		p.Sign.Key = o.path(p.Sign.Key)
	}
	isOdd := func(part string) bool {
		return part == "" || part[0] == '-' || strings.Trim(strings.ToLower(part), "abcdefghijklmnopqrstuvwxyz0123456789_-") != ""
	}
	switch {
	case slices.ContainsFunc(strings.Split(p.Branch, "/"), isOdd):
		return fault.Input("%s: pull_requests.branch: write it like caulk/fix, with letters, digits, - and _", o.File)
	case !strings.Contains(p.Title, TitleSlot):
		return fault.Input("%s: pull_requests.title needs %s in it, as in \"fix(deps): %[2]s\"", o.File, TitleSlot)
	case !slices.Contains([]string{"ssh", "openpgp", "x509"}, p.Sign.Format):
		return fault.Input("%s: pull_requests.sign.format is ssh, openpgp or x509", o.File)
	}
	return nil
}

func (o *Operator) locate(credentials ...*Credential) {
	for _, c := range credentials {
		c.File = o.path(c.File)
	}
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}
