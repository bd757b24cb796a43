package gotool

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/secret"
)

// helperTimeout ends a credential helper that waits for a person.
const helperTimeout = 30 * time.Second

// askGit returns what git says where no repository's settings can reach it, or "".
func askGit(ctx context.Context, input string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = "/", strings.NewReader(input), time.Second
	cmd.Env = append(os.Environ(), "GIT_DIR="+os.DevNull, "GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS=", "GCM_INTERACTIVE=never")
	out, _ := cmd.Output() // it fails where nothing is set
	return string(out)
}

// rewrite is git's url.TO.insteadOf = FROM. As git has it, to may hold a token.
type rewrite struct{ from, to string }

// readRewrites returns the rules in the order in which git prefers them.
func readRewrites(ctx context.Context) (rules []rewrite) {
	for entry := range strings.SplitSeq(askGit(ctx, "", "config", "--null", "--get-regexp", `^url\..*\.insteadof$`), "\x00") {
		if key, from, ok := strings.Cut(entry, "\n"); ok {
			rules = append(rules, rewrite{from, strings.TrimSuffix(strings.TrimPrefix(key, "url."), ".insteadof")})
		}
	}
	slices.SortStableFunc(rules, func(a, b rewrite) int { return cmp.Compare(len(b.from), len(a.from)) })
	return rules
}

// within narrows a rule to origin, and reports whether it applies to anything in dir.
func (r rewrite) within(origin, dir string) (rewrite, bool) {
	if rest, wider := strings.CutPrefix(origin+"/", r.from); wider {
		return rewrite{r.from + rest, r.to + rest}, true
	}
	return r, strings.HasPrefix(r.from, origin+dir) || strings.HasPrefix(origin+dir, r.from)
}

// logins remembers git's credentials by URL, since a helper can be slow.
type logins struct {
	mu    sync.Mutex
	known map[string]secret.Authorization
}

func (l *logins) find(ctx context.Context, u *url.URL) secret.Authorization {
	if l == nil {
		return gitLogin(ctx, u)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, asked := l.known[u.String()]; !asked {
		l.known[u.String()] = gitLogin(ctx, u)
	}
	return l.known[u.String()]
}

// gitLogin returns the credential that git would send to u.
func gitLogin(ctx context.Context, u *url.URL) secret.Authorization {
	name, value, _ := strings.Cut(askGit(ctx, "", "config", "--get-urlmatch", "http.extraHeader", u.String()), ":")
	if strings.EqualFold(name, "Authorization") {
		return secret.NewAuthorization(strings.TrimSpace(value))
	}
	for _, machine := range []string{u.Host, u.Hostname()} {
		if login := secret.NetrcLogin(machine); login.IsSet() {
			return login.Authorization()
		}
	}
	answer := map[string]string{}
	for line := range strings.Lines(askGit(ctx, "url="+u.String()+"\n\n", "credential", "fill")) {
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		answer[key] = value
	}
	if answer["username"]+answer["password"] == "" {
		return secret.Authorization{}
	}
	return secret.NewLogin(answer["username"], answer["password"]).Authorization()
}
