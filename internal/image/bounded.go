package image

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	stallTimeout = 2 * time.Minute
	// maxAnswer holds for all but layers: manifests, tokens and pages of lists.
	maxAnswer = 32 << 20
)

// bounded ends an answer that stalls or is too long.
type bounded struct {
	http.RoundTripper
	stall time.Duration
}

type expectedSize struct{}

// expecting lets the answers under ctx be as long as size.
func expecting(ctx context.Context, size int64) context.Context {
	return context.WithValue(ctx, expectedSize{}, size)
}

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	response, err := b.RoundTripper.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	size, _ := ctx.Value(expectedSize{}).(int64)
	response.Body = &boundedBody{ReadCloser: response.Body, limit: max(size, maxAnswer), stall: b.stall, cancel: cancel}
	return response, nil
}

type boundedBody struct {
	io.ReadCloser
	read, limit int64
	stall       time.Duration
	cancel      context.CancelCauseFunc
}

func (b *boundedBody) Read(p []byte) (int, error) {
	stall := time.AfterFunc(b.stall, func() { b.cancel(fmt.Errorf("nothing arrived for %s", b.stall)) })
	defer stall.Stop()
	n, err := b.ReadCloser.Read(p)
	if b.read += int64(n); b.read > b.limit {
		return 0, fmt.Errorf("the registry's answer exceeds the limit of %s", humanize.IBytes(uint64(max(b.limit, 0))))
	}
	return n, err
}

func (b *boundedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
