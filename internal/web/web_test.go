package web

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/fleet/pull"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/threat"
	"github.com/caulk-project/caulk/internal/view"
)

const (
	operatorToken, viewerToken = "the-token-of-an-operator", "the-token-of-a-viewer"
	// hostile stands wherever a repository, a log or a model can put text.
	hostile = "=1+1;@x\"'><marquee onstart=x>\u202e\U000e0041\x1b</style>"
)

type rig struct {
	*testing.T
	*server
	handler http.Handler
	// fill makes an address of a route's pattern.
	fill func(string) string
	dir  *run.Dir
}

func must(t *testing.T, failures ...error) {
	t.Helper()
	if err := errors.Join(failures...); err != nil {
		t.Fatal(err)
	}
}

func hostileHunt(t *testing.T, runs run.Store, p proof.Proof) *run.Dir {
	request := hunt.Request{Leads: hunt.Leads{Suspects: []threat.Suspect{{Title: hostile, File: hostile, Why: hostile, Status: threat.Confirmed}}}}
	dir, err := runs.Create(t.Context(), "", run.Manifest{Kind: hunt.Kind, Target: hostile}, request)
	must(t, err)
	defer dir.Release()
	frames := []crash.Frame{{Function: hostile, File: hostile, Line: 1}}
	bug := report.Bug{
		Crash: crash.Crash{Report: crash.Report{Kind: hostile, Message: hostile, Stack: frames, Freed: frames}, Function: hostile}, Harness: hostile, Claim: hostile,
		Source: []report.Snippet{{Role: "crash", First: 1, Lines: []string{hostile}}}, Analysis: &report.Analysis{Model: hostile},
	}
	must(t, dir.Save("bugs/b1/bug.json", bug), dir.Write("bugs/b1/reproducer", []byte(hostile)), dir.Write("bugs/b1/crash.log", []byte(hostile)), dir.Write("test.log", []byte(hostile)),
		dir.Save("verify/01/proof.json", p), dir.Write("verify/01/bug", []byte("b1")), dir.Write("verify/01/change.diff", []byte(hostile)),
		dir.Save("heartbeat.json", report.Heartbeat{Fuzzed: 9, Harnesses: []report.Harness{{Name: hostile, Problem: hostile}}}),
		dir.Save("agents/a1/agent.json", agent.Record{Role: hostile, Retrospective: hostile, End: agent.Nothing}), dir.SetState(run.Failed, hostile))
	dir.Append("agents/a1/transcript.jsonl", agent.Entry{Kind: agent.Task, System: hostile, Text: hostile})
	dir.Append("agents/a1/transcript.jsonl", agent.Entry{Kind: agent.Answered, Call: &model.Call{Tool: hostile, Input: hostile}, Result: &model.Result{Text: hostile}})
	dir.Append(run.EgressFile, egress.Decision{Destination: hostile, Reason: hostile})
	dir.Record(nil).Begin(hostile)("failed", hostile)
	return dir
}

func newRig(t *testing.T, access Access) rig {
	ctx, home := t.Context(), t.TempDir()
	f, err := fleet.Open(ctx, config.Fleet{CI: config.CI{Rounds: new(uint8(1))}}, home)
	must(t, err)
	t.Cleanup(f.Close)
	source := &view.Source{Store: run.Store{Dir: filepath.Join(home, "runs")}, Fleet: f, Work: filepath.Join(home, "work"), Cache: filepath.Join(home, "viewed")}
	diff := []byte("diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+" + hostile + "\n")
	p := proof.Proof{Verdict: proof.Refuted, Inputs: proof.Inputs{Diff: proof.DigestOf(diff)}, Steps: []proof.Step{
		{Name: hostile, Status: proof.Failed, Command: hostile, Detail: hostile, Log: "test.log"}, {Name: "outside", Log: "../../secret.log"}, {Name: "linked", Log: "link.log"},
	}}
	dir := hostileHunt(t, source.Store, p)
	must(t, os.WriteFile(filepath.Join(home, "secret.log"), []byte("the secret"), 0o600), os.Symlink(filepath.Join(home, "secret.log"), dir.File("link.log")))
	found := finding.Finding{ID: "GO-1", Aliases: []string{hostile}, Package: hostile, Version: hostile, Path: hostile, Summary: hostile, FixedIn: hostile, Severity: finding.High}
	offer, _ := json.Marshal(pull.Offer{Diff: diff, Fix: report.Fix{
		Proof: p, Notes: []string{hostile}, Changes: []fixer.Move{{Package: hostile, Clears: []string{hostile}}}, Unfixed: []finding.Explained{{Finding: found, Reason: hostile}},
	}})
	offerKey, offerErr := f.Shelf.Keep(ctx, bytes.NewReader(offer))
	runKey, err := f.Shelf.KeepFolder(ctx, dir.Path)
	must(t, offerErr, err)
	for _, kind := range []store.Kind{store.Repository, store.Image} {
		ref := store.Ref{Kind: kind, Name: hostile}
		must(t, f.Store.Add(ctx, ref, store.Named), f.Store.SetTrouble(ctx, ref, hostile, 1), f.Store.SaveFindings(ctx, ref, []finding.Finding{found}, time.Now()))
	}
	change := store.Change{Repository: hostile, State: store.Held, Progress: store.Progress{Reason: hostile, Run: runKey, Others: []string{"javascript:x"}, Fix: &store.Fix{Run: runKey, Offer: offerKey, Diff: p.Inputs.Diff, Title: hostile}}}
	must(t, f.Store.SaveChange(ctx, &change), f.Store.Propose(ctx, "k", store.Lesson{Advice: store.Advice{Text: hostile}}), f.Store.Audit(ctx, store.Entry{Subject: hostile}),
		f.Store.SaveHunt(ctx, hostile, store.Catch{Run: runKey, Bugs: []store.Bug{{ID: "b1", Title: hostile}}}, time.Now()))
	access.Token, access.ViewerToken = secret.NewToken(operatorToken), secret.NewToken(viewerToken)
	name := "?name=" + url.QueryEscape(hostile)
	words := strings.NewReplacer("/vulnerabilities/{id}", "/vulnerabilities/go-1", "{id}", "1", "{run}", dir.Manifest.ID, "{bug}", "b1", "{agent}", "a1", "{dir...}", "verify/01", "{file...}", "test.log")
	return rig{t, &server{source: source}, New(source, access, slog.New(slog.NewTextHandler(t.Output(), nil))), func(pattern string) string {
		return words.Replace(pattern) + map[string]string{"/repository": name, "/image": name}[pattern]
	}, dir}
}

// ask takes "METHOD ADDRESS [FORM]", and headers as "Name: value".
func (r rig) ask(line string, headers ...string) *httptest.ResponseRecorder {
	words := append(strings.Fields(line), "")
	request, answer := httptest.NewRequest(words[0], "http://127.0.0.1:8420"+words[1], strings.NewReader(words[2])), httptest.NewRecorder()
	request.RemoteAddr = "127.0.0.1:1"
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); name {
		case "Host":
			request.Host = value
		case "From":
			request.RemoteAddr = value
		default:
			request.Header.Add(name, value)
		}
	}
	r.handler.ServeHTTP(answer, request)
	return answer
}

func (r rig) expect(status int, line string, headers ...string) *httptest.ResponseRecorder {
	r.Helper()
	answer := r.ask(line, headers...)
	if answer.Code != status {
		r.Errorf("%.200s with %q: got %d, want %d: %.300s", line, headers, answer.Code, status, answer.Body)
	}
	return answer
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func cookieIn(answer *httptest.ResponseRecorder) string {
	cookies := answer.Header().Values("Set-Cookie")
	pair, _, _ := strings.Cut(append([]string{""}, cookies...)[len(cookies)], ";")
	return "Cookie: " + pair
}

func (r rig) reads() (patterns []string) {
	for _, p := range r.pages() {
		patterns = append(patterns, p.pattern)
	}
	for pattern := range r.downloads() {
		patterns = append(patterns, pattern)
	}
	return patterns
}

func inAPI(address string) string {
	return apiPrefix + cmp.Or(address, "/overview")
}

func TestEveryRouteIsGuardedAndDocumented(t *testing.T) {
	r := newRig(t, Access{})
	manual, err := os.ReadFile("../../docs/api.md")
	must(t, err)
	documented := func(method, pattern string) {
		if line := method + " " + strings.NewReplacer("{", "", "}", "", "...", "").Replace(inAPI(pattern)[len(apiPrefix):]); !bytes.Contains(bytes.ToLower(manual), []byte("`"+strings.ToLower(line)+"`")) {
			t.Errorf("docs/api.md lacks %s", line)
		}
	}
	for _, pattern := range r.reads() {
		documented("GET", pattern)
		r.expect(http.StatusSeeOther, "GET "+r.fill(cmp.Or(pattern, "/")))
		r.expect(http.StatusUnauthorized, "GET "+inAPI(r.fill(pattern)), bearer(""))
		answer := r.expect(http.StatusOK, "GET "+inAPI(r.fill(pattern)), bearer(viewerToken))
		if body := answer.Body.Bytes(); answer.Header().Get("Content-Disposition") == "" && (!json.Valid(body) || !bytes.HasPrefix(body, []byte(`{"schema":1,`)) || bytes.Contains(body, []byte(r.dir.Path))) {
			t.Errorf("%s gives %.2000s", pattern, body)
		}
	}
	session := cookieIn(r.expect(http.StatusSeeOther, "POST /signin token="+operatorToken))
	for _, a := range r.actions() {
		documented("POST", a.pattern)
		r.expect(http.StatusUnauthorized, "POST "+inAPI(r.fill(a.pattern)))
		r.expect(http.StatusForbidden, "POST "+inAPI(r.fill(a.pattern)), bearer(viewerToken))
		r.expect(http.StatusForbidden, "POST "+r.fill(a.pattern)+" csrf=guess", session)
		r.expect(http.StatusForbidden, "POST "+inAPI(r.fill(a.pattern)), session)
		r.expect(http.StatusNotFound, "GET "+r.fill(a.pattern), session)
	}
	if entries, err := r.source.Fleet.Store.AuditLog(t.Context(), "", 10); len(entries) != 1 {
		t.Errorf("something was done: %+v, %v", entries, err)
	}
}

func TestOnlyOurOwnNameAndSiteAreAnswered(t *testing.T) {
	r, token := newRig(t, Access{}), bearer(operatorToken)
	for header, status := range map[string]int{
		"Host: LOCALHOST:9": 200, "Host: [::1]:9": 200, "Host: rebound.example:8420": 421, "Host: 127.0.0.1.example": 421, "Host: localhost.example": 421, "From: 192.0.2.1:9": 421,
	} {
		r.expect(status, "GET /", header, token)
	}
	for header, status := range map[string]int{"Sec-Fetch-Site: same-site": 403, "Origin: http://127.0.0.1:1": 403, "Sec-Fetch-Site: same-origin": 200} {
		r.expect(status, "POST /api/v1/cycle", header, token)
	}
	r.expect(http.StatusBadRequest, "POST /signin token="+strings.Repeat("a", maxFormBytes))
	r = newRig(t, Access{URL: "https://caulk.example"})
	r.expect(421, "GET /", "Host: other.example", token)
	if cookie := r.expect(303, "POST /signin token="+viewerToken, "Host: caulk.example", "From: 192.0.2.1:9").Header().Get("Set-Cookie"); !regexp.MustCompile(`^__Host-.*HttpOnly; Secure; SameSite=Lax`).MatchString(cookie) {
		t.Errorf("the cookie is %s", cookie)
	}
	for back, want := range map[string]string{"//example.com": "/", `/\example.com`: "/", "/%2f/example.com": "/", "https://example.com/a": "/", "/a/..//example.com": "/example.com", `/a/../\example.com`: "/%5Cexample.com", "/runs?q=a": "/runs?q=a"} {
		if got := r.ask("POST /signin token=" + viewerToken + "&back=" + url.QueryEscape(back)).Header().Get("Location"); got != want {
			t.Errorf("%s leads to %s", back, got)
		}
	}
}

func TestAnApprovalNamesItsDiffAndItsPerson(t *testing.T) {
	r := newRig(t, Access{})
	if page := r.ask("GET /changes/1", bearer(viewerToken)).Body.String(); strings.Contains(page, "Approve this") || strings.Contains(page, "/stop") {
		t.Error("a viewer is shown an operator's buttons")
	}
	session := cookieIn(r.ask("POST /signin token=" + operatorToken))
	page := r.ask("GET /changes/1", session).Body.String()
	field := func(name string) string {
		return name + "=" + regexp.MustCompile(`name="` + name + `" value="(.*?)"`).FindStringSubmatch(page)[1]
	}
	r.expect(http.StatusBadRequest, "POST /changes/1/approve diff=0123456789ab&"+field("csrf"), session)
	r.expect(http.StatusSeeOther, "POST /changes/1/approve "+field("diff")+"&"+field("csrf"), session)
	for _, address := range []string{"/changes/1/retry", "/lessons/1/accept", "/stop", "/resume"} {
		r.expect(http.StatusOK, "POST /api/v1"+address, bearer(operatorToken))
	}
	r.expect(http.StatusBadRequest, "POST /api/v1/changes/1/refuse", bearer(operatorToken))
	if log := r.ask("GET /api/v1/audit", session).Body.String(); strings.Count(log, "the dashboard's token") != 5 {
		t.Errorf("the audit log is %s", log)
	}
	r.expect(http.StatusSeeOther, "POST /signout "+field("csrf"), session)
	r.expect(http.StatusUnauthorized, "GET /api/v1/audit", session)
}

func TestOutsideTextStaysText(t *testing.T) {
	r := newRig(t, Access{})
	addresses := []string{"/runs/change-1", "/runs/last/report", "/findings?q=" + url.QueryEscape(hostile)}
	for _, p := range r.pages() {
		addresses = append(addresses, r.fill(p.pattern))
	}
	for _, address := range addresses {
		answer := r.expect(http.StatusOK, "GET "+cmp.Or(address, "/"), bearer(operatorToken))
		page := answer.Body.String()
		if !strings.Contains(page, "&lt;marquee") || strings.ContainsAny(page, "\u202e\U000e0041\x1b") || strings.Contains(page, "the secret") || !strings.HasPrefix(answer.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s lacks its text, or has some that it must not", address)
		}
		document, err := html.Parse(answer.Body)
		must(t, err)
		for node := range document.Descendants() {
			for _, a := range append(node.Attr, html.Attribute{}) {
				if node.Type == html.ElementNode && node.Data == "marquee" || strings.HasPrefix(a.Key, "on") || a.Key == "style" || a.Key == "href" && strings.HasPrefix(a.Val, "javascript") {
					t.Errorf("%s has <%s %s=%q>", address, node.Data, a.Key, a.Val)
				}
			}
		}
	}
	for _, name := range []string{"findings", "repositories", "images"} {
		rows, err := csv.NewReader(r.expect(http.StatusOK, "GET /"+name+".csv", bearer(viewerToken)).Body).ReadAll()
		if must(t, err); len(rows) < 2 || !strings.Contains(strings.Join(rows[1], ","), `'=1+1;'@x`) || regexp.MustCompile(`(^|[,;])[=@]`).MatchString(strings.Join(rows[1], ",")) {
			t.Errorf("%s: %q", name, rows)
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	r := newRig(t, Access{})
	for address, status := range map[string]int{
		"/runs/last/files/link.log": 404, "/runs/last/files/..%2f..%2fsecret.log": 404, "/runs/last/files/request.json": 404, "/runs/" + url.PathEscape(r.dir.Path): 404, "/runs/last/proofs/..%2f..": 404,
		"/runs/" + strings.Repeat("0", 64): 404, "/runs/change-x": 404, "/runs/last/agents/..%2f": 404, "/runs/last/bugs/z": 404, "/changes/9": 404, "/repository": 404, "/vulnerabilities/%20": 404,
		"/findings?after=x": 400, "/findings?limit=1001": 400, "/findings.csv?state=all": 400, "/changes?after=-1": 400, "/images?sort=x": 400, "/findings?q=" + strings.Repeat("a", 501): 400,
		"/findings?q=%00%ff%25&severity=HIGH": 200, "/images?after=99": 200, "/overview?days=99999": 200,
	} {
		r.expect(status, "GET "+apiPrefix+address, bearer(viewerToken))
	}
}
