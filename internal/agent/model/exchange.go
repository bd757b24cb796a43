package model

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"time"
)

const (
	maxSilence    = 10 * time.Minute
	maxErrorBytes = 64 << 10
	// A token comes wrapped in some 300 bytes, so a stream is much longer than its reply.
	maxStreamBytes = 8 * maxReplyBytes
)

var (
	errSilent     = Error{Trouble: Passing, Message: "the model's server was silent for 10 minutes"}
	errUnfinished = Error{Trouble: Passing, Message: "the model's reply broke off before its end"}
	errOversized  = Error{Trouble: Rejected, Message: "the model's reply is larger than 16 MiB"}
)

// exchange is the SDKs' HTTP client for one Send. It hands them nothing but a
// bounded event stream, and turns every other answer into an Error.
type exchange struct {
	client  *client
	silence *time.Timer
	sent    bool
	body    *watchedBody
}

// begin returns a context that also ends when the server falls silent.
func (c *client) begin(ctx context.Context) (_ context.Context, _ *exchange, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	x := &exchange{client: c, silence: time.AfterFunc(maxSilence, func() { cancel(errSilent) })}
	return ctx, x, func() {
		x.silence.Stop()
		cancel(nil)
	}
}

func (x *exchange) Do(request *http.Request) (*http.Response, error) {
	endpoint := x.client.endpoint
	x.sent = true
	request.URL.RawQuery = x.client.base.RawQuery
	// llama.cpp hangs up after a stream without saying so, and without TLS a new connection costs little.
	request.Close = request.URL.Scheme == "http"
	endpoint.Authorize(request.Header)
	response, err := x.client.http.Do(request) //nolint:gosec // The operator chose the address.
	if err != nil {
		return nil, endpoint.ClassifyTransport(err)
	}
	if response.StatusCode != http.StatusOK || !isEventStream(response.Header) {
		defer response.Body.Close()
		said, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		return nil, endpoint.Classify(response.StatusCode, response.Header, said)
	}
	x.body = &watchedBody{ReadCloser: response.Body, silence: x.silence}
	response.Body = x.body
	return response, nil
}

// explain makes an Error of whatever an SDK returned.
func (x *exchange) explain(err error) Error {
	if known, ok := errors.AsType[Error](err); ok {
		return known
	}
	switch endpoint := x.client.endpoint; {
	case errors.Is(err, bufio.ErrTooLong):
		return errOversized
	case !x.sent:
		return endpoint.failure(Rejected, "the request cannot be encoded", err.Error(), "")
	default:
		return endpoint.failure(Passing, errUnfinished.Message, err.Error(), "")
	}
}

func isEventStream(header http.Header) bool {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return mediaType == "text/event-stream"
}

type watchedBody struct {
	io.ReadCloser
	silence *time.Timer
	size    int
	tail    []byte
}

func (b *watchedBody) Read(p []byte) (int, error) {
	const tailBytes = 32
	n, err := b.ReadCloser.Read(p)
	if b.size += n; b.size > maxStreamBytes {
		return 0, errOversized
	}
	if n > 0 {
		b.silence.Reset(maxSilence)
		b.tail = append(b.tail, p[max(n-tailBytes, 0):n]...)
		b.tail = b.tail[max(len(b.tail)-tailBytes, 0):]
	}
	return n, err
}

func (b *watchedBody) endsWith(mark string) bool {
	return bytes.HasSuffix(bytes.TrimSpace(b.tail), []byte(mark))
}
