package loghunt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// Roles are those that a hunt in logs can use.
func Roles() []role.Definition { return []role.Definition{role.Hunter().Definition} }

const mostListed = 40

// queryLimits hold for each query, in a sandbox of its own.
var queryLimits = sandbox.Limits{Memory: 1 << 30, Disk: 4 << 30, Timeout: time.Minute}

// sendHunters gives the first clients one each. A last hunter, who knows what they have found, looks at all the rest.
func (j *job) sendHunters(ctx context.Context, anomalies []logs.Anomaly) error {
	var clients []string
	for _, a := range anomalies {
		if len(clients) < j.Hunters && a.Client != "" && !slices.Contains(clients, a.Client) {
			clients = append(clients, a.Client)
		}
	}
	wave, waveCtx := errgroup.WithContext(ctx)
	wave.SetLimit(j.team.Wave())
	for i, client := range clients {
		own := slices.DeleteFunc(slices.Clone(anomalies), func(a logs.Anomaly) bool { return a.Client != client })
		wave.Go(func() error {
			return j.send(waveCtx, fmt.Sprint("hunter-", i+1), "Your leads, which are all about one client:", own)
		})
	}
	if err := wave.Wait(); err != nil {
		return err
	}
	rest := slices.DeleteFunc(slices.Clone(anomalies), func(a logs.Anomaly) bool { return slices.Contains(clients, a.Client) })
	return j.send(ctx, "hunter-rest", "Others have had the strongest leads. Look for what the ranking has missed, and at these weaker ones:", rest)
}

func (j *job) send(ctx context.Context, id, heading string, leads []logs.Anomaly) error {
	told := j.ledger.summary()
	_, err := agent.Run(ctx, j.team, role.Hunter(), agent.Job[role.Incident]{
		ID: id, Brief: fmt.Sprintf("%s\n\n%s\n%s\n\nWhat has been submitted so far:\n%s", j.brief(), heading, leadsBrief(leads), agent.Quote("incidents", told)),
		Tools: []agent.Tool{j.queryTool(), j.readTool()},
		Place: func(context.Context) (agent.Place, error) {
			files, err := j.within()
			return agent.Place{Spec: sandbox.Spec{Name: "app"}, Files: files, Edits: files.Edits()}, err
		},
		Check: func(ctx context.Context, w *agent.Workspace, claim role.Incident) (verdict agent.Verdict, err error) {
			var incident report.Incident
			err = w.OffClock(func() (err error) { incident, err = j.examine(ctx, claim, w.Agent()); return err })
			if incident.Status == report.Rejected {
				return agent.Verdict{Text: "Rejected.\n" + agent.Quote("reason", incident.Reason)}, err
			}
			return agent.Verdict{Accepted: true, Text: fmt.Sprintf("Taken as %s, %s.", incident.ID, incident.Status)}, err
		},
		News: func() string {
			if now := j.ledger.summary(); now != told {
				told = now
				return "What has been submitted by now:\n" + agent.Quote("incidents", now)
			}
			return ""
		},
	})
	return err
}

func (j *job) brief() string {
	var files, code []string
	for _, f := range j.files[:min(len(j.files), mostListed)] {
		files = append(files, fmt.Sprintf("%s: %d requests, %d messages, %d unread, %s", f.Name, f.Requests, f.Messages, f.Unread, report.Span(f.First, f.Last)))
	}
	if own, err := j.within(); err == nil {
		code = own.Paths()
	}
	replays := "Nothing can be replayed, so what you submit stays unconfirmed."
	if app := j.app(); app != nil {
		replays = "A replay is sent as the user whom its line names, to a copy with made-up data. These patterns are its private data, and these users its staff:\n" +
			agent.Quote("private", fmt.Sprintf("private: %s\nstaff: %s", strings.Join(app.Private, "  "), strings.Join(app.Staff, " ")))
	}
	return fmt.Sprintf("The application is in %s.\n%s\n\nThe logs, with times in UTC:\n%s\n\nTheir index:\n%s\n%s",
		j.Scope, agent.Quote("files", text.List(code, 5*mostListed)), agent.Quote("logs", strings.Join(files, "\n")), logs.Schema, replays)
}

func lineText(l logs.Line) string { return l.Ref() + " " + text.Line(text.Shorten(l.Text, 600)) }

func leadsBrief(leads []logs.Anomaly) string {
	var b strings.Builder
	for i, a := range leads[:min(len(leads), mostListed/2)] {
		fmt.Fprintf(&b, "client %s on %s, %s: %s\n", text.Line(text.Shorten(a.Client, 100)), text.Line(a.Route), report.Span(a.First, a.Last), strings.Join(a.Reasons, "; "))
		for _, l := range a.Lines[:min(len(a.Lines), max(8-2*i, 1))] {
			fmt.Fprintln(&b, " ", lineText(l))
		}
	}
	return agent.Quote("leads", b.String())
}

// queryTool runs a model's SQL far from this process's credentials, on an index that is mounted read-only.
func (j *job) queryTool() agent.Tool {
	type input struct {
		SQL string `json:"sql"`
	}
	return agent.NewTool("query", fmt.Sprintf("Run one SQLite SELECT on the index of the logs, for at most a minute and %d rows. client is indexed.", logs.MostRows),
		func(ctx context.Context, _ *agent.Workspace, in input) (string, error) {
			index := j.dir.File(indexFile)
			box, err := j.Manager.Start(ctx, sandbox.Spec{Level: j.Reading, Limits: queryLimits, Shown: index})
			if err != nil {
				return "", err
			}
			defer box.Close()
			var answer bytes.Buffer
			status, err := box.Exec(sandbox.Command{Args: []string{sandbox.Program, logs.Command, sandbox.ShownPath(index)}, Stdin: strings.NewReader(in.SQL), Stdout: &answer})
			if limit, isLimit := errors.AsType[sandbox.LimitError](err); isLimit {
				return "", agent.Mistakef("The query went past its limit of %s. Ask for less.", limit.Limit)
			} else if err == nil && status != 0 {
				return "", agent.Mistake("The query failed.\n" + agent.Quote("error", text.Shorten(answer.String(), 500)))
			}
			return agent.Quote("rows", text.Shorten(answer.String(), mostAnswerRunes)), err
		})
}

// mostAnswerRunes keeps the end of a quotation from being clipped off.
const mostAnswerRunes = 20_000

func (j *job) readTool() agent.Tool {
	type input struct {
		File  string `json:"file"`
		Line  int    `json:"line" jsonschema:"the first"`
		Count int    `json:"count,omitempty" jsonschema:"20 unless given, and at most 100"`
	}
	return agent.NewTool("read_log", "Read lines of one log as they were written.", func(ctx context.Context, _ *agent.Workspace, in input) (string, error) {
		var lines []string
		for n := range min(cmp.Or(max(in.Count, 0), 20), logs.MostRows) {
			l, exists, err := j.index.Cited(ctx, j.files, fmt.Sprint(in.File, ":", in.Line+n))
			if err != nil {
				return "", err
			} else if exists {
				lines = append(lines, lineText(l))
			}
		}
		if len(lines) == 0 {
			return "", agent.Mistake("There is no such line. Name a log as your task does.")
		}
		return agent.Quote("log", text.Shorten(strings.Join(lines, "\n"), mostAnswerRunes)), nil
	})
}
