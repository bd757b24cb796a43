package egress

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestARegistrysOutageIsNotTheCodesFault(t *testing.T) {
	origin := serverFor(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/down" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Length", "4")
		fmt.Fprint(w, map[bool]string{true: "half", false: "ha"}[r.URL.Path == "/whole"])
		if _ = http.NewResponseController(w).Flush(); r.URL.Path == "/stalls" {
			<-r.Context().Done()
		}
	})
	gate := NewGate(allowing(t, origin), Network{Dial: HostNetwork().Dial}, func(Decision) {})
	gate.patience = 200 * time.Millisecond
	proxy := httptest.NewServer(gate)
	defer proxy.Close()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, Proxy: func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }}}
	for path, want := range map[string]string{"/whole": "<nil>", "/down": "status 503", "/cut": "unexpected EOF", "/stalls": "nothing arrived"} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, origin+path, nil)
		if response, err := client.Do(request); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
		if got := fmt.Sprint(gate.NetworkFailure()); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
