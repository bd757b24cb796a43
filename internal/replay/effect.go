package replay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/text"
)

// Trial is logged requests, the effect that the last is said to have, and a harmless request in its place.
type Trial struct {
	Requests []Request `json:"requests"`
	Control  Request   `json:"control"`
	Effect   string    `json:"effect"`
	// Marker is the claimant's own sign of the effect. Where the settings name private data, that counts instead.
	Marker string `json:"marker,omitempty"`

	// Seen is what showed the effect, in an answer of Status.
	Seen          string `json:"seen,omitempty"`
	Status        int    `json:"status"`
	ControlStatus int    `json:"control_status"`
}

// Last is the request that has the effect.
func (t Trial) Last() Request { return t.Requests[len(t.Requests)-1] }

// With returns the requests with another in place of the last.
func (t Trial) With(last Request) []Request {
	return append(slices.Clone(t.Requests[:len(t.Requests)-1]), last)
}

func firstPart(target string) string {
	rest := strings.TrimLeft(target, "/")
	if end := strings.IndexAny(rest, "/?"); end >= 0 {
		return rest[:end]
	}
	return rest
}

var markup = text.Pattern(`<[A-Za-z/!]`)

// Check says what keeps a trial from showing anything, before any sandbox is started.
func (t Trial) Check(app *config.App) error {
	for _, r := range append(slices.Clone(t.Requests), t.Control) {
		if err := r.Check(); err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(r.Line, "the control"), err)
		}
	}
	last := t.Last()
	switch {
	case t.Control.isOdd() || t.Control.Target == last.Target && last.Body == "":
		return errors.New("the control must be a harmless request")
	case !logs.SameHandler(last.Target, t.Control.Target) && (!t.byPrivate(app) || firstPart(t.Control.Target) != firstPart(last.Target)):
		return errors.New("the control must go to the same handler, so it must have the last request's path, but for ids and odd parts")
	case t.Effect == role.Breaks && last.Logged < 500, t.Effect == role.Discloses && last.Logged/100 == 4:
		return fmt.Errorf("the log has the status %d for %s, so it did not have that effect then", last.Logged, last.Line)
	case t.Effect == role.Reflects && (!markup().MatchString(t.Marker) || !strings.Contains(sentIn(t.Requests), strings.ToLower(t.Marker))):
		return errors.New("for reflects, the marker must be a tag that one of the requests holds")
	case t.byMarker(app) && (!last.isOdd() || len(t.tellingWords()) == 0):
		return errors.New("the settings name no app.private, so discloses needs a request that looks like an attack, and a marker with a word of six letters that no request holds")
	}
	return nil
}

func sentIn(requests []Request) string {
	var sent strings.Builder
	for _, r := range requests {
		fmt.Fprintln(&sent, r.Target, r.Body, logs.Decoded(r.Target), logs.Decoded(r.Body))
	}
	return strings.ToLower(sent.String())
}

// A disclosure is judged by the settings' private data, or else by the claimant's marker.
func (t Trial) byPrivate(app *config.App) bool {
	return t.Effect == role.Discloses && app != nil && len(app.Private) > 0
}

func (t Trial) byMarker(app *config.App) bool { return t.Effect == role.Discloses && !t.byPrivate(app) }

var word = text.Pattern(`[\pL\d]{6,}`)

// tellingWords are those of the marker that an echo of the request cannot explain.
func (t Trial) tellingWords() []string {
	sent := sentIn(t.Requests)
	return slices.DeleteFunc(word().FindAllString(html.UnescapeString(t.Marker), -1), func(w string) bool { return strings.Contains(sent, strings.ToLower(w)) })
}

// accounts is in every sandbox, and no application means to serve it.
const accounts = `root:[x*]:0:0:`

// shownIn returns what shows the effect in the answer to some requests, or "".
func (t Trial) shownIn(app *config.App, requests []Request, a Answer) string {
	switch {
	case t.Effect == role.Breaks && a.Status == 0:
		return "no answer"
	case t.Effect == role.Breaks && a.Status >= http.StatusInternalServerError:
		return fmt.Sprint("the status ", a.Status)
	case t.Effect == role.Breaks, t.Effect == role.Reflects && !strings.Contains(strings.ToLower(cmp.Or(a.Header.Get("Content-Type"), "html")), "html"):
		return ""
	case t.byPrivate(app):
		return privateIn(app, requests, a)
	case bytes.Contains(a.Body, []byte(t.Marker)):
		return t.Marker
	case t.Effect == role.Reflects:
		return ownMarkupIn(requests[len(requests)-1], a)
	}
	return ""
}

// ownMarkupIn looks for a request's values from their first tag on. A short one could be the page's own.
func ownMarkupIn(r Request, a Answer) string {
	const shortest = 12
	for value := range strings.SplitSeq(r.Target+"&"+r.Body, "&") {
		value = logs.Decoded(value)
		if at := markup().FindStringIndex(value); at != nil && len(value)-at[0] >= shortest && bytes.Contains(a.Body, []byte(value[at[0]:])) {
			return text.Shorten(value[at[0]:], 200)
		}
	}
	return ""
}

// isUnnamed reports whether the last request may be signed in, as somebody whom the log does not name.
func isUnnamed(app *config.App, requests []Request) bool {
	signsIn := len(requests) > 1
	for name, value := range app.Headers {
		signsIn = signsIn || credential().MatchString(name) && !strings.Contains(value, "{user}")
	}
	return signsIn && requests[len(requests)-1].User == ""
}

var credential = text.Pattern(`(?i)auth|cookie|key|session|token|user`)

func privateIn(app *config.App, requests []Request, a Answer) string {
	user, sent := requests[len(requests)-1].User, sentIn(requests)
	patterns := append(slices.Clip(app.Private), accounts)
	if user != "" && slices.Contains(app.Staff, user) {
		patterns = []string{accounts}
	}
	for _, pattern := range patterns {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			continue // the settings were checked when they were read
		}
		owner := compiled.SubexpIndex("user")
		if owner >= 0 && isUnnamed(app, requests) {
			continue // it could be their own
		}
		for _, match := range compiled.FindAllSubmatch(a.Body, -1) {
			if (owner < 0 || string(match[owner]) != user) && !strings.Contains(sent, strings.ToLower(string(match[0]))) {
				return text.Shorten(string(match[0]), 200)
			}
		}
	}
	return ""
}

// Try sends some requests, and returns what shows the effect in their last answer, or "".
func (t Trial) Try(c Copy, log io.Writer, requests []Request) (string, Answer, error) {
	answer, err := c.Send(requests...)
	if err != nil {
		return "", answer, err
	}
	seen, last := t.shownIn(c.app, requests, answer), requests[len(requests)-1]
	fmt.Fprintf(log, "> %s\n< %d, %s%s\n", text.Line(text.Shorten(strings.TrimSpace(last.String()+" "+last.Line), 500)), answer.Status, text.Count(len(answer.Body), "byte"),
		map[bool]string{true: ", with " + text.Line(seen)}[seen != ""])
	return seen, answer, nil
}
