package egress

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// requests narrows a rule to some HTTP requests. The gate must then end TLS, to see them.
type requests struct {
	// scheme is empty for a rule that has no such part.
	scheme string
	// methods are separated by commas. None means all.
	methods string
	// path is escaped, and covers itself and what lies below it.
	path string
}

// cutRequests reads "[METHOD,…] URL", and returns the URL's HOST:PORT. Any other rule it returns as it is.
func cutRequests(written string) (hostAndPort string, r requests, _ error) {
	before, rest, isURL := strings.Cut(written, "://")
	if !isURL && !strings.ContainsAny(written, " \t") {
		return written, r, nil
	}
	words := strings.Fields(strings.ReplaceAll(strings.ToUpper(before), ",", " "))
	host, path, _ := strings.Cut(rest, "/")
	path = "/" + strings.TrimSuffix(strings.TrimSuffix(path, "**"), "/")
	plain, err := url.PathUnescape(path)
	if isURL && len(words) > 0 {
		r = requests{strings.ToLower(words[len(words)-1]), strings.Join(words[:len(words)-1], ","), path}
	}
	known := func(method string) bool { return slices.Contains(strings.Fields(knownMethods), method) }
	if err != nil || r.scheme != "http" && r.scheme != "https" || !isPlain(plain) || strings.ContainsAny(rest, "?# ") || strings.Contains(path, "*") || strings.Contains(host, "@") ||
		slices.ContainsFunc(words[:len(words)-1], func(method string) bool { return !known(method) }) {
		return "", r, fmt.Errorf("%q is not a valid rule for requests; write it like `GET,HEAD https://example.com/packages`", secretless(written))
	}
	if _, port, err := splitPort(host, 0); err == nil && port == 0 {
		host = fmt.Sprintf("%s:%d", host, defaultPort(&url.URL{Scheme: r.scheme}))
	}
	return host, r, nil
}

const knownMethods = "GET HEAD POST PUT PATCH DELETE OPTIONS"

// secretless drops a login that was written into a rule.
func secretless(written string) string {
	if at := strings.LastIndexByte(written, '@'); at >= 0 {
		return "…" + written[at:]
	}
	return written
}

func (r requests) isSet() bool { return r.scheme != "" }

// at writes the rule for these requests to a host.
func (r requests) at(host string) string {
	return strings.TrimSpace(r.methods + " " + r.scheme + "://" + host + r.path)
}

// quoted makes a rule for requests fit for a command line.
func quoted(rule string) string {
	if strings.Contains(rule, "://") {
		return text.ShellWord(rule)
	}
	return rule
}

// cover is generous for a deny, and strict for an allow: servers differ in how they read letter case and %2F.
func (r requests) cover(method string, u *url.URL, generously bool) bool {
	if !r.isSet() {
		return true
	}
	if r.methods != "" && !slices.Contains(strings.Split(r.methods, ","), method) {
		return false
	}
	base, asked := segments(strings.TrimSuffix(r.path, "/")), segments(u.EscapedPath())
	if generously {
		base, asked = strings.Split(strings.Join(base, "/"), "/"), strings.Split(u.Path, "/")
	}
	return len(asked) >= len(base) && slices.EqualFunc(asked[:len(base)], base, func(a, b string) bool { return a == b || generously && strings.EqualFold(a, b) })
}

// inspects reports whether the gate judges each request to d, and not the connection as a whole.
func (p Policy) inspects(d Destination) bool {
	narrow := func(r Rule) bool { return r.requests.isSet() && r.matches(d) }
	whole := func(r Rule) bool { return !r.requests.isSet() && r.matches(d) }
	return slices.ContainsFunc(p.Deny, narrow) || slices.ContainsFunc(p.Allow, narrow) && !slices.ContainsFunc(p.Allow, whole) ||
		p.Inspect && (d.Port == portHTTP || d.Port == portHTTPS || slices.Contains(p.Named, d))
}

// DecideRequest is Decide for one HTTP request.
func (p Policy) DecideRequest(method string, u *url.URL) Decision {
	d, err := DestinationOf(u)
	if err != nil {
		return Decision{Destination: shortPath(u.Host), Reason: err.Error()}
	}
	decision := p.Decide(d)
	if decision.Allowed && p.inspects(d) {
		decision.Request = method + " " + shortPath(cmp.Or(u.Path, "/"))
		decision.Allowed, decision.Reason, decision.Needs = p.judgeRequest(d, method, u)
	}
	return decision
}

func (p Policy) judgeRequest(d Destination, method string, u *url.URL) (allowed bool, reason, needs string) {
	if !slices.Contains(strings.Fields(knownMethods), method) || !isPlain(cmp.Or(strings.TrimSuffix(u.Path, "/"), "/")) {
		return false, "its method is unknown, or servers would read its path in different ways", ""
	}
	for _, rule := range p.Deny {
		if rule.matches(d) && rule.requests.cover(method, u, true) {
			return false, fmt.Sprintf("%s %s is denied by the rule %s; remove that rule to allow it", method, shortPath(u.Path), rule), ""
		}
	}
	for _, rule := range p.Allow {
		if rule.matches(d) && rule.requests.cover(method, u, false) && (!rule.forReads || isRead(method)) {
			return true, fmt.Sprintf("allowed by the rule %s", rule), ""
		}
	}
	if p.anyPublic {
		return true, hostReads, ""
	}
	needs = fmt.Sprintf("%s %s://%s%s", method, u.Scheme, d, text.Shorten(u.EscapedPath(), 1000))
	return false, fmt.Sprintf("no rule allows %s %s; %s", method, shortPath(u.Path), cmp.Or(p.Advice, howToAllow(quoted(needs)))), needs
}
