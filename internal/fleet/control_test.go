package fleet

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet/fleettest"
	"github.com/caulk-project/caulk/internal/fleet/store"
)

func TestTheMostUrgentGoFirstWithinTheCaps(t *testing.T) {
	r := newRig(t, "  caps: {open: 2, per_hour: 3}\n  kev: kev.csv\n  exclude: $OWNER/private")
	r.write("kev.csv", "cveID\nCVE-GO-EXPLOITED\n")
	for name, severity := range map[string]string{"exploited": "LOW", "grave": "CRITICAL", "mild": "LOW", "moderate": "MODERATE", "private": "CRITICAL"} {
		r.advise("GO-"+strings.ToUpper(name), "example.com/"+name, severity)
		r.push(name, "main", name+" v1.0.0")
	}
	r.push("broken", "main", "exploited v1.0.0")
	r.before = func(_ context.Context, task Task) error {
		if path.Base(task.Name) == "broken" {
			return fault.Input("it does not build")
		}
		return nil
	}
	r.cycle(store.Unfixed, store.Watching, store.Watching, store.Queued, store.Queued)
	for _, name := range []string{"exploited", "grave"} {
		r.api(http.MethodPatch, "~/"+name+"/pulls/1", `{"state": "closed"}`)
	}
	r.cycle(store.Unfixed, store.Closed, store.Closed, store.Queued, store.Watching)
}

func TestNothingIsPushedBeforeItsApproval(t *testing.T) {
	r := newRig(t, "  approval: all")
	r.push("app", "main", "a v1.0.0", "b v1.0.0")
	read, c := r.quietCycle(store.Held)[0], r.controller()
	r.advise("GO-B", "example.com/b", "LOW")
	redone := r.quietCycle(store.Held)[0]
	if _, err := c.Approve(t.Context(), read.ID, ShortDiff(*read.Fix)); !fault.IsInput(err) {
		t.Fatalf("a diff that nobody has read was approved: %v", err)
	}
	_, err := c.Refuse(t.Context(), read.ID)
	must(t, err)
	r.quietCycle(store.Refused)

	// A lesson reaches agents only once it is accepted.
	must(t, cmp.Or(c.Store.Propose(t.Context(), "a", store.Lesson{Advice: store.Advice{Text: "Wanted."}}), c.Store.Propose(t.Context(), "b", store.Lesson{Advice: store.Advice{Text: "Not yet."}})))
	_, err = c.DecideLesson(t.Context(), 1, store.Accepted)
	must(t, err)
	lessons := make(chan string, 1)
	r.before = func(_ context.Context, task Task) error { lessons <- task.Lessons; return nil }
	_, err = c.Retry(t.Context(), read.ID)
	must(t, err)
	if r.quietCycle(store.Held); <-lessons != "Wanted.\n" {
		t.Error("the task has other lessons than the accepted one")
	}
	_, err = c.Approve(t.Context(), read.ID, ShortDiff(*redone.Fix))
	must(t, err)
	r.cycle(store.Watching)
}

func TestAStopEndsJobsAndHoldsAcrossRestarts(t *testing.T) {
	r := newRig(t, "")
	r.push("app", "main", "a v1.0.0")
	var calls, running atomic.Int32
	r.before = func(ctx context.Context, _ Task) error {
		running.Add(1)
		defer running.Add(-1)
		if calls.Add(1) == 1 {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c := r.serve(r.controller(), listener)
	must(t, fleettest.Eventually(t.Context(), func() error { return map[bool]error{false: errors.New("no fix began")}[calls.Load() == 1] }))
	must(t, c.Halt(t.Context()))
	restarted := r.controller().Run(t.Context(), Duties{Schedule: true, Work: true, Once: true})
	if running.Load() != 0 || !errors.Is(restarted, store.ErrStopped) || !errors.Is(c.announce(t.Context(), "push", "", "", ""), store.ErrStopped) || r.writes.Load() != 0 {
		t.Fatalf("%d fixes run, and a restart gave %v", running.Load(), restarted)
	}
	must(t, c.Resume(t.Context()))
	head := r.awaitState(c, store.Watching).Pull.Head

	// The next poll is minutes away, so only a webhook can bring the news.
	r.status(head, "test", "success", "")
	body := `{"repository": {"full_name": "` + r.owner + `/App"}}`
	for key, want := range map[string]int{"wrong": http.StatusUnauthorized, r.gitea.Token: http.StatusAccepted} {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(body))
		request, _ := http.NewRequest(http.MethodPost, "http://"+listener.Addr().String()+"/hooks/home", strings.NewReader(body))
		request.Header = http.Header{"X-Gitea-Signature": {hex.EncodeToString(mac.Sum(nil))}, "X-Gitea-Event": {"status"}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("got status %d, want %d", response.StatusCode, want)
		}
	}
	r.awaitState(c, store.Green)
}

func TestLostAnswersAndRateLimitsOpenNoSecondPullRequest(t *testing.T) {
	r := newRig(t, "  interval: 1s\npull_requests: {labels: security}")
	r.push("app", "main", "a v1.0.0")
	var met sync.Map
	intercept := func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		if _, again := met.LoadOrStore(request.Method+request.URL.Path, true); again || request.Method == http.MethodGet || strings.HasSuffix(request.URL.Path, "upload-pack") {
			forward.ServeHTTP(w, request)
		} else if strings.HasSuffix(request.URL.Path, "/labels") {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		} else { // the forge does it, and caulk never hears so
			forward.ServeHTTP(httptest.NewRecorder(), request)
			w.WriteHeader(http.StatusBadGateway)
		}
	}
	r.intercept.Store(&intercept)
	r.awaitState(r.serve(r.controller(), nil), store.Watching)
	if pulls, commits := r.pulls(), r.count("~/app/pulls/1/commits", `"parents"`); pulls != 1 || commits != 1 || r.count("~/app/pulls/1", `"name":"security"`) != 1 {
		t.Errorf("%d pull requests, with %d commits", pulls, commits)
	}
}
