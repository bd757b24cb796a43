package dialect

import (
	"encoding/json"
	"net/http"

	"github.com/caulk-project/caulk/internal/agent/model"
)

type messagesReply struct {
	ID         string        `json:"id"`
	Type       string        `json:"type"`
	Role       string        `json:"role"`
	Model      string        `json:"model"`
	Content    blocks        `json:"content"`
	StopReason *string       `json:"stop_reason"`
	Usage      messagesUsage `json:"usage"`
}

type messagesUsage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

type messagesEvent struct {
	Type    string         `json:"type"`
	Message *messagesReply `json:"message,omitempty"`
	Index   *int           `json:"index,omitempty"`
	Block   *block         `json:"content_block,omitempty"`
	Delta   *messagesDelta `json:"delta,omitempty"`
	Usage   *messagesUsage `json:"usage,omitempty"`
}

type messagesDelta struct {
	Type        string  `json:"type,omitempty"`
	Text        *string `json:"text,omitempty"`
	PartialJSON string  `json:"partial_json,omitempty"`
	Thinking    *string `json:"thinking,omitempty"`
	Signature   *string `json:"signature,omitempty"`
	StopReason  *string `json:"stop_reason,omitempty"`
}

func (r *messagesRequest) Answer(w http.ResponseWriter, id string, reply model.Reply) {
	whole := messagesReply{ID: "msg_" + id, Type: "message", Role: "assistant", Model: r.Model, Content: blocks{}, Usage: messagesUsage(reply.Usage)}
	content, reason := blocksOf(reply), ending(reply, "tool_use", "max_tokens", "end_turn")
	if !r.Stream {
		whole.Content, whole.StopReason = content, &reason
		writeJSON(w, http.StatusOK, whole)
		return
	}
	send := func(e messagesEvent) { writeEvent(w, e.Type, encode(e)) }
	send(messagesEvent{Type: "message_start", Message: &whole})
	for i, b := range content {
		start, deltas := b.streamed()
		send(messagesEvent{Type: "content_block_start", Index: &i, Block: &start})
		for _, delta := range deltas {
			send(messagesEvent{Type: "content_block_delta", Index: &i, Delta: &delta})
		}
		send(messagesEvent{Type: "content_block_stop", Index: &i})
	}
	send(messagesEvent{Type: "message_delta", Delta: &messagesDelta{StopReason: &reason}, Usage: &whole.Usage})
	send(messagesEvent{Type: "message_stop"})
}

func blocksOf(reply model.Reply) blocks {
	content := blocks{}
	for _, thought := range reply.Thoughts {
		if thought.Sealed != "" {
			content = append(content, block{Type: "redacted_thinking", Data: thought.Sealed})
		} else {
			content = append(content, block{Type: "thinking", Thinking: &thought.Text, Signature: &thought.Signature})
		}
	}
	if reply.Text != "" {
		content = append(content, textBlock(reply.Text))
	}
	for _, call := range reply.Calls {
		content = append(content, block{Type: "tool_use", ID: call.ID, Name: call.Tool, Input: json.RawMessage(call.Input)})
	}
	return content
}

// streamed splits a block into an empty start and what fills it, as clients expect.
func (b block) streamed() (start block, deltas []messagesDelta) {
	switch start = b; b.Type {
	case "text":
		start.Text, deltas = new(""), []messagesDelta{{Type: "text_delta", Text: b.Text}}
	case "tool_use":
		start.Input, deltas = json.RawMessage("{}"), []messagesDelta{{Type: "input_json_delta", PartialJSON: string(b.Input)}}
	case "thinking":
		start.Thinking, start.Signature = new(""), new("")
		deltas = []messagesDelta{{Type: "thinking_delta", Thinking: b.Thinking}, {Type: "signature_delta", Signature: b.Signature}}
	}
	return start, deltas
}
