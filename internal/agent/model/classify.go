package model

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/transfer"
)

const (
	maxDetail     = 200
	maxRetryAfter = 24 * time.Hour
)

var overflowWords = []string{
	"prompt is too long", "exceed context limit", // Anthropic
	"context_length_exceeded", "maximum context length", "exceeds the context window", // OpenAI
	"exceed_context_size", "exceeds the available context size", "context size has been exceeded", // llama.cpp
	"maximum model length", "model's context length", "max_tokens must be at least 1, got -", // vLLM
	"input is too long", "exceeds the context length", "exceeds the maximum number of tokens", // gateways
}

var noCreditWords = []string{"insufficient_quota", "credit balance is too low", "billing_error", "specified api usage limits"}

// Classify says what went wrong, given an answer that is not the stream that was asked for.
func (e Endpoint) Classify(status int, header http.Header, body []byte) Error {
	body = body[:min(len(body), maxErrorBytes)]
	trouble, cause, check := diagnose(status, strings.ToLower(string(body)))
	failure := e.failure(trouble, fmt.Sprintf("%s (HTTP %d)", cause, status), complaint(body), check)
	if trouble == Passing {
		failure.RetryAfter = retryAfter(header, time.Now())
	}
	return failure
}

func diagnose(status int, said string) (trouble Trouble, cause, check string) {
	switch {
	case status < 300:
		return Lasting, "the server's answer is no event stream", "models.*.url"
	case status < 400:
		return Lasting, "the server redirects, and a key is never sent on", "models.*.url"
	case status == http.StatusPaymentRequired || mentions(said, noCreditWords):
		return Lasting, "the account has no credit", "the billing for models.*.key"
	case status == http.StatusUnauthorized:
		return Lasting, "the server did not accept the key", "models.*.key"
	case status == http.StatusForbidden:
		return Lasting, "the server denied access", "models.*.key and models.*.model"
	case status == http.StatusNotFound:
		return Lasting, "the server has no such model or path", "models.*.model and models.*.url"
	case status == http.StatusTooManyRequests:
		return Passing, "the model's rate limit was reached", ""
	case mentions(said, overflowWords):
		return TooLong, "the conversation does not fit the model's context", ""
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status >= 500:
		return Passing, "the model's server failed", ""
	default:
		return Rejected, "the model's server rejected the request", ""
	}
}

// classifyEvent judges an error that came in the middle of a stream.
func (e Endpoint) classifyEvent(event string) Error {
	event = event[:min(len(event), maxErrorBytes)]
	trouble, cause, check := diagnose(http.StatusInternalServerError, strings.ToLower(event))
	return e.failure(trouble, cause, complaint([]byte(event)), check)
}

// ClassifyTransport says what went wrong, given the error of an HTTP client whose context has not ended.
func (e Endpoint) ClassifyTransport(err error) Error {
	detail := secret.WithoutURL(err).Error()
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case untrusted:
		return e.failure(Lasting, "the server's certificate is not trusted", detail, "models.*.url, or name its authority in SSL_CERT_FILE")
	case notTLS || errors.Is(err, http.ErrSchemeMismatch):
		return e.failure(Lasting, "the server does not speak HTTPS", "", "models.*.url")
	case strings.Contains(detail, "invalid header field"):
		return e.failure(Lasting, "the key or a header has a character that HTTP forbids", "", "models.*.key and models.*.headers")
	default:
		return e.failure(Passing, "the model's server cannot be reached", detail, "models.*.url if this goes on")
	}
}

func (e Endpoint) failure(trouble Trouble, cause, detail, check string) Error {
	// Scrubbing comes first: half a key would no longer match.
	if detail = text.Shorten(text.Line(e.Scrub(detail)), maxDetail); detail != "" {
		cause += ": " + strings.TrimSuffix(detail, ".")
	}
	if check != "" {
		cause += "; check " + check
	}
	return Error{Trouble: trouble, Message: cause}
}

func mentions(said string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(said, word) })
}

// complaint finds the sentence in an error's body, wherever this server puts it.
func complaint(body []byte) string {
	var nested struct{ Error struct{ Message string } }
	var flat struct{ Error, Message, Detail string }
	// A field of another shape is an error that leaves the rest filled in.
	_, _ = json.Unmarshal(body, &nested), json.Unmarshal(body, &flat)
	return cmp.Or(nested.Error.Message, flat.Message, flat.Error, flat.Detail, string(body))
}

func retryAfter(header http.Header, now time.Time) time.Duration {
	wait, _ := transfer.RetryAfter(header, now)
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		wait = time.Duration(min(ms/1000, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return min(wait, maxRetryAfter)
}
