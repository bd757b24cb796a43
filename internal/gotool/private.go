package gotool

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/caulk-project/caulk/internal/secret"
)

// Remote is an origin that serves private modules by git.
type Remote struct {
	URL        *url.URL
	Credential secret.Authorization
	// Serves picks the repositories, such as /team/lib.git, that GOPRIVATE names.
	Serves func(repository string) bool
	// Insecure is set where GOINSECURE applies.
	Insecure bool
	// Advice says where its login is set.
	Advice string
}

// scope is what one pattern of GOPRIVATE names on one host.
type scope struct{ host, pattern string }

const wildcards = `*?[\`

// IsPrivate reports whether GOPRIVATE or GONOPROXY keeps a module away from proxies.
func (e Env) IsPrivate(name string) bool { return module.MatchPrefixPatterns(e.NoProxy, name) }

// NamesHostOf reports whether a pattern that covers a module says whose host it is on.
func (e Env) NamesHostOf(name string) bool {
	return slices.ContainsFunc(e.scopes([]string{name}), func(s scope) bool { return module.MatchPrefixPatterns(s.pattern, name) })
}

// scopes takes from modules only which hosts a pattern such as *.example.com
// stands for. A wider one, such as *, would let a repository choose any host.
func (e Env) scopes(modules []string) (scopes []scope) {
	for pattern := range strings.SplitSeq(e.NoProxy, ",") {
		pattern = strings.TrimSuffix(pattern, "/")
		hosts, _, _ := strings.Cut(pattern, "/")
		candidates := []string{hosts}
		if i := strings.LastIndexAny(hosts, wildcards+"]"); i >= 0 {
			if candidates = modules; strings.Count(hosts[i:], ".") < 2 {
				continue
			}
		}
		for _, name := range candidates {
			host, _, _ := strings.Cut(name, "/")
			if matches, _ := path.Match(hosts, host); matches && module.CheckPath(host) == nil && !slices.Contains(scopes, scope{host, pattern}) {
				scopes = append(scopes, scope{host, pattern})
			}
		}
	}
	return scopes
}

// dir is the path that the pattern spells out, with a slash at each end.
func (s scope) dir() string {
	_, dir, _ := strings.Cut(s.pattern+"/", "/")
	if i := strings.IndexAny(dir, wildcards); i >= 0 {
		dir = dir[:strings.LastIndex(dir[:i], "/")+1]
	}
	return "/" + dir
}

// names also holds for a repository above the pattern, which then names a module inside it.
func (s scope) names(repository string) bool {
	bare := strings.TrimSuffix(repository, ".git")
	return s.matches(s.pattern, repository) || strings.HasPrefix(s.dir(), bare+"/")
}

func (s scope) matches(patterns, repository string) bool {
	name := s.host + strings.TrimSuffix(repository, ".git")
	return module.MatchPrefixPatterns(patterns, name) || module.MatchPrefixPatterns(patterns, name+".git")
}

// Remotes returns the ways to private modules, best first, and the environment
// in which go and git take them. There are none unless one of modules is private.
func (e Env) Remotes(ctx context.Context, modules []string) (remotes []Remote, env []string) {
	if modules = slices.DeleteFunc(slices.Clone(modules), func(name string) bool { return !e.IsPrivate(name) }); len(modules) == 0 {
		return nil, nil
	}
	rules, vcs := readRewrites(ctx), ""
	var shown []rewrite
	for _, s := range e.scopes(modules) {
		vcs += s.host + ":git,"
		for _, direct := range e.directRemotes(s) {
			found, applied := e.withRewrites(ctx, direct, s.dir(), rules)
			remotes, shown = append(remotes, found...), append(shown, applied...)
		}
	}
	env = []string{"GOVCS=" + vcs + "*:off", "GOINSECURE=" + e.Insecure, "GIT_ALLOW_PROTOCOL=https:http", "GIT_TERMINAL_PROMPT=0", fmt.Sprint("GIT_CONFIG_COUNT=", len(shown))}
	for i, rule := range shown {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=url.%s.insteadOf", i, rule.to), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, rule.from))
	}
	return remotes, env
}

// directRemotes are where go looks for a scope's modules, as yet without logins.
func (e Env) directRemotes(s scope) []Remote {
	secure := Remote{URL: &url.URL{Scheme: "https", Host: s.host}, Serves: s.names}
	if !slices.ContainsFunc(strings.Split(e.Insecure, ","), func(pattern string) bool {
		hosts, _, _ := strings.Cut(pattern, "/")
		return module.MatchPrefixPatterns(hosts, s.host)
	}) {
		return []Remote{secure}
	}
	serves := func(repository string) bool { return s.names(repository) && s.matches(e.Insecure, repository) }
	return []Remote{{URL: secure.URL, Serves: serves, Insecure: true}, secure, {URL: &url.URL{Scheme: "http", Host: s.host}, Serves: serves, Insecure: true}}
}

// withRewrites gives a remote its login, and puts before it those that git's
// rules lead to. It returns those rules in a form that a sandbox may see.
func (e Env) withRewrites(ctx context.Context, direct Remote, dir string, rules []rewrite) (remotes []Remote, shown []rewrite) {
	origin := direct.URL.String()
	direct.Advice = loginAdvice(direct.URL)
	for _, rule := range rules {
		rule, applies := rule.within(origin, dir)
		if !applies {
			continue
		}
		target, login, err := secret.SplitURL(rule.to)
		if err != nil || target.Scheme != "https" && target.Scheme != "http" {
			if direct.Advice = "git reaches it by ssh, which a sandbox cannot; " + loginAdvice(direct.URL); strings.HasPrefix(rule.to, "http") {
				direct.Advice = fmt.Sprintf("git's url.*.insteadOf for it is %v", err)
			}
			shown = append(shown, rewrite{rule.from, rule.from}) // so that no shorter rule applies
			continue
		}
		remote := Remote{URL: &url.URL{Scheme: target.Scheme, Host: target.Host}, Insecure: direct.Insecure && target.Host == direct.URL.Host, Serves: func(repository string) bool {
			rest, rewritten := strings.CutPrefix(repository, target.Path)
			return rewritten && direct.Serves(strings.TrimPrefix(rule.from, origin)+rest)
		}}
		if remote.Credential, remote.Advice = login.Authorization(), "correct the token in git's url.*.insteadOf"; !login.IsSet() {
			remote.Credential, remote.Advice = e.logins.find(ctx, target), loginAdvice(target)
		}
		remotes, shown = append(remotes, remote), append(shown, rewrite{rule.from, target.String()})
	}
	direct.Credential = e.logins.find(ctx, &url.URL{Scheme: direct.URL.Scheme, Host: direct.URL.Host, Path: dir})
	return append(remotes, direct), shown
}

func loginAdvice(u *url.URL) string {
	return fmt.Sprintf("put `machine %s login USER password TOKEN` into ~/.netrc, or give git a credential helper for %s://%s", u.Hostname(), u.Scheme, u.Host)
}
