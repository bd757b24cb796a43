package dialect

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/caulk-project/caulk/internal/agent/model"
)

// chatRequest is OpenAI's Chat Completions protocol.
type chatRequest struct {
	Model               string `json:"model"`
	MaxTokens           int64  `json:"max_tokens,omitempty"`
	MaxCompletionTokens int64  `json:"max_completion_tokens,omitempty"`
	Stream              bool   `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Messages       []chatMessage   `json:"messages"`
	Tools          []chatTool      `json:"tools,omitempty"`
	ToolChoice     json.RawMessage `json:"tool_choice,omitempty"`
	Temperature    *float64        `json:"temperature,omitempty"`
	TopP           *float64        `json:"top_p,omitempty"`
	Stop           json.RawMessage `json:"stop,omitempty"`
	Effort         string          `json:"reasoning_effort,omitempty"`
	ResponseFormat struct {
		Type   string        `json:"type"`
		Schema *outputFormat `json:"json_schema,omitempty"`
	} `json:"response_format,omitzero"`

	// newBound chooses max_completion_tokens. The program has no say: a server that ignores its choice would be unbounded.
	newBound bool
}

type chatTool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type chatMessage struct {
	Role       string     `json:"role,omitempty"`
	Content    *plainText `json:"content,omitempty"`
	Reasoning  string     `json:"reasoning_content,omitempty"`
	ToolCalls  []chatCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type chatCall struct {
	Index    *int   `json:"index,omitempty"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func (r *chatRequest) Confine(t Terms) {
	r.Model, r.Effort, r.newBound = t.Endpoint.Name, cmp.Or(t.Endpoint.Effort, r.Effort), t.Endpoint.IsOpenAI()
	r.Tools = slices.DeleteFunc(r.Tools, func(tool chatTool) bool { return tool.Type != "function" || !t.Offers(tool.Function.Name) })
	r.ToolChoice = toolChoice(r.ToolChoice, t, len(r.Tools))
	for i, m := range r.Messages {
		if result, known := t.Results[m.ToolCallID]; known {
			r.Messages[i].Content = resultText(result)
		}
		for j := range m.ToolCalls {
			m.ToolCalls[j].Index = nil
		}
	}
	if t.Closing != "" {
		r.Messages = append(r.Messages, chatMessage{Role: "user", Content: new(plainText(t.Closing))})
	}
}

func (r *chatRequest) Written(maxOutput int64) model.Written {
	sent, bound := *r, atMost(cmp.Or(r.MaxCompletionTokens, r.MaxTokens), maxOutput)
	sent.Stream, sent.StreamOptions.IncludeUsage = true, true
	if sent.MaxTokens, sent.MaxCompletionTokens = bound, 0; r.newBound {
		sent.MaxTokens, sent.MaxCompletionTokens = 0, bound
	}
	return model.Written{Route: model.Chat, Body: encode(sent)}
}

type chatReply struct {
	ID      string       `json:"id"`
	Object  string       `json:"object"`
	Created int64        `json:"created"`
	Model   string       `json:"model"`
	Choices []chatChoice `json:"choices"`
	Usage   *chatUsage   `json:"usage,omitempty"`
}

type chatChoice struct {
	Index        int          `json:"index"`
	Message      *chatMessage `json:"message,omitempty"`
	Delta        *chatMessage `json:"delta,omitempty"`
	FinishReason *string      `json:"finish_reason"`
}

type chatUsage struct {
	Prompt  int64        `json:"prompt_tokens"`
	Output  int64        `json:"completion_tokens"`
	Total   int64        `json:"total_tokens"`
	Details cachedTokens `json:"prompt_tokens_details"`
}

func (r *chatRequest) Answer(w http.ResponseWriter, id string, reply model.Reply) {
	said := chatMessage{Role: "assistant", Content: new(plainText(reply.Text))}
	for _, thought := range reply.Thoughts {
		said.Reasoning += thought.Text
	}
	for i, call := range reply.Calls {
		made := chatCall{Index: &i, ID: call.ID, Type: "function"}
		made.Function.Name, made.Function.Arguments = call.Tool, call.Input
		said.ToolCalls = append(said.ToolCalls, made)
	}
	u, reason := reply.Usage, ending(reply, "tool_calls", "length", "stop")
	usage := &chatUsage{u.Prompt(), u.Output, u.Total(), cachedTokens{u.CacheRead}}
	if id = "chatcmpl-" + id; !r.Stream {
		writeJSON(w, http.StatusOK, chatReply{id, "chat.completion", 1, r.Model, []chatChoice{{Message: &said, FinishReason: &reason}}, usage})
		return
	}
	writeEvent(w, "", encode(chatReply{id, "chat.completion.chunk", 1, r.Model, []chatChoice{{Delta: &said}}, nil}))
	writeEvent(w, "", encode(chatReply{id, "chat.completion.chunk", 1, r.Model, []chatChoice{{Delta: &chatMessage{}, FinishReason: &reason}}, usage}))
	writeEvent(w, "", []byte("[DONE]"))
}
