package dialect

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/text"
)

const leastThinking = 1024

// harmlessBeta names the features that neither reach out, nor keep state, nor change the price.
var harmlessBeta = text.Pattern(`^(claude-code|interleaved-thinking|effort|structured-outputs)-[0-9-]{8,10}$`)

// messagesRequest is Anthropic's Messages protocol.
type messagesRequest struct {
	Model         string          `json:"model"`
	MaxTokens     int64           `json:"max_tokens"`
	Stream        bool            `json:"stream"`
	System        blocks          `json:"system,omitempty"`
	Messages      []message       `json:"messages"`
	Tools         []messagesTool  `json:"tools,omitempty"`
	ToolChoice    *messagesChoice `json:"tool_choice,omitempty"`
	Temperature   *float64        `json:"temperature,omitempty"`
	TopP          *float64        `json:"top_p,omitempty"`
	StopSequences []string        `json:"stop_sequences,omitempty"`
	CacheControl  *cacheMark      `json:"cache_control,omitempty"`
	Thinking      thinking        `json:"thinking,omitzero"`
	OutputConfig  struct {
		Effort string        `json:"effort,omitempty"`
		Format *outputFormat `json:"format,omitempty"`
	} `json:"output_config,omitzero"`

	betas string
}

type thinking struct {
	Type   string `json:"type"`
	Budget int64  `json:"budget_tokens,omitempty"`
}

// cacheMark has no lifetime, since a longer one has another price.
type cacheMark struct {
	Type string `json:"type"`
}

type messagesTool struct {
	Type         string          `json:"type,omitempty"`
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"input_schema"`
	CacheControl *cacheMark      `json:"cache_control,omitempty"`
}

type messagesChoice struct {
	Type     string `json:"type"`
	Name     string `json:"name,omitempty"`
	OneByOne bool   `json:"disable_parallel_tool_use,omitempty"`
}

type message struct {
	Role    string `json:"role"`
	Content blocks `json:"content"`
}

type block struct {
	Type         string          `json:"type"`
	Text         *string         `json:"text,omitempty"`
	ID           string          `json:"id,omitempty"`
	Name         string          `json:"name,omitempty"`
	Input        json.RawMessage `json:"input,omitempty"`
	ToolUseID    string          `json:"tool_use_id,omitempty"`
	Content      plainText       `json:"content,omitempty"`
	IsError      bool            `json:"is_error,omitempty"`
	Thinking     *string         `json:"thinking,omitempty"`
	Signature    *string         `json:"signature,omitempty"`
	Data         string          `json:"data,omitempty"`
	CacheControl *cacheMark      `json:"cache_control,omitempty"`
}

func textBlock(text string) block { return block{Type: "text", Text: &text} }

// blocks is content, for which a string may stand.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	var text string
	switch {
	case json.Unmarshal(data, &text) != nil:
		return json.Unmarshal(data, (*[]block)(b))
	case text != "":
		*b = blocks{textBlock(text)}
	}
	return nil
}

func (b blocks) confine(results map[string]model.Result) {
	for i := range b {
		switch it := &b[i]; it.Type {
		case "text", "tool_use", "thinking", "redacted_thinking":
			it.Content = ""
		case "tool_result":
			if result, known := results[it.ToolUseID]; known {
				it.Content, it.IsError = plainText(result.Text), result.Failed
			}
		default:
			*it = textBlock(leftOut)
		}
	}
}

func harmlessBetas(header http.Header) string {
	asked := strings.FieldsFunc(strings.Join(header.Values("Anthropic-Beta"), ","), func(r rune) bool { return r == ',' || r == ' ' })
	return strings.Join(slices.DeleteFunc(asked, func(beta string) bool { return !harmlessBeta().MatchString(beta) }), ",")
}

func (r *messagesRequest) Confine(t Terms) {
	r.Model, r.OutputConfig.Effort = t.Endpoint.Name, cmp.Or(t.Endpoint.Effort, r.OutputConfig.Effort)
	r.Tools = slices.DeleteFunc(r.Tools, func(tool messagesTool) bool { return tool.Type != "" && tool.Type != "custom" || !t.Offers(tool.Name) })
	r.System.confine(nil)
	for _, m := range r.Messages {
		m.Content.confine(t.Results)
	}
	if t.Closing != "" {
		r.Messages, r.ToolChoice = append(r.Messages, message{"user", blocks{textBlock(t.Closing)}}), &messagesChoice{Type: "none"}
	}
	if len(r.Tools) == 0 {
		r.ToolChoice = nil
	}
}

func (r *messagesRequest) Written(maxOutput int64) model.Written {
	sent := *r
	sent.Stream, sent.MaxTokens = true, atMost(r.MaxTokens, maxOutput)
	if sent.Thinking.Budget >= sent.MaxTokens {
		if sent.Thinking.Budget = sent.MaxTokens / 2; sent.Thinking.Budget < leastThinking {
			sent.Thinking = thinking{}
		}
	}
	return model.Written{Route: model.Messages, Body: encode(sent), Betas: r.betas}
}
