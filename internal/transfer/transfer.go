// Package transfer bounds what a server can make caulk wait for and hold.
package transfer

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// Patience is how long a download may stall.
const Patience = 2 * time.Minute

// Watched ends an answer whose body stalls.
type Watched struct {
	http.RoundTripper
	Patience time.Duration
}

// RoundTrip implements http.RoundTripper.
func (w Watched) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	response, err := w.RoundTripper.RoundTrip(request.WithContext(ctx))
	if err != nil || response.StatusCode == http.StatusSwitchingProtocols { // then the body is a connection, which outlives its request
		cancel(nil)
		return response, err
	}
	response.Body = &watchedBody{response.Body, w.Patience, cancel}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	patience time.Duration
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	stalled := func() error { return fmt.Errorf("nothing arrived for %s", b.patience) }
	timer := time.AfterFunc(b.patience, func() { b.cancel(stalled()) })
	n, err := b.ReadCloser.Read(p)
	if !timer.Stop() && err != nil {
		err = stalled() // HTTP/2 does not pass the cause on
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// Limit fails a body that is longer than limit, where io.LimitReader would let its start pass for the whole.
func Limit(body io.ReadCloser, limit int64) io.ReadCloser {
	return &limitedBody{ReadCloser: body, limit: limit}
}

type limitedBody struct {
	io.ReadCloser
	read, limit int64
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.read += int64(n); b.read > b.limit {
		return 0, fmt.Errorf("the answer exceeds the limit of %s", humanize.IBytes(uint64(max(b.limit, 0))))
	}
	return n, err
}

// RetryAfter reads that header, in seconds or as a date. The wait is at most a day.
func RetryAfter(header http.Header, now time.Time) (wait time.Duration, found bool) {
	const most = 24 * time.Hour
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, most.Seconds()) * float64(time.Second)), true
	}
	date, err := http.ParseTime(header.Get("Retry-After"))
	return min(max(date.Sub(now), 0), most), err == nil
}
