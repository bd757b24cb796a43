package replay

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"html"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/text"
)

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

// tryHarmless returns why the effect is none of the last request's own, or "".
func (t *Trial) tryHarmless(c Copy, log io.Writer) (string, error) {
	seen, answer, err := t.Try(c, log, t.With(t.Control))
	switch t.ControlStatus = answer.Status; {
	case err != nil || seen != "" || answer.Status == 0:
		return "the control, which is harmless, gets " + cmp.Or(seen, "no answer") + " too", err
	case t.byPrivate(c.app):
		return "", nil
	case answer.Status == http.StatusNotFound || answer.Status == http.StatusMethodNotAllowed:
		return fmt.Sprintf("the control gets the status %d, so it does not reach the handler; name one that the seeded data answers", answer.Status), nil
	case t.Effect == role.Breaks:
		return "", nil
	}
	seen, answer, err = t.Try(c, log, t.With(t.neutral()))
	if t.Effect == role.Reflects && seen != "" || t.byMarker(c.app) && !slices.ContainsFunc(t.tellingWords(), func(w string) bool { return !bytes.Contains(answer.Body, []byte(w)) }) {
		return "the same request with a harmless word in place of its values gets the marker too", err
	}
	return "", err
}

// worked reports whether a replay had the effect, in an answer like the one that was logged.
func (t Trial) worked(r Request, seen string, a Answer) bool {
	return seen != "" && (a.Status/100 == r.Logged/100 || t.Effect == role.Breaks && r.Logged >= http.StatusInternalServerError)
}

// Confirm runs the control and the requests, each on a fresh copy. It returns why they do not show the effect, or "".
func (t *Trial) Confirm(ctx context.Context, b Build, logDir string) (objection string, _ error) {
	log, err := b.Record.CreateLog(path.Join(logDir, "replay.log"))
	if err != nil {
		return "", err
	}
	defer log.Close()
	err = b.Serve(ctx, path.Join(logDir, "control"), func(c Copy) (err error) {
		objection, err = t.tryHarmless(c, log)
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
			if t.byPrivate(c.app) && isUnnamed(c.app, t.Requests) {
				objection += "; its line names no user, so private data with an owner could be its own and does not count"
			}
		case !t.worked(t.Last(), seen, answer):
			objection = fmt.Sprintf("the replay gets the status %d, and the log has %d, so the log does not show that it worked then", answer.Status, t.Last().Logged)
		}
		return err
	})
	return objection, err
}

// WorksWithAny reports whether any of some logged requests has the effect in place of the last.
func (t Trial) WorksWithAny(ctx context.Context, b Build, logDir string, others []Request) (works bool, _ error) {
	if len(others) == 0 {
		return false, nil
	}
	err := b.Serve(ctx, logDir, func(c Copy) error {
		for _, r := range others {
			seen, answer, err := t.Try(c, io.Discard, t.With(r))
			if works = t.worked(r, seen, answer); works || err != nil || answer.Status == 0 {
				return err
			}
		}
		return nil
	})
	return works, err
}

// Before is what the unpatched application answered to a request.
type Before struct {
	Status int
	// Odd is the digest of an answer that may disclose what no marker names: an attack got it, and neither that nor a harmless request explains its words.
	Odd [sha256.Size]byte
}

// Survey sends requests, each in place of the last.
func (t Trial) Survey(c Copy, requests []Request) (map[Request]Before, error) {
	usual, err := c.Send(t.With(t.neutral())...)
	answers, usualWords := map[Request]Before{}, map[string]bool{}
	if t.byMarker(c.app) {
		for _, w := range wordsOf(string(usual.Body)) {
			usualWords[w] = true
		}
	}
	for _, r := range requests {
		if err != nil {
			break
		}
		var a Answer
		if a, err = c.Send(t.With(r)...); a.Status == 0 {
			break // each further one could take the whole timeout
		}
		before, sent := Before{Status: a.Status}, wordsOf(sentIn(t.With(r)))
		isNew := func(w string) bool { return !usualWords[w] && !slices.Contains(sent, w) }
		if t.byMarker(c.app) && a.Status/100 == 2 && r.isOdd() && slices.ContainsFunc(wordsOf(string(a.Body)), isNew) {
			before.Odd = sha256.Sum256(a.Body)
		}
		answers[r] = before
	}
	return answers, err
}

func wordsOf(s string) []string {
	return strings.FieldsFunc(strings.ToLower(html.UnescapeString(s)), func(r rune) bool { return !unicode.IsLetter(r) })
}
