package loghunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/replay"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// These bound a claim.
const (
	mostMoments  = 30
	mostRequests = 10
	mostRunes    = 3000
	// mostSiblings are replayed for each of an incident's clients.
	mostSiblings = 25
)

// objection is why a claim is rejected.
type objection string

func (o objection) Error() string { return string(o) }

func objectf(format string, args ...any) error { return objection(fmt.Sprintf(format, args...)) }

// Confirm puts a person's claim to the same test as a hunter's.
func (p Pipeline) Confirm(ctx context.Context, dir *run.Dir, request Request, claim role.Incident) (report.Incident, error) {
	j, err := p.open(dir, request)
	if err != nil {
		return report.Incident{}, err
	}
	defer j.close()
	if err := j.openIndex(ctx); err != nil {
		return report.Incident{}, err
	}
	incident, err := j.examine(ctx, claim, "a person")
	if err != nil {
		return incident, err
	}
	result, err := j.writeReports()
	if err == nil && dir.Manifest.State == run.Finished {
		err = dir.SetState(run.Finished, result.Headline())
	}
	return incident, err
}

func words(s string, most int) string { return text.Shorten(secret.Redact(strings.TrimSpace(s)), most) }

// examine records a claim as what it turns out to be.
func (j *job) examine(ctx context.Context, claim role.Incident, by string) (report.Incident, error) {
	j.replaying.Lock()
	defer j.replaying.Unlock()
	i := report.Incident{
		Status: claim.Outcome, Title: text.Line(words(claim.Title, 200)), Account: words(claim.Account, mostRunes), Reached: words(claim.Reached, mostRunes),
		Clients: []string{}, Timeline: []report.Evidence{}, FoundBy: []string{by}, Found: time.Now().UTC(),
	}
	err := j.checkEvidence(ctx, claim, &i)
	if err == nil && claim.Outcome == role.Worked {
		err = j.checkEffect(ctx, claim, &i)
	}
	if why, isObjection := errors.AsType[objection](err); isObjection {
		i = report.Incident{Status: report.Rejected, Title: i.Title, Reason: words(string(why), 1000), Clients: i.Clients, Timeline: []report.Evidence{}, FoundBy: i.FoundBy, Found: i.Found}
	} else if err != nil {
		return i, err
	}
	i, isNew, err := j.ledger.record(i)
	if isNew && i.Status == report.Confirmed {
		j.emit.Send(run.Event{Kind: run.Found, Message: i.ID + " " + i.Title})
	}
	return i, err
}

func (j *job) cited(ctx context.Context, ref string) (logs.Line, error) {
	l, exists, err := j.index.Cited(ctx, j.files, ref)
	if err == nil && !exists {
		err = objectf("the logs have no line %.200q; cite lines as FILE:LINE", ref)
	}
	return l, err
}

// checkEvidence makes sure that each line exists, and that each client is in one.
func (j *job) checkEvidence(ctx context.Context, claim role.Incident, i *report.Incident) error {
	switch {
	case !slices.Contains([]string{role.Worked, role.Attempted, role.RuledOut}, claim.Outcome):
		return objection("the outcome is worked, attempted or ruled-out")
	case i.Title == "" || len(claim.Timeline) == 0 || len(claim.Timeline) > mostMoments || len(claim.Clients) == 0 && claim.Outcome != role.RuledOut:
		return objectf("a claim needs a title, its clients, and from 1 to %d lines in its timeline", mostMoments)
	}
	for _, moment := range claim.Timeline {
		l, err := j.cited(ctx, moment.Line)
		if err != nil {
			return err
		}
		i.Timeline = append(i.Timeline, report.Evidence{Line: l.Shortened(), Shows: text.Line(words(moment.Shows, 300))})
	}
	for _, client := range claim.Clients {
		if client = logs.Client(client); client == "" || !slices.ContainsFunc(i.Timeline, func(e report.Evidence) bool { return e.Client == client }) {
			return objectf("no line of the timeline is from the client %.100q", client)
		} else if !slices.Contains(i.Clients, client) {
			i.Clients = append(i.Clients, client)
		}
	}
	return nil
}

// trialOf takes each request from the index, so a claimant chooses among those that were made and cannot write its own.
func (j *job) trialOf(ctx context.Context, claim role.Incident, i *report.Incident) (t replay.Trial, _ error) {
	if len(claim.Requests) == 0 || len(claim.Requests) > mostRequests || claim.Control == "" || !slices.Contains([]string{role.Discloses, role.Reflects, role.Breaks}, claim.Effect) {
		return t, objectf("a claim that it worked needs from 1 to %d requests, a control, and an effect of discloses, reflects or breaks", mostRequests)
	}
	for _, resent := range claim.Requests {
		l, err := j.cited(ctx, resent.Line)
		if err != nil {
			return t, err
		} else if l.Status == 0 || !slices.Contains(i.Clients, l.Client) {
			return t, objectf("%s is no request by one of the claim's clients", l.Ref())
		}
		r := replay.Of(l)
		if resent.Body != "" && r.Body == "" && slices.Contains([]string{"POST", "PUT", "PATCH", "DELETE"}, r.Method) {
			r.Body, r.Supplied = resent.Body, true
		}
		t.Requests, i.Route = append(t.Requests, r), l.Route
	}
	t.Control, t.Effect, t.Marker = replay.Request{Method: t.Last().Method, Target: claim.Control, User: t.Last().User}, claim.Effect, claim.Marker
	if err := t.Check(j.app()); err != nil && j.app() != nil {
		return t, objection(err.Error())
	}
	return t, nil
}

func (j *job) checkEffect(ctx context.Context, claim role.Incident, i *report.Incident) error {
	fault := cmp.Or(claim.Fault, &role.Citation{})
	for _, file := range []string{path.Clean(fault.File), path.Join(j.Scope, fault.File)} {
		if snippet, exists := report.SnippetOf(j.source, crash.Frame{File: file, Line: fault.Line}); exists {
			i.Fault = &snippet
		}
	}
	if i.Fault == nil {
		return objectf("the source has no line %d in %.200q; a claim that it worked names the faulty line", fault.Line, fault.File)
	}
	trial, err := j.trialOf(ctx, claim, i)
	if err != nil {
		return err
	}
	if i.Status, i.Reason = report.Unconfirmed, "caulk.yaml had no `app` to replay it on when this run began; add one, and hunt again"; j.app() != nil {
		b, err := j.built(ctx)
		if err != nil {
			return err
		}
		if why, err := trial.Confirm(ctx, b, j.dir.NextDir(replaysDir)); err != nil || why != "" {
			return cmp.Or[error](j.asInput(err), objection(why))
		}
		if err := j.checkClients(ctx, b, trial, i); err != nil {
			return err
		}
		i.Status, i.Reason, i.Replays = report.Confirmed, "", []replay.Trial{trial}
		i.Severity = map[string]finding.Severity{role.Discloses: finding.High, role.Reflects: finding.Medium, role.Breaks: finding.Low}[trial.Effect]
	}
	for _, client := range i.Clients {
		activity, err := j.index.ActivityOf(ctx, client, i.Route)
		if err != nil {
			return err
		}
		i.Activity = append(i.Activity, activity)
	}
	for _, step := range claim.Response[:min(len(claim.Response), 5)] {
		i.Response = append(i.Response, "Its finder suggests, unchecked: "+text.Line(words(step, 300)))
	}
	return nil
}

// requestsOf returns a client's different requests on a route that can be replayed.
func (j *job) requestsOf(ctx context.Context, client, route string) (requests []replay.Request, _ error) {
	lines, err := j.index.RequestsOf(ctx, client, route, mostSiblings)
	for _, l := range lines {
		if r := replay.Of(l); r.Check() == nil {
			requests = append(requests, r)
		}
	}
	return requests, err
}

// checkClients keeps anybody from being blamed for another's request. One who only sent an earlier request of the trial is left out.
func (j *job) checkClients(ctx context.Context, b replay.Build, trial replay.Trial, i *report.Incident) error {
	var senders []string
	for _, r := range trial.Requests {
		l, err := j.cited(ctx, r.Line)
		if err != nil {
			return err
		}
		senders = append(senders, l.Client)
	}
	for _, client := range slices.Clone(i.Clients) {
		if client == senders[len(senders)-1] {
			continue
		}
		own, err := j.requestsOf(ctx, client, i.Route)
		if err != nil {
			return err
		}
		switch works, err := trial.WorksWithAny(ctx, b, j.dir.NextDir(replaysDir), own); {
		case err != nil:
			return j.asInput(err)
		case !works && !slices.Contains(senders, client):
			return objectf("no request of %.100q on %s has that effect; leave it out of this claim", client, i.Route)
		case !works:
			i.Clients = slices.DeleteFunc(i.Clients, func(c string) bool { return c == client })
		}
	}
	return nil
}

// responseTo is the usual steps, before those of the incident's finders.
func responseTo(i report.Incident) []string {
	var users []string
	for _, a := range i.Activity {
		users = append(users, a.Users...)
	}
	steps := []string{
		"Keep these logs, and those from before them, where rotation cannot reach them.",
		fmt.Sprintf("Deploy a fix for %s. Until then, close %s or put it behind a filter.", i.Fault.Place(), i.Route),
		fmt.Sprintf("Look for %s in your other logs. Blocking helps only briefly, and an address may be shared.", text.List(i.Clients, 5)),
	}
	if users = slices.Compact(slices.Sorted(slices.Values(users))); len(users) > 0 {
		steps = append(steps, fmt.Sprintf("End the sessions of %s, and ask whether that was its owner.", text.List(users, 5)))
	}
	for _, t := range i.Replays {
		steps = append(steps, map[string][]string{
			role.Discloses: {"Replace every key and password that " + i.Route + " could give away.", "Work out whose data was read, and whether they or an authority must be told, and by when."},
			role.Reflects:  {"Find out who followed such a link, and end their sessions."},
		}[t.Effect]...)
	}
	return append(steps, i.Response...)
}
