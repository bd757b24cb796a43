package model

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/param"
)

// messagesAPI speaks Anthropic's Messages protocol.
type messagesAPI struct {
	endpoint Endpoint
	service  anthropic.MessageService
}

func newMessagesAPI(e Endpoint, base *url.URL) *messagesAPI {
	// anthropic.NewClient would take keys and addresses from the environment and from files.
	return &messagesAPI{e, anthropic.NewMessageService(
		option.WithBaseURL(base.JoinPath("/").String()), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
	)}
}

func (a *messagesAPI) stream(ctx context.Context, x *exchange, request Request, d *draft) error {
	events := a.service.NewStreaming(ctx, a.params(request), option.WithHTTPClient(x))
	defer events.Close()
	blocks := blockReader{draft: d, calls: map[int64]*callDraft{}, thoughts: map[int64]*thoughtDraft{}}
	for events.Next() {
		event := events.Current()
		if event.Type == "message_stop" {
			return nil
		}
		if blocks.read(&event); d.oversized() {
			return errOversized
		}
	}
	if failed, ok := errors.AsType[*anthropic.Error](events.Err()); ok {
		return a.endpoint.classifyEvent(failed.RawJSON())
	}
	if err := events.Err(); err != nil {
		return err
	}
	return errUnfinished
}

func (a *messagesAPI) params(request Request) anthropic.MessageNewParams {
	params := anthropic.MessageNewParams{Model: a.endpoint.Name, MaxTokens: request.MaxOutput}
	params.OutputConfig.Effort = anthropic.OutputConfigEffort(a.endpoint.Effort)
	if !isBlank(request.System) {
		params.System = []anthropic.TextBlockParam{{Text: request.System, CacheControl: anthropic.NewCacheControlEphemeralParam()}}
	}
	for _, tool := range request.Tools {
		listed := anthropic.ToolParam{Name: tool.Name, InputSchema: param.Override[anthropic.ToolInputSchemaParam](tool.schema())}
		if tool.Description != "" {
			listed.Description = anthropic.String(tool.Description)
		}
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &listed})
	}
	if request.NoCalls && len(request.Tools) > 0 {
		params.ToolChoice.OfNone = new(anthropic.NewToolChoiceNoneParam())
	}
	for i, message := range request.Messages {
		blocks := contentBlocks(message)
		if message.FromModel {
			params.Messages = append(params.Messages, anthropic.NewAssistantMessage(blocks...))
			continue
		}
		// The previous request's end is marked too: the cache looks back only 20 blocks from a mark.
		if i >= len(request.Messages)-3 {
			*blocks[len(blocks)-1].GetCacheControl() = anthropic.NewCacheControlEphemeralParam()
		}
		params.Messages = append(params.Messages, anthropic.NewUserMessage(blocks...))
	}
	return params
}

func contentBlocks(message Message) []anthropic.ContentBlockParamUnion {
	var blocks []anthropic.ContentBlockParamUnion
	// A thought that is neither sealed nor signed is another provider's, and would be refused.
	for _, thought := range message.Thoughts {
		if thought.Sealed != "" {
			blocks = append(blocks, anthropic.NewRedactedThinkingBlock(thought.Sealed))
		} else if thought.Signature != "" {
			blocks = append(blocks, anthropic.NewThinkingBlock(thought.Signature, thought.Text))
		}
	}
	for _, result := range message.Results {
		blocks = append(blocks, anthropic.NewToolResultBlock(result.ID, result.Text, result.Failed))
	}
	if message.Text != "" {
		blocks = append(blocks, anthropic.NewTextBlock(message.Text))
	}
	for _, call := range message.Calls {
		blocks = append(blocks, anthropic.NewToolUseBlock(call.ID, json.RawMessage(call.Input), call.Tool))
	}
	return blocks
}

// blockReader stands in for the SDK's accumulator, which cannot keep an input that is not JSON.
type blockReader struct {
	*draft
	calls    map[int64]*callDraft
	thoughts map[int64]*thoughtDraft
}

func (r *blockReader) read(event *anthropic.MessageStreamEventUnion) {
	switch event.Type {
	case "message_start":
		u := event.Message.Usage
		r.count(Usage{u.InputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens, u.OutputTokens})
	case "content_block_start":
		r.start(event.Index, &event.ContentBlock)
	case "content_block_delta":
		r.write(&r.text, event.Delta.Text)
		if call := r.calls[event.Index]; call != nil {
			r.write(&call.input, event.Delta.PartialJSON)
		}
		if thought := r.thoughts[event.Index]; thought != nil {
			r.write(&thought.text, event.Delta.Thinking)
			r.write(&thought.signature, event.Delta.Signature)
		}
	case "message_delta":
		u, reason := event.Usage, event.Delta.StopReason
		r.count(Usage{u.InputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens, u.OutputTokens})
		r.cut = r.cut || reason == anthropic.StopReasonMaxTokens || reason == anthropic.StopReasonModelContextWindowExceeded
		r.declined = r.declined || reason == anthropic.StopReasonRefusal
	}
}

func (r *blockReader) start(index int64, block *anthropic.ContentBlockStartEventContentBlockUnion) {
	switch block.Type {
	case "text":
		r.write(&r.text, block.Text)
	case "tool_use":
		r.calls[index] = r.addCall(block.ID, block.Name, block.JSON.Input.Raw())
	case "thinking", "redacted_thinking":
		thought := r.addThought(block.Data)
		r.write(&thought.text, block.Thinking)
		r.write(&thought.signature, block.Signature)
		r.thoughts[index] = thought
	}
}

// count takes running totals, from which a later event may leave out the prompt's.
func (r *blockReader) count(u Usage) {
	u = Usage{tokens(u.Input), tokens(u.CacheRead), tokens(u.CacheWrite), max(tokens(u.Output), r.usage.Output)}
	if u.Prompt() >= r.usage.Prompt() {
		r.usage = u
	}
	r.usage.Output = u.Output
}
