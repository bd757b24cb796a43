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

const leastOutputTokens = 16

// responsesAPI is OpenAI's Responses protocol. It keeps no state, and has the keys and errors of chatAPI.
type responsesAPI struct{ chatAPI }

type responsesRequest struct {
	Model, Instructions string
	MaxOutputTokens     int64 `json:"max_output_tokens"`
	Stream              bool
	PreviousResponseID  string `json:"previous_response_id"`
	Input               []responsesItem
	Tools               []struct {
		Type, Name, Description string
		Parameters              json.RawMessage
	}
	ToolChoice json.RawMessage `json:"tool_choice"`
}

type responsesItem struct {
	Type, Role, Name, Arguments string
	CallID                      string `json:"call_id"`
	Sealed                      string `json:"encrypted_content"`
	Content, Output             content
	Summary                     *content
}

func (responsesAPI) read(_ http.Header, body []byte) (incoming, error) {
	var wire responsesRequest
	if err := json.Unmarshal(body, &wire); err != nil {
		return incoming{}, err
	}
	in := incoming{model: wire.Model, stream: wire.Stream, withUsage: true, cachesAll: true}
	in.request = model.Request{System: wire.Instructions, MaxOutput: wire.MaxOutputTokens, NoCalls: string(wire.ToolChoice) == `"none"`}
	switch {
	case wire.PreviousResponseID != "":
		return in, errors.New("previous_response_id: no such response")
	case wire.MaxOutputTokens != 0 && wire.MaxOutputTokens < leastOutputTokens:
		return in, errors.New("max_output_tokens: must be at least 16")
	}
	for _, listed := range wire.Tools {
		tool := model.Tool{Name: cmp.Or(listed.Name, listed.Type), Description: listed.Description, Schema: listed.Parameters}
		if err := checkSchema(tool); err != nil && listed.Type == "function" {
			return in, err
		}
		in.request.Tools = append(in.request.Tools, tool)
	}
	for i, item := range wire.Input {
		if err := item.addTo(&in); err != nil {
			return in, fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	return in, nil
}

func (item responsesItem) addTo(in *incoming) error {
	switch item.Type {
	case "", "message":
		for _, part := range item.Content {
			if strings.HasSuffix(part.Type, "_text") && (part.Type == "output_text") != (item.Role == "assistant") {
				return fmt.Errorf("%s is not for the role %q", part.Type, item.Role)
			}
		}
		return chatMessage{Role: item.Role, Content: item.Content}.addTo(in)
	case "function_call":
		turn := in.turn(true)
		turn.Calls = append(turn.Calls, model.Call{ID: item.CallID, Tool: item.Name, Input: item.Arguments})
	case "function_call_output":
		turn := in.turn(false)
		turn.Results = append(turn.Results, model.Result{ID: item.CallID, Text: item.Output.text()})
	case "reasoning":
		if item.Summary == nil || item.Sealed == "" {
			return errors.New("reasoning needs its summary and its encrypted_content")
		}
		turn := in.turn(true)
		turn.Thoughts = append(turn.Thoughts, model.Thought{Text: item.Summary.text(), Sealed: item.Sealed})
	default:
		return fmt.Errorf("unexpected type %q", item.Type)
	}
	return nil
}

func (responsesAPI) items(out outgoing) []object {
	items := []object{}
	add := func(prefix string, item object) {
		item["id"] = fmt.Sprintf("%s_%s_%d", prefix, out.id, len(items))
		items = append(items, item)
	}
	for _, thought := range out.Thoughts {
		add("rs", object{"type": "reasoning", "summary": []object{{"type": "summary_text", "text": thought.Text}}, "encrypted_content": cmp.Or(thought.Sealed, "sealed")})
	}
	if out.Text != "" {
		add("msg", object{"type": "message", "role": "assistant", "status": "completed", "content": []object{{"type": "output_text", "text": out.Text, "annotations": []object{}}}})
	}
	for _, call := range out.Calls {
		add("fc", object{"type": "function_call", "status": "completed", "call_id": call.ID, "name": call.Tool, "arguments": call.Input})
	}
	return items
}

func (responsesAPI) response(out outgoing, status string, items []object) object {
	return object{"id": "resp_" + out.id, "object": "response", "created_at": 1, "model": out.model, "status": status, "error": nil, "output": items}
}

func (responsesAPI) status(out outgoing) string {
	return out.ending("incomplete", "incomplete", "completed", "completed")
}

func (p responsesAPI) whole(out outgoing) object {
	response := p.response(out, p.status(out), p.items(out))
	if reason := out.ending("max_output_tokens", "content_filter", "", ""); reason != "" {
		response["incomplete_details"] = object{"reason": reason}
	}
	if u := out.Usage; out.withUsage {
		response["usage"] = object{
			"input_tokens": u.Prompt(), "input_tokens_details": object{"cached_tokens": u.CacheRead},
			"output_tokens": u.Output, "output_tokens_details": object{"reasoning_tokens": 0}, "total_tokens": u.Total(),
		}
	}
	return response
}

func (p responsesAPI) events(out outgoing) []event {
	var events []event
	add := func(name string, data object) {
		data["type"], data["sequence_number"] = name, len(events)
		events = append(events, event{name, data})
	}
	add("response.created", object{"response": p.response(out, "in_progress", []object{})})
	for i, item := range p.items(out) {
		add("response.output_item.added", object{"output_index": i, "item": object{"id": item["id"], "type": item["type"], "status": "in_progress"}})
		name, whole := "response.output_text.delta", ""
		if arguments, isCall := item["arguments"].(string); isCall {
			name, whole = "response.function_call_arguments.delta", arguments
		} else if item["type"] == "message" {
			whole = out.Text
		}
		for _, piece := range deltas(whole) {
			add(name, object{"output_index": i, "item_id": item["id"], "delta": piece})
		}
		add("response.output_item.done", object{"output_index": i, "item": item})
	}
	add("response."+p.status(out), object{"response": p.whole(out)})
	return events
}

func (responsesAPI) errorEvent() event {
	failure := object{"code": "server_error", "message": "The server had an error while processing your request."}
	return event{"response.failed", object{"type": "response.failed", "response": object{"object": "response", "status": "failed", "error": failure}}}
}
