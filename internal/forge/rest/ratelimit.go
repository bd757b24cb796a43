package rest

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/transfer"
)

const (
	// usualWait is what GitHub asks for when it names no time.
	usualWait   = time.Minute
	longestWait = 24 * time.Hour
)

// rateLimit recognises a limit. GitHub also gives them as 403, some with no header to tell by.
func rateLimit(response *http.Response, message string) (forge.RateLimit, bool) {
	header, message := response.Header, strings.ToLower(message)
	limited := response.StatusCode == http.StatusTooManyRequests
	switch response.StatusCode {
	case http.StatusForbidden:
		limited = isSpent(header) || header.Get("Retry-After") != "" || strings.Contains(message, "rate limit") || strings.Contains(message, "abuse detection")
	case http.StatusUnprocessableEntity:
		limited = strings.Contains(message, "was submitted too quickly")
	}
	return forge.RateLimit{Until: time.Now().Add(min(max(wait(header), time.Second), longestWait))}, limited
}

func isSpent(header http.Header) bool {
	return cmp.Or(header.Get("X-RateLimit-Remaining"), header.Get("RateLimit-Remaining")) == "0"
}

// wait measures by the forge's clock, which may differ from this machine's.
func wait(header http.Header) time.Duration {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	if wait, found := transfer.RetryAfter(header, now); found {
		return wait
	}
	reset, err := strconv.ParseInt(cmp.Or(header.Get("X-RateLimit-Reset"), header.Get("RateLimit-Reset")), 10, 64)
	if err == nil && isSpent(header) {
		return time.Unix(reset, 0).Sub(now)
	}
	return usualWait
}
