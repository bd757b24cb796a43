package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/model"
)

const maxCacheMarks = 4

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

// messagesAPI is Anthropic's Messages protocol.
type messagesAPI struct{}

type messagesRequest struct {
	Model     string
	MaxTokens int64 `json:"max_tokens"`
	Stream    bool
	System    content
	Messages  []struct {
		Role    string
		Content content
	}
	Tools []struct {
		Type, Name, Description string
		InputSchema             json.RawMessage `json:"input_schema"`
		CacheControl            *struct{}       `json:"cache_control"`
	}
	ToolChoice   struct{ Type string } `json:"tool_choice"`
	CacheControl *struct{}             `json:"cache_control"`
}

func (messagesAPI) provider() model.Provider { return model.Anthropic }

func (messagesAPI) key(header http.Header) string {
	return cmp.Or(header.Get("X-Api-Key"), bearer(header))
}

func (messagesAPI) read(header http.Header, body []byte) (incoming, error) {
	var wire messagesRequest
	if err := json.Unmarshal(body, &wire); err != nil {
		return incoming{}, err
	}
	r := messagesReader{ids: map[string]bool{}, incoming: incoming{model: wire.Model, stream: wire.Stream, withUsage: true}}
	r.request = model.Request{MaxOutput: wire.MaxTokens, NoCalls: wire.ToolChoice.Type == "none"}
	r.require(header.Get("Anthropic-Version") != "", "anthropic-version: header is required")
	r.require(wire.MaxTokens > 0, "max_tokens: must be at least 1")
	for _, listed := range wire.Tools {
		tool := model.Tool{Name: listed.Name, Description: listed.Description, Schema: listed.InputSchema}
		if listed.Type == "" || listed.Type == "custom" {
			r.err = cmp.Or(r.err, checkSchema(tool))
		}
		r.request.Tools = append(r.request.Tools, tool)
		r.mark(listed.CacheControl)
	}
	for _, b := range wire.System {
		r.readBlock("system", b)
	}
	for _, message := range wire.Messages {
		r.require(message.Role == "user" || message.Role == "assistant" || message.Role == "system", "messages: unexpected role "+message.Role)
		r.require(len(message.Content) > 0 || message.Role == "system", "messages: all messages must have non-empty content")
		for _, b := range message.Content {
			r.readBlock(message.Role, b)
		}
	}
	r.mark(wire.CacheControl)
	r.require(len(r.cacheMarks) <= maxCacheMarks, "a maximum of 4 blocks with cache_control may be provided")
	return r.incoming, r.err
}

// messagesReader reads on after a breach, and keeps the first.
type messagesReader struct {
	incoming
	ids map[string]bool
	err error
}

func (r *messagesReader) require(holds bool, rule string) {
	if !holds && r.err == nil {
		r.err = errors.New(rule)
	}
}

func (r *messagesReader) mark(cacheControl *struct{}) {
	if cacheControl != nil {
		r.cacheMarks = append(r.cacheMarks, len(r.request.Messages))
	}
}

func (r *messagesReader) readBlock(role string, b block) {
	defer r.mark(b.CacheControl)
	r.require(b.Type != "text" || strings.TrimSpace(b.Text) != "", "text content blocks must contain non-whitespace text")
	if role == "system" {
		addText(&r.request.System, b.Text)
		return
	}
	turn := r.turn(role == "assistant")
	switch b.Type {
	case "text":
		addText(&turn.Text, b.Text)
	case "tool_use":
		r.require(turn.FromModel, "tool_use blocks can only be in assistant messages")
		r.require(toolUseID.MatchString(b.ID) && !r.ids[b.ID], "tool_use ids must be unique and match "+toolUseID.String())
		r.ids[b.ID] = true
		turn.Calls = append(turn.Calls, model.Call{ID: b.ID, Tool: b.Name, Input: string(b.Input)})
	case "tool_result":
		r.require(!turn.FromModel && turn.Text == "", "tool_result blocks must come first in a user message")
		r.require(!b.IsError || b.Content.text() != "", "tool_result: content cannot be empty if is_error is true")
		turn.Results = append(turn.Results, model.Result{ID: b.ToolUseID, Text: b.Content.text(), Failed: b.IsError})
	case "thinking", "redacted_thinking":
		r.require(turn.FromModel && b.Signature+b.Data != "", "invalid signature in thinking block")
		turn.Thoughts = append(turn.Thoughts, model.Thought{Text: b.Thinking, Signature: b.Signature, Sealed: b.Data})
	}
}

// sentBlock is a block of a reply: whole, and as the start and deltas that stream it.
type sentBlock struct {
	whole, start object
	deltas       []object
}

func sentBlocks(out outgoing) []sentBlock {
	split := func(kind, field, s string) (all []object) {
		for _, piece := range deltas(s) {
			all = append(all, object{"type": kind, field: piece})
		}
		return all
	}
	var blocks []sentBlock
	for _, thought := range out.Thoughts {
		if sealed := (object{"type": "redacted_thinking", "data": thought.Sealed}); thought.Sealed != "" {
			blocks = append(blocks, sentBlock{sealed, sealed, nil})
			continue
		}
		signature := cmp.Or(thought.Signature, "signed")
		blocks = append(blocks, sentBlock{
			object{"type": "thinking", "thinking": thought.Text, "signature": signature},
			object{"type": "thinking", "thinking": "", "signature": ""},
			append(split("thinking_delta", "thinking", thought.Text), object{"type": "signature_delta", "signature": signature}),
		})
	}
	if out.Text != "" {
		blocks = append(blocks, sentBlock{object{"type": "text", "text": out.Text}, object{"type": "text", "text": ""}, split("text_delta", "text", out.Text)})
	}
	for _, call := range out.Calls {
		use := func(input string) object {
			if !isObject(input) {
				input = "{}"
			}
			return object{"type": "tool_use", "id": call.ID, "name": call.Tool, "input": json.RawMessage(input)}
		}
		blocks = append(blocks, sentBlock{use(call.Input), use(""), split("input_json_delta", "partial_json", call.Input)})
	}
	return blocks
}

func (messagesAPI) message(out outgoing, blocks []object, stopReason any, output int64) object {
	message := object{"id": "msg_" + out.id, "type": "message", "role": "assistant", "model": out.model, "content": blocks, "stop_reason": stopReason, "stop_sequence": nil}
	if u := out.Usage; out.withUsage {
		message["usage"] = object{"input_tokens": u.Input, "cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite, "output_tokens": output}
	}
	return message
}

func (messagesAPI) stopReason(out outgoing) string {
	return out.ending("max_tokens", "refusal", "tool_use", "end_turn")
}

func (p messagesAPI) whole(out outgoing) object {
	blocks := []object{}
	for _, b := range sentBlocks(out) {
		blocks = append(blocks, b.whole)
	}
	return p.message(out, blocks, p.stopReason(out), out.Usage.Output)
}

func (p messagesAPI) events(out outgoing) []event {
	var events []event
	add := func(name string, data object) {
		data["type"] = name
		events = append(events, event{name, data})
	}
	add("message_start", object{"message": p.message(out, []object{}, nil, 0)})
	add("ping", object{})
	for i, b := range sentBlocks(out) {
		add("content_block_start", object{"index": i, "content_block": b.start})
		for _, delta := range b.deltas {
			add("content_block_delta", object{"index": i, "delta": delta})
		}
		add("content_block_stop", object{"index": i})
	}
	end := object{"delta": object{"stop_reason": p.stopReason(out), "stop_sequence": nil}}
	if out.withUsage {
		end["usage"] = object{"output_tokens": out.Usage.Output}
	}
	add("message_delta", end)
	add("message_stop", object{})
	return events
}

func (messagesAPI) failure(status int, message string) object {
	kind := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
		404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}[status]
	return object{"type": "error", "error": object{"type": cmp.Or(kind, "api_error"), "message": message}}
}

func (p messagesAPI) overflow(prompt, output, window int64) object {
	if prompt > window {
		return p.failure(400, fmt.Sprintf("prompt is too long: %d tokens > %d maximum", prompt, window))
	}
	return p.failure(400, fmt.Sprintf("input length and `max_tokens` exceed context limit: %d + %d > %d, decrease input length or `max_tokens` and try again", prompt, output, window))
}

func (p messagesAPI) errorEvent() event { return event{"error", p.failure(529, "Overloaded")} }
