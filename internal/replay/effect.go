package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"path"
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

var markup = regexp.MustCompile(`<[A-Za-z/!]`)

// Check says what keeps a trial from showing anything, before any sandbox is started.
func (t Trial) Check(app *config.App) error {
	for _, r := range append(slices.Clone(t.Requests), t.Control) {
		if err := r.Check(); err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(r.Line, "the control"), err)
		}
	}
	last := t.Last()
	switch isOdd := func(r Request) bool { return logs.Line{Target: r.Target, Body: r.Body}.Sign() != "" }; {
	case isOdd(t.Control) || t.Control.Target == last.Target && last.Body == "":
		return errors.New("the control must be a harmless request")
	case firstPart(t.Control.Target) != firstPart(last.Target) && !isOdd(Request{Target: "/" + firstPart(last.Target) + "/"}):
		return errors.New("the control must go to the same handler, so its path must begin as the last request's does")
	case t.Effect == role.Breaks && last.Logged < 500, t.Effect == role.Discloses && last.Logged/100 == 4:
		return fmt.Errorf("the log has the status %d for %s, so it did not have that effect then", last.Logged, last.Line)
	case t.Effect == role.Reflects && (!markup.MatchString(t.Marker) || !strings.Contains(sentIn(t.Requests), strings.ToLower(t.Marker))):
		return errors.New("for reflects, the marker must be a tag that one of the requests holds")
	case t.Effect == role.Discloses && !t.byPrivate(app) && (!isOdd(last) || len(t.tellingWords()) == 0):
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

func (t Trial) byPrivate(app *config.App) bool { return app != nil && len(app.Private) > 0 }

var word = regexp.MustCompile(`[\pL\d]{6,}`)

// tellingWords are those of the marker that an echo of the request cannot explain.
func (t Trial) tellingWords() []string {
	sent := sentIn(t.Requests)
	return slices.DeleteFunc(word.FindAllString(html.UnescapeString(t.Marker), -1), func(w string) bool { return strings.Contains(sent, strings.ToLower(w)) })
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
	case t.Effect == role.Discloses && t.byPrivate(app):
		return privateIn(app, requests, a)
	case bytes.Contains(a.Body, []byte(t.Marker)):
		return t.Marker
	}
	return ""
}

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

// neutral is the last request with a harmless word for each of its values. What its answer has too is only how the application says no.
func (t Trial) neutral() Request {
	r := t.Last()
	path, query, hasQuery := strings.Cut(r.Target, "?")
	if r.Line, r.Body = "", ""; !hasQuery {
		r.Target = "/" + firstPart(t.Control.Target) + "/caulk"
		return r
	}
	r.Target = path + "?" + regexp.MustCompile(`=[^&]*`).ReplaceAllString(query, "=caulk")
	return r
}

// Confirm runs the control and the requests, each on a fresh copy. It returns why they do not show the effect, or "".
func (t *Trial) Confirm(ctx context.Context, b Build, logDir string) (objection string, _ error) {
	log, err := b.Record.CreateLog(path.Join(logDir, "replay.log"))
	if err != nil {
		return "", err
	}
	defer log.Close()
	err = b.Serve(ctx, path.Join(logDir, "control"), func(c Copy) error {
		seen, answer, err := t.Try(c, log, t.With(t.Control))
		if t.ControlStatus = answer.Status; seen != "" || answer.Status == 0 {
			objection = "the control, which is harmless, gets " + cmp.Or(seen, "no answer") + " too"
		} else if t.Effect == role.Discloses && !t.byPrivate(c.app) && err == nil {
			_, answer, err = t.Try(c, log, t.With(t.neutral()))
			if !slices.ContainsFunc(t.tellingWords(), func(w string) bool { return !bytes.Contains(answer.Body, []byte(w)) }) {
				objection = "the same request with a harmless word in place of its values gets the marker too"
			}
		}
		return err
	})
	if err != nil || objection != "" {
		return objection, err
	}
	err = b.Serve(ctx, path.Join(logDir, "requests"), func(c Copy) error {
		seen, answer, err := t.Try(c, log, t.Requests)
		switch t.Seen, t.Status = seen, answer.Status; {
		case seen == "":
			objection = fmt.Sprintf("the replay does not have that effect; its answer has the status %d, and begins %q", answer.Status, text.Shorten(string(answer.Body[:min(len(answer.Body), 1200)]), 300))
		case t.Effect != role.Breaks && answer.Status/100 != t.Last().Logged/100:
			objection = fmt.Sprintf("the replay gets the status %d, and the log has %d, so the log does not show that it worked then", answer.Status, t.Last().Logged)
		}
		return err
	})
	return objection, err
}
