package model

import (
	"cmp"
	"context"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

// streamResponse speaks OpenAI's Responses protocol, in which each item comes once more when it is whole.
func streamResponse(ctx context.Context, x *exchange, body []byte, d *draft) error {
	service := responses.NewResponseService(option.WithBaseURL(x.client.base.JoinPath("/").String()), option.WithMaxRetries(0))
	events := service.NewStreaming(ctx, responses.ResponseNewParams{}, option.WithHTTPClient(x), option.WithRequestBody("application/json", body)).WithEventsMode()
	defer events.Close()
	for events.Next() {
		event := events.Current()
		if u := event.Response.Usage; u.InputTokens > 0 {
			prompt := tokens(u.InputTokens)
			read := min(tokens(u.InputTokensDetails.CachedTokens), prompt)
			written := min(tokens(u.InputTokensDetails.CacheWriteTokens), prompt-read)
			d.usage = Usage{Input: prompt - read - written, CacheRead: read, CacheWrite: written, Output: tokens(u.OutputTokens)}
		}
		switch event.Type {
		case "response.output_item.done":
			if readItem(&event.Item, d); d.oversized() {
				return errOversized
			}
		case "response.incomplete":
			d.cut = event.Response.IncompleteDetails.Reason != "content_filter"
			d.declined = d.declined || !d.cut
			return nil
		case "response.completed":
			return nil
		case "response.failed":
			return x.client.endpoint.classifyEvent(event.Response.Error.RawJSON())
		case "error":
			return x.client.endpoint.classifyEvent(event.RawJSON())
		}
	}
	return cmp.Or(events.Err(), error(errUnfinished))
}

func readItem(item *responses.ResponseOutputItemUnion, d *draft) {
	switch item.Type {
	case "message":
		for _, part := range item.AsMessage().Content {
			d.write(&d.text, part.Text+part.Refusal)
			d.declined = d.declined || part.Refusal != ""
		}
	case "function_call":
		call := item.AsFunctionCall()
		d.write(&d.addCall(call.CallID, call.Name, "").input, call.Arguments)
	case "reasoning":
		reasoning := item.AsReasoning()
		thought := d.addThought(reasoning.EncryptedContent)
		for _, part := range reasoning.Summary {
			d.write(&thought.text, part.Text)
		}
	}
}
