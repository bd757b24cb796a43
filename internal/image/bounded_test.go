package image

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/transfer"
)

func TestAnAnswerMayNotStallOrGoOnForEver(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(make([]byte, maxAnswer))
		_ = http.NewResponseController(w).Flush()
		if r.URL.Path == "/stalls" {
			<-r.Context().Done()
		}
		fmt.Fprint(w, "more")
	}))
	defer server.Close()
	read := func(ctx context.Context, path string, stall time.Duration) string {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+path, nil)
		response, err := bounded{transfer.Watched{RoundTripper: server.Client().Transport, Patience: stall}}.RoundTrip(request)
		if err == nil {
			defer response.Body.Close()
			_, err = io.Copy(io.Discard, response.Body)
		}
		return fmt.Sprint(err)
	}
	for want, got := range map[string]string{
		"nothing arrived for 50ms":    read(t.Context(), "/stalls", 50*time.Millisecond),
		"exceeds the limit of 32 MiB": read(t.Context(), "/long", time.Minute),
		"<nil>":                       read(expecting(t.Context(), 2*maxAnswer), "/long", time.Minute),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
