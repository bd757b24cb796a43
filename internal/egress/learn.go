package egress

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// Refused is what a policy kept a build from, however often.
type Refused struct {
	Destination string `json:"destination"`
	Request     string `json:"request,omitempty"`
	Times       int    `json:"times"`
	Reason      string `json:"reason"`
	// Needs is the rule that would allow it. There is none for what a rule denies.
	Needs string `json:"needs,omitempty"`
}

// Learn returns the refusals among decisions, and the least rules that would allow them.
func Learn(decisions []Decision) (refused []Refused, rules []string) {
	dialled, times := map[string]bool{}, map[Refused]int{}
	for _, d := range decisions {
		if at, err := ParseDestination(d.Destination, 0); err == nil {
			dialled[at.Host.String()] = true
		}
	}
	for _, d := range decisions {
		if !d.Allowed && !dialled[d.Destination] { // a lookup can only guess the port
			times[Refused{Destination: d.Destination, Request: d.Request, Reason: d.Reason, Needs: d.Needs}]++
		}
	}
	refused, rules = []Refused{}, []string{}
	// Requests of one method to one place share a rule, for the directory that they have in common.
	paths := map[string][]string{}
	for r, n := range times {
		r.Times = n
		refused = append(refused, r)
		method, address, isRequest := strings.Cut(r.Needs, " ")
		if u, err := url.Parse(address); isRequest && err == nil {
			origin := method + " " + u.Scheme + "://" + u.Host
			paths[origin] = commonStart(paths[origin], strings.Split(u.EscapedPath(), "/"))
		} else if r.Needs != "" {
			rules = append(rules, r.Needs)
		}
	}
	for origin := range paths {
		rules = append(rules, origin+cmp.Or(strings.Join(paths[origin], "/"), "/"))
	}
	slices.SortFunc(refused, func(a, b Refused) int {
		return cmp.Or(cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.Request, b.Request), cmp.Compare(a.Reason, b.Reason))
	})
	slices.Sort(rules)
	// A log is a file, and what it holds ends up in the operator's settings.
	return refused, slices.DeleteFunc(slices.Compact(rules), func(rule string) bool {
		parsed, err := ParseAllow(rule, "")
		return err != nil || parsed.subdomains || parsed.prefix.IsValid() && !parsed.prefix.IsSingleIP()
	})
}

func commonStart(known, next []string) []string {
	if known == nil {
		return next
	}
	n := 0
	for n < min(len(known), len(next)) && known[n] == next[n] {
		n++
	}
	return known[:n]
}
