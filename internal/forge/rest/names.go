package rest

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/secret"
)

// Address parses a forge's address, and drops its last slash. Errors never quote it.
func Address(raw string) (*url.URL, error) {
	u, login, err := secret.SplitURL(strings.TrimRight(raw, "/"))
	switch {
	case err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || u.RawQuery != "" || u.Fragment != "":
		return nil, fault.Input("the forge's address is not valid; write it like https://git.example.com")
	case login.IsSet():
		return nil, fault.Input("the forge's address holds a login; give that as the token")
	}
	return u, nil
}

// NewClient returns a client that logs in with the options' token.
func NewClient(api string, options forge.Options) (Client, error) {
	address, err := Address(api)
	switch {
	case err != nil:
		return Client{}, err
	case options.App.ID != 0 || options.App.Key.IsSet():
		return Client{}, fault.Input("only GitHub has apps; give this forge a token")
	case !options.Token.IsSet():
		return Client{}, fault.Input("the forge has no credential; give it a token")
	case strings.ContainsFunc(options.Token.Reveal(), isBlank):
		return Client{}, fault.Input("the forge's token holds a space or a line break; give the token alone")
	}
	return Client{API: address, Login: Bearer(options.Token), ReadOnly: options.ReadOnly, Transport: options.Transport}, nil
}

// Bearer is how all three forges take a token.
func Bearer(token secret.Token) secret.Authorization {
	return secret.NewAuthorization("Bearer " + token.Reveal())
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// CheckPath refuses a name of an owner, project or commit that could lead to another
// address. It may have up to most parts.
func CheckPath(path string, most int) error {
	parts := strings.Split(path, "/")
	for _, part := range parts {
		if len(parts) > most || part == "" || part == "." || part == ".." || strings.ContainsFunc(part, isOdd) {
			return fmt.Errorf("%w: %q is not a name that it can have; check the spelling", forge.ErrInvalid, path)
		}
	}
	return nil
}

func isOdd(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+", r)
}

// Split checks a repository's name on a forge that has no subgroups.
func Split(repository string) (owner, name string, err error) {
	owner, name, ok := strings.Cut(repository, "/")
	if !ok {
		return "", "", fmt.Errorf("%w: %q is not a repository; write OWNER/NAME", forge.ErrInvalid, repository)
	}
	return owner, name, CheckPath(repository, 2)
}

// CheckBranches refuses what git does not take as a branch, and a forge reads as a fork's branch, a range or no filter.
func CheckBranches(branches ...string) error {
	for _, branch := range branches {
		if branch == "" || strings.Contains(branch, "..") || strings.Contains(branch, ":") || strings.ContainsFunc(branch, isBlank) {
			return fmt.Errorf("%w: %q is not a branch's name; check the spelling", forge.ErrInvalid, branch)
		}
	}
	return nil
}

// SplitReviewers parts users from teams. A team loses its organisation, which must be owner.
func SplitReviewers(owner string, reviewers []string) (users, teams []string, err error) {
	for _, reviewer := range reviewers {
		switch organisation, team, isTeam := strings.Cut(reviewer, "/"); {
		case !isTeam:
			users = append(users, reviewer)
		case strings.EqualFold(organisation, owner):
			teams = append(teams, team)
		default:
			return nil, nil, fmt.Errorf("%w: the team %q cannot review here; name a team of %s", forge.ErrInvalid, reviewer, owner)
		}
	}
	return users, teams, nil
}
