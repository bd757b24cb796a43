package web

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html/template"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/view"
)

func functions(isReport bool) template.FuncMap {
	return template.FuncMap{
		"isReport": func() bool { return isReport }, "asset": func(name string) string { return "/static/" + assetVersion() + "/" + name },
		"link": link, "subjectLink": subjectLink, "matterLink": matterLink, "download": download, "args": func(values ...any) []any { return values },

		"severities": severities, "states": store.States, "tone": tone, "meaning": meaning, "unfixed": report.GroupUnfixed, "versions": report.Versions,
		"describe": report.Describe, "stretch": report.Span, "shown": report.Shown, "done": report.Done, "bill": report.Bill, "cutShort": report.CutShort,

		"comma": func(n int) string { return humanize.Comma(int64(n)) }, "amount": text.Amount, "count": text.Count, "money": report.Money, "elapsed": report.Elapsed, "span": span,
		"bytes": func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }, "abs": func(n int) int { return max(n, -n) }, "add": func(a, b int) int { return a + b },
		"stamp": stamp, "when": func(t time.Time) string { return when(t, isReport) }, "since": func(from, to time.Time) string { return clock(to.Sub(from)) },
		"shorten": func(width int, s string) string { return text.Shorten(s, width) }, "list": text.List, "quoted": func(s string) []string { return strings.Split(s, "`") }, "odd": func(n int) bool { return n%2 == 1 },
		"words": strings.Fields, "contains": strings.Contains, "join": func(words []string) string { return strings.Join(words, " ") }, "arguments": arguments, "base": path.Base, "sentence": sentence,
		"hexdump": func(data []byte) string { return hex.Dump(data[:min(len(data), 256)]) },

		"diffFiles": diffFiles, "trendChart": trendChart, "costChart": costChart, "curveChart": curveChart, "shares": shares, "bars": bars,
	}
}

func severities() []finding.Severity {
	return []finding.Severity{finding.Critical, finding.High, finding.Medium, finding.Low, finding.Unknown}
}

// link joins the parts of a path, each of which stays one part. Only the last, if it begins with a slash, may be several.
func link(parts ...any) string {
	var joined strings.Builder
	for i, part := range parts {
		names := []string{fmt.Sprint(part)}
		if rest, isPath := strings.CutPrefix(names[0], "/"); isPath && i == len(parts)-1 {
			names = strings.Split(rest, "/")
		}
		for _, name := range names {
			joined.WriteString("/" + url.PathEscape(name))
		}
	}
	return joined.String()
}

func subjectLink(kind any, name string) string { return link(kind) + "?name=" + url.QueryEscape(name) }

func matterLink(m view.Matter) string {
	switch m.Kind {
	case "change", "run":
		return link(m.Kind+"s", m.ID)
	case "lesson":
		return "/lessons"
	case string(store.Registry):
		return "/images"
	case string(store.Organisation):
		return "/repositories"
	}
	return subjectLink(m.Kind, m.ID)
}

func download(data []byte) template.URL {
	return template.URL("data:application/octet-stream;base64," + base64.StdEncoding.EncodeToString(data)) //nolint:gosec // only base64 follows
}

// tone is the colour of a state's badge.
func tone(state any) string {
	for name, states := range map[string]string{
		"good": " proven passed green merged shipped finished accepted submitted allowed ",
		"bad":  " failed needs-person red-on-base ci-timed-out troubled refused confirmed found ",
		"warn": " held incomplete skipped interrupted unfixed unconfirmed unmapped limit declined warning no-checks attempted ",
		"busy": " running fixing repairing watching ready queued working proposed lesson ",
	} {
		if strings.Contains(states, fmt.Sprint(" ", state, " ")) {
			return name
		}
	}
	return "plain"
}

func meaning(state store.State) string {
	return map[store.State]string{
		store.Queued: "It waits for room under the caps.", store.Fixing: "Its fix is being made and proven.", store.Held: "Nothing is pushed until a person approves this diff.",
		store.Ready: "It is about to be pushed.", store.Watching: "Its pull request is open, and caulk waits for checks to appear and end.", store.Repairing: "CI has failed, and an agent is working on that.",
		store.Green: "CI is green. Review and merge the pull request.", store.RedOnBase: "CI fails on the base branch too. Mend it there first.",
		store.NoChecks: "The repository ran no checks. Review the pull request by its proof.", store.TimedOut: "CI has not come to an end.", store.NeedsPerson: "caulk can take it no further.",
		store.Unfixed: "No fix was proven. It is tried again later.", store.Duplicate: "Another open pull request has the fix.", store.Refused: "It stays so until its findings change.",
		store.Closed: "A person has closed its pull request.", store.Obsolete: "Its findings are gone.", store.Merged: "An image's findings stay open until a new one scans clean.",
		store.Shipped: "It is merged, and its findings are closed.",
	}[state]
}

func when(t time.Time, isAbsolute bool) string {
	switch {
	case t.IsZero():
		return "never"
	case isAbsolute:
		return t.UTC().Format("2 Jan 2006, 15:04 UTC")
	case time.Since(t) < time.Minute:
		return "just now"
	}
	return humanize.Time(t)
}

func clock(d time.Duration) string {
	seconds := int(max(d, 0).Seconds())
	if seconds >= 3600 {
		return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}

// span is a time to fix, in the unit that people would say.
func span(milliseconds int64) string {
	switch d := time.Duration(milliseconds) * time.Millisecond; {
	case d < time.Hour:
		return fmt.Sprintf("%.0f min", max(d.Minutes(), 1))
	case d < 48*time.Hour:
		return fmt.Sprintf("%.1f hours", d.Hours())
	default:
		return fmt.Sprintf("%.1f days", d.Hours()/24)
	}
}

// sentence fits a message that was written to follow a colon to a page.
func sentence(s string) string {
	first, _, _ := strings.Cut(s, " ")
	isName := strings.HasPrefix(first, "caulk") || strings.ContainsAny(strings.TrimRight(first, ".:"), "./:_@")
	if s != "" && s[0] >= 'a' && s[0] <= 'z' && !isName {
		s = strings.ToUpper(s[:1]) + s[1:]
	}
	if s == "" || strings.HasSuffix(s, ".") || strings.Contains(s, "\n") {
		return s
	}
	return s + "."
}

// arguments shows a tool's input field by field, with its line breaks.
func arguments(input string) []string {
	var fields []string
	if !gjson.Valid(input) || !gjson.Parse(input).IsObject() {
		return []string{input}
	}
	for name, value := range gjson.Parse(input).ForEach {
		fields = append(fields, name.String()+": "+value.String())
	}
	if len(fields) == 0 {
		return nil
	}
	return []string{strings.Join(fields, "\n")}
}
