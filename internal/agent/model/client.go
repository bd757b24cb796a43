package model

import (
	"context"
	"net/http"
	"net/url"
)

// defaultMaxOutput stands in for a request's missing bound.
const defaultMaxOutput = 8192

// protocol sends a tidy request through x, and writes the reply into d as it comes.
type protocol interface {
	stream(ctx context.Context, x *exchange, request Request, d *draft) error
}

type client struct {
	endpoint Endpoint
	base     *url.URL
	unusable error
	http     *http.Client
	protocol protocol
}

// New returns a Client that many goroutines may share. If the endpoint is
// unusable, every Send says why.
func New(e Endpoint) Client {
	c := &client{endpoint: e, http: NewHTTPClient()}
	c.base, c.unusable = e.BaseURL()
	switch {
	case c.unusable != nil:
	case e.Provider == Anthropic:
		c.protocol = newMessagesAPI(e, c.base)
	default:
		c.protocol = newChatAPI(e, c.base)
	}
	return c
}

func (c *client) Send(ctx context.Context, request Request) (Reply, error) {
	if c.unusable != nil {
		return Reply{}, c.unusable
	}
	request.Messages = tidy(request.Messages)
	if request.MaxOutput <= 0 {
		request.MaxOutput = defaultMaxOutput
	}
	watched, x, stop := c.begin(ctx)
	defer stop()
	var d draft
	err := c.protocol.stream(watched, x, request, &d)
	switch {
	case err == nil:
		// Some servers ignore the request for text alone.
		if request.NoCalls {
			d.calls = nil
		}
		return d.reply(), nil
	case watched.Err() != nil:
		err = context.Cause(watched)
	default:
		err = x.explain(err)
	}
	return Reply{Usage: d.usage, Begun: x.body != nil}, err
}
