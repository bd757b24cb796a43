package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/transfer"
)

// Notice is what a generic webhook gets. One may arrive twice, with the same ID.
type Notice struct {
	Schema int    `json:"schema"`
	ID     string `json:"id"`
	// Event is a change's state, or "bugs".
	Event      string `json:"event"`
	Repository string `json:"repository"`
	Change     int64  `json:"change,omitempty"`
	Title      string `json:"title"`
	URL        string `json:"url,omitempty"`
	Detail     string `json:"detail,omitempty"`
}

const bugsEvent = "bugs"

// headlines are for the states that people are told of.
var headlines = map[store.State]string{
	store.Green: "is green, and ready to review", store.Held: "waits for approval", store.NeedsPerson: "needs a person", store.RedOnBase: "is as red as its base",
	store.NoChecks: "has no checks", store.TimedOut: "has checks that do not end", store.Shipped: "is shipped",
}

type listener struct {
	address, key secret.Token
	isSlack      bool
	events       []string
}

func openListeners(ctx context.Context, settings []config.Listener) (listeners []listener, err error) {
	for _, s := range settings {
		l := listener{isSlack: s.Slack.IsSet()}
		if l.address, err = cmp.Or(s.Slack, s.Webhook).Read(ctx, "fleet.notify"); err == nil {
			l.key, err = s.Secret.Read(ctx, "fleet.notify: secret")
		}
		if err != nil {
			return nil, err
		}
		if u, err := url.Parse(l.address.Reveal()); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			return nil, fault.Input("fleet.notify: entry %d does not give a URL; put the whole address of the webhook there", len(listeners)+1)
		}
		for _, event := range s.Events {
			if event = strings.ToLower(event); event != bugsEvent && headlines[store.State(event)] == "" {
				return nil, fault.Input("fleet.notify: there is no event %q; choose from %s and %v", event, bugsEvent, slices.Sorted(maps.Keys(headlines)))
			}
			l.events = append(l.events, event)
		}
		listeners = append(listeners, l)
	}
	return listeners, nil
}

// save writes a change, with the jobs and the notice that its state calls for, or none of them.
func (c *Controller) save(ctx context.Context, change *store.Change, jobs ...river.InsertManyParams) error {
	return c.Store.Atomically(ctx, func(tx *store.Store) error {
		_, err := c.enqueue(ctx, tx, jobs...)
		return cmp.Or(err, c.saveIn(ctx, tx, change))
	})
}

func (c *Controller) saveIn(ctx context.Context, tx *store.Store, change *store.Change) error {
	if headlines[change.State] != "" {
		detail, _, _ := strings.Cut(change.Reason, "\n")
		n := Notice{Event: string(change.State), Repository: change.Repository, Change: change.ID, Title: change.Fix.Title, Detail: detail}
		head := ""
		if change.Pull != nil {
			n.URL, head = change.Pull.URL, change.Pull.Head
		}
		if change.State == store.Held {
			n.Detail += fmt.Sprintf("; see `caulk fleet show %d`", change.ID)
		}
		if n.ID = digest(change.ID, change.State, head, change.Fix.Diff); n.ID != change.Told {
			change.Told = n.ID
			if err := c.tell(ctx, tx, n); err != nil {
				return err
			}
		}
	}
	err := tx.SaveChange(ctx, change)
	if headline, _, _ := strings.Cut(change.Reason, "\n"); err == nil {
		c.Log.Info("change", "subject", change.Repository, "change", change.ID, "state", change.State, "reason", headline)
	}
	return err
}

func (c *Controller) tell(ctx context.Context, tx *store.Store, n Notice) error {
	n.Schema = report.Schema
	var jobs []river.InsertManyParams
	for _, l := range c.listeners {
		if !c.DryRun && (l.events == nil || slices.Contains(l.events, n.Event)) {
			jobs = append(jobs, placed(noticeJob{l.id(), n}, noticesQueue, first))
		}
	}
	_, err := c.enqueue(ctx, tx, jobs...)
	return err
}

func (c *Controller) deliver(ctx context.Context, job *river.Job[noticeJob]) error {
	at := slices.IndexFunc(c.listeners, func(l listener) bool { return l.id() == job.Args.Listener })
	if at < 0 {
		return nil
	}
	n := job.Args.Notice
	if err := c.announce(ctx, "notify", n.Repository, fmt.Sprintf("fleet.notify[%d]", at), n.Event); err != nil {
		return err
	}
	return c.listeners[at].post(ctx, n)
}

func (l listener) id() string { return digest(l.address.Reveal(), l.isSlack) }

func (l listener) post(ctx context.Context, n Notice) error {
	body, _ := json.Marshal(n) // it is plain data
	if l.isSlack {
		body = slackMessage(n)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.address.Reveal(), bytes.NewReader(body))
	if err != nil {
		return secret.WithoutURL(err)
	}
	if request.Header.Set("Content-Type", "application/json"); l.key.IsSet() {
		mac := hmac.New(sha256.New, []byte(l.key.Reveal()))
		mac.Write(body)
		request.Header.Set("X-Caulk-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	response, err := direct.Do(request)
	if err != nil {
		return secret.WithoutURL(err)
	}
	defer response.Body.Close()
	if wait, found := transfer.RetryAfter(response.Header, time.Now()); found && response.StatusCode == http.StatusTooManyRequests {
		return putOff{time.Now().Add(min(wait, time.Hour))}
	} else if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the listener answered with status %d; check fleet.notify", response.StatusCode)
	}
	return nil
}

// slackMessage puts outside text where Slack finds no mention, link or markup in it.
func slackMessage(n Notice) []byte {
	type words struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	type section struct {
		Type string `json:"type"`
		Text words  `json:"text"`
	}
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	headline := text.Line(n.Repository + ": " + n.Title)
	if state := headlines[store.State(n.Event)]; state != "" {
		headline = text.Line(fmt.Sprintf("%s: “%s” %s", n.Repository, n.Title, state))
	}
	blocks := []section{{"section", words{"plain_text", text.Shorten(escape(strings.TrimSpace(headline+"\n"+text.Line(n.Detail))), 2900)}}}
	if u, err := url.Parse(n.URL); err == nil && strings.HasPrefix(u.Scheme, "http") {
		blocks = append(blocks, section{"section", words{"mrkdwn", "<" + escape(strings.ReplaceAll(u.String(), "|", "%7C")) + "|Open the pull request>"}})
	}
	body, _ := json.Marshal(struct {
		Text   string    `json:"text"`
		Markup bool      `json:"mrkdwn"`
		Blocks []section `json:"blocks"`
	}{Text: escape(headline), Blocks: blocks})
	return body
}
