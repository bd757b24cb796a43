package model

import (
	"context"

	anthropicoption "github.com/anthropics/anthropic-sdk-go/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
)

// Route is the path of a protocol that makes replies.
type Route string

// The routes.
const (
	Messages  Route = "/v1/messages"
	Chat      Route = "/v1/chat/completions"
	Responses Route = "/v1/responses"
)

// Provider returns whose protocol it is.
func (r Route) Provider() Provider {
	if r == Messages {
		return Anthropic
	}
	return OpenAI
}

// Written is a request that is already in its protocol's form. It must ask for a stream.
type Written struct {
	Route Route
	Body  []byte
	// Betas is Anthropic's header of that name, or "".
	Betas string
}

// Relay sends requests that another program wrote, and reads the replies as a Client does.
type Relay struct{ client client }

// NewRelay returns a Relay, which must be closed.
func NewRelay(e Endpoint) *Relay {
	r := &Relay{client{endpoint: e, http: NewHTTPClient()}}
	r.client.base, r.client.unusable = e.BaseURL()
	return r
}

// Close drops idle connections.
func (r *Relay) Close() { r.client.http.CloseIdleConnections() }

// Send is Client.Send for a written request.
func (r *Relay) Send(ctx context.Context, w Written) (Reply, error) {
	c := r.client
	c.protocol = w
	return c.Send(ctx, Request{})
}

func (w Written) stream(ctx context.Context, x *exchange, _ Request, d *draft) error {
	const contentType = "application/json"
	switch e, base := x.client.endpoint, x.client.base; w.Route {
	case Messages:
		api := newMessagesAPI(e, base)
		api.service.Options = append(api.service.Options, anthropicoption.WithRequestBody(contentType, w.Body))
		if w.Betas != "" {
			api.service.Options = append(api.service.Options, anthropicoption.WithHeader("Anthropic-Beta", w.Betas))
		}
		return api.stream(ctx, x, Request{}, d)
	case Chat:
		api := newChatAPI(e, base)
		api.service.Options = append(api.service.Options, openaioption.WithRequestBody(contentType, w.Body))
		return api.attempt(ctx, x, openai.ChatCompletionNewParams{}, d)
	default:
		return streamResponse(ctx, x, w.Body, d)
	}
}
