package model

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/secret"
)

const (
	anthropicHost = "api.anthropic.com"
	openAIHost    = "api.openai.com"
)

// BaseURL is the address, with no slash at its end, that "/v1/messages" follows
// for Anthropic and "/chat/completions" for OpenAI. It keeps the query, which
// some gateways need. Its error is a Lasting Error.
func (e Endpoint) BaseURL() (*url.URL, error) {
	host, known := map[Provider]string{Anthropic: anthropicHost, OpenAI: openAIHost}[e.Provider]
	if !known {
		return nil, Error{Trouble: Lasting, Message: "unknown provider; set models.*.provider to anthropic or openai"}
	}
	base, login, err := secret.SplitURL(cmp.Or(strings.TrimSpace(e.URL), "https://"+host))
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, Error{Trouble: Lasting, Message: "the model's address is not an http:// or https:// URL; check models.*.url"}
	}
	if login.IsSet() {
		return nil, Error{Trouble: Lasting, Message: "the model's address holds a login; move it from models.*.url to models.*.key or models.*.headers"}
	}
	// RawPath, set only where the path has an escaped slash, is trimmed alike.
	base.Path, base.RawPath, base.Fragment = e.basePath(base.Path), e.basePath(base.RawPath), ""
	return base, nil
}

// IsOpenAI reports whether the server is OpenAI's own, and not one that speaks its protocol.
func (e Endpoint) IsOpenAI() bool {
	base, err := e.BaseURL()
	return err == nil && strings.HasSuffix("."+strings.ToLower(base.Hostname()), "."+openAIHost)
}

func (e Endpoint) basePath(path string) string {
	path = strings.TrimRight(path, "/")
	if e.Provider == Anthropic {
		return strings.TrimSuffix(strings.TrimSuffix(path, "/v1/messages"), "/v1")
	}
	return strings.TrimSuffix(cmp.Or(path, "/v1"), "/chat/completions")
}

// Authorize replaces any credential in header with the endpoint's key and headers.
func (e Endpoint) Authorize(header http.Header) {
	header.Del("Authorization")
	header.Del("X-Api-Key")
	switch {
	case !e.Key.IsSet():
	case e.Provider == Anthropic:
		header.Set("X-Api-Key", e.Key.Reveal())
	default:
		header.Set("Authorization", "Bearer "+e.Key.Reveal())
	}
	for name, value := range e.Headers {
		header.Set(name, value.Reveal())
	}
}

// Scrub removes the endpoint's secrets, and all that looks like a credential, from what a server said.
func (e Endpoint) Scrub(s string) string {
	known := []secret.Token{e.Key}
	for _, value := range e.Headers {
		_, afterScheme, _ := strings.Cut(value.Reveal(), " ")
		known = append(known, value, secret.NewToken(afterScheme))
	}
	if base, err := e.BaseURL(); err == nil {
		for _, values := range base.Query() {
			known = append(known, secret.NewToken(values[0]))
		}
	}
	return secret.Redact(s, known...)
}

// NewHTTPClient returns a client that honours HTTPS_PROXY and follows no
// redirect, so that a key goes only where it was meant to. It sets no limit on
// the time that an answer takes.
func NewHTTPClient() *http.Client {
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: egress.Guard(&http.Transport{
			Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: 30 * time.Second,
			IdleConnTimeout:     90 * time.Second,
			MaxIdleConnsPerHost: 16,
			ForceAttemptHTTP2:   true,
			// Without pings, each retry would go down the same dead connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
		}),
	}
}
