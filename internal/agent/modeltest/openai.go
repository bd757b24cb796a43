package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/model"
)

const maxCallIDLength = 40

// chatAPI is OpenAI's Chat Completions protocol.
type chatAPI struct{}

type chatRequest struct {
	Model               string
	MaxTokens           *int64 `json:"max_tokens"`
	MaxCompletionTokens *int64 `json:"max_completion_tokens"`
	Stream              bool
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Messages []chatMessage
	Tools    []struct {
		Type     string
		Function struct {
			Name, Description string
			Parameters        json.RawMessage
		}
	}
	ToolChoice json.RawMessage `json:"tool_choice"`
}

type chatMessage struct {
	Role       string
	Content    content
	Reasoning  string `json:"reasoning_content"`
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func (chatAPI) provider() model.Provider { return model.OpenAI }

func (chatAPI) key(header http.Header) string { return bearer(header) }

func bearer(header http.Header) string {
	if key, ok := strings.CutPrefix(header.Get("Authorization"), "Bearer "); ok {
		return key
	}
	return ""
}

func (chatAPI) read(_ http.Header, body []byte) (incoming, error) {
	var wire chatRequest
	if err := json.Unmarshal(body, &wire); err != nil {
		return incoming{}, err
	}
	in := incoming{model: wire.Model, stream: wire.Stream, withUsage: !wire.Stream || wire.StreamOptions.IncludeUsage, cachesAll: true}
	in.request.NoCalls = string(wire.ToolChoice) == `"none"`
	if bound := cmp.Or(wire.MaxCompletionTokens, wire.MaxTokens); bound != nil {
		if in.request.MaxOutput = *bound; *bound < 1 || wire.MaxCompletionTokens != nil && wire.MaxTokens != nil {
			return in, errors.New("max_tokens: give one bound, of at least 1")
		}
	}
	for _, listed := range wire.Tools {
		if listed.Type != "function" {
			continue
		}
		tool := model.Tool{Name: listed.Function.Name, Description: listed.Function.Description, Schema: listed.Function.Parameters}
		if err := checkSchema(tool); err != nil && tool.Schema != nil {
			return in, err
		}
		in.request.Tools = append(in.request.Tools, tool)
	}
	for i, message := range wire.Messages {
		if err := message.addTo(&in); err != nil {
			return in, fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	return in, nil
}

func (m chatMessage) addTo(in *incoming) error {
	text := m.Content.text()
	if len(m.ToolCalls) == 0 && (len(m.Content) == 0 || m.Role != "tool" && text == "" && m.Content[0].Type == "text") {
		return errors.New("content must not be empty")
	}
	switch m.Role {
	case "system", "developer":
		addText(&in.request.System, text)
	case "user":
		addText(&in.turn(false).Text, text)
	case "tool":
		turn := in.turn(false)
		if turn.Text != "" {
			return errors.New("a message with the role tool must follow one with tool_calls")
		}
		text, failed := strings.CutPrefix(text, model.FailedPrefix)
		turn.Results = append(turn.Results, model.Result{ID: m.ToolCallID, Text: text, Failed: failed})
	case "assistant":
		turn := in.turn(true)
		addText(&turn.Text, text)
		if m.Reasoning != "" {
			turn.Thoughts = append(turn.Thoughts, model.Thought{Text: m.Reasoning})
		}
		for _, call := range m.ToolCalls {
			if len(call.ID) > maxCallIDLength {
				return errors.New("the id of a tool call is longer than 40 characters")
			}
			turn.Calls = append(turn.Calls, model.Call{ID: call.ID, Tool: call.Function.Name, Input: call.Function.Arguments})
		}
	default:
		return fmt.Errorf("unexpected role %q", m.Role)
	}
	return nil
}

func (chatAPI) completion(out outgoing, kind string, choices ...object) object {
	return object{"id": "chatcmpl-" + out.id, "object": kind, "created": 1, "model": out.model, "choices": append([]object{}, choices...)}
}

func (chatAPI) usage(u model.Usage) object {
	return object{
		"prompt_tokens": u.Prompt(), "completion_tokens": u.Output, "total_tokens": u.Total(),
		"prompt_tokens_details": object{"cached_tokens": u.CacheRead},
	}
}

func (chatAPI) finishReason(out outgoing) string {
	return out.ending("length", "content_filter", "tool_calls", "stop")
}

func (p chatAPI) whole(out outgoing) object {
	message := object{"role": "assistant", "content": out.Text}
	var calls []object
	for _, call := range out.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Tool, "arguments": call.Input}})
		message["tool_calls"] = calls
	}
	body := p.completion(out, "chat.completion", object{"index": 0, "message": message, "finish_reason": p.finishReason(out)})
	if out.withUsage {
		body["usage"] = p.usage(out.Usage)
	}
	return body
}

func (p chatAPI) events(out outgoing) []event {
	const kind = "chat.completion.chunk"
	var events []event
	add := func(delta object, finishReason any) {
		events = append(events, event{data: p.completion(out, kind, object{"index": 0, "delta": delta, "finish_reason": finishReason})})
	}
	add(object{"role": "assistant", "content": ""}, nil)
	for _, thought := range out.Thoughts {
		for _, piece := range deltas(thought.Text) {
			add(object{"reasoning_content": piece}, nil)
		}
	}
	for _, piece := range deltas(out.Text) {
		add(object{"content": piece}, nil)
	}
	for i, call := range out.Calls {
		add(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Tool, "arguments": ""}}}}, nil)
		for _, piece := range deltas(call.Input) {
			add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	add(object{}, p.finishReason(out))
	if out.withUsage {
		last := p.completion(out, kind)
		last["usage"] = p.usage(out.Usage)
		events = append(events, event{data: last})
	}
	return append(events, event{data: "[DONE]"})
}

func (chatAPI) failure(status int, message string) object {
	code := map[int]any{401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}[status]
	if status >= 500 {
		return openAIError("server_error", code, message)
	}
	return openAIError("invalid_request_error", code, message)
}

func (chatAPI) overflow(prompt, output, window int64) object {
	return openAIError("invalid_request_error", "context_length_exceeded", fmt.Sprintf(
		"This model's maximum context length is %d tokens. However, you requested %d tokens (%d in the messages, %d in the completion).",
		window, prompt+output, prompt, output))
}

func (p chatAPI) errorEvent() event {
	return event{data: p.failure(500, "The server had an error while processing your request.")}
}

func openAIError(kind string, code any, message string) object {
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": code}}
}
