package rest

import (
	"net/http"
	"testing"
	"time"
)

func TestWaitGoesByTheForgesClock(t *testing.T) {
	for want, header := range map[time.Duration]http.Header{
		7 * time.Second:  {"Retry-After": {"7"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"1000"}},
		20 * time.Second: {"Retry-After": {"Thu, 01 Jan 1970 00:02:00 GMT"}},
		30 * time.Second: {"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"130"}},
		40 * time.Second: {"Ratelimit-Remaining": {"0"}, "Ratelimit-Reset": {"140"}},
		usualWait:        {"Retry-After": {"soon"}, "X-Ratelimit-Remaining": {"9"}, "X-Ratelimit-Reset": {"1000"}},
	} {
		header.Set("Date", "Thu, 01 Jan 1970 00:01:40 GMT")
		if got := wait(header); got != want {
			t.Errorf("%v: got %v, want %v", header, got, want)
		}
	}
}

func TestWhatIsARateLimit(t *testing.T) {
	for _, c := range []struct {
		status  int
		message string
		want    bool
	}{
		{429, "", true},
		{403, "You have exceeded a secondary rate limit", true},
		{403, "Resource not accessible by integration", false},
		{422, "Validation Failed: was submitted too quickly", true},
		{422, "Validation Failed", false},
		{503, "rate limit", false}, // the write may have been done
	} {
		if _, got := rateLimit(&http.Response{StatusCode: c.status}, c.message); got != c.want {
			t.Errorf("%d %q: got %t", c.status, c.message, got)
		}
	}
}
