// Package rest is what the forges' clients share. Its Client sits below each SDK, so that
// credentials, redirects, sizes and refusals are handled in one way.
package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxAnswer = 32 << 20
	// timeout ends a request that hangs under a context with no deadline.
	timeout = 5 * time.Minute
)

// Client sends requests to one API with one credential. Every answer but success is an error.
type Client struct {
	API       *url.URL
	Login     secret.Authorization
	ReadOnly  bool
	Transport http.RoundTripper
	// OnDenied, if set, is called when the forge refuses the credential.
	OnDenied func()
}

// HTTP returns the client to give to an SDK, which then needs no credential.
func (c Client) HTTP() *http.Client { return &http.Client{Transport: c} }

// RoundTrip follows redirects itself, so that no signed address reaches an SDK or its errors.
func (c Client) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.send(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var body strings.Builder
	if _, err := io.Copy(&body, io.LimitReader(response.Body, maxAnswer+1)); err != nil {
		return nil, c.scrubError(err)
	}
	if body.Len() > maxAnswer {
		return nil, fmt.Errorf("the answer is larger than %s; check that the address is the forge's API", text.Amount(maxAnswer))
	}
	read := *response
	read.Body, read.ContentLength = io.NopCloser(strings.NewReader(c.scrub(body.String()))), -1
	return &read, nil
}

// Get decodes an answer that the SDK has no call for. The path is escaped already.
func (c Client) Get(ctx context.Context, path string, query url.Values, into any) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.API.String()+path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.HTTP().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return response.Header, json.NewDecoder(response.Body).Decode(into)
}

func (c Client) send(request *http.Request) (*http.Response, error) {
	if c.ReadOnly && request.Method != http.MethodGet {
		return nil, fmt.Errorf("%w: it is for reading alone; use the one that may write", forge.ErrDenied)
	}
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "caulk")
	if c.isAPI(request.URL) {
		request.Header.Set("Authorization", c.Login.Header())
	}
	client := http.Client{Transport: c.Transport, CheckRedirect: checkRedirect, Timeout: timeout}
	response, err := client.Do(request) //nolint:gosec // the operator names the forge
	if err != nil {
		return nil, c.scrubError(secret.WithoutURL(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	if response.Request != nil && !c.isAPI(response.Request.URL) {
		return nil, elsewhere(response)
	}
	if err = c.refusal(response); c.OnDenied != nil && errors.Is(err, forge.ErrDenied) {
		c.OnDenied()
	}
	return nil, err
}

func (c Client) isAPI(u *url.URL) bool { return u.Scheme == c.API.Scheme && u.Host == c.API.Host }

// checkRedirect stops a write, which Go would send again, or turn into a read that succeeds.
func checkRedirect(next *http.Request, previous []*http.Request) error {
	if previous[0].Method != http.MethodGet {
		return fmt.Errorf("%w: it redirects a write; use the present address of the forge and name of the repository", forge.ErrInvalid)
	}
	return secret.DropLoginOnRedirect(next, previous)
}

func (c Client) scrub(s string) string {
	if c.Login.IsIn(s) {
		return c.Login.Scrub(s)
	}
	return s
}

// scrubError covers net/http, which quotes an answer that it cannot parse.
func (c Client) scrubError(err error) error {
	if c.Login.IsIn(err.Error()) {
		return errors.New(c.Login.Scrub(err.Error()))
	}
	return err
}
