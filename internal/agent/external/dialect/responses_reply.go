package dialect

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/caulk-project/caulk/internal/agent/model"
)

type response struct {
	ID     string          `json:"id"`
	Object string          `json:"object"`
	Model  string          `json:"model"`
	Status string          `json:"status"`
	Output []outputItem    `json:"output"`
	Usage  *responsesUsage `json:"usage,omitempty"`
}

type outputItem struct {
	item
	ID      string     `json:"id"`
	Content []textPart `json:"content,omitzero"`
}

type responsesUsage struct {
	Input   int64        `json:"input_tokens"`
	Output  int64        `json:"output_tokens"`
	Total   int64        `json:"total_tokens"`
	Details cachedTokens `json:"input_tokens_details"`
}

type responsesEvent struct {
	Type         string      `json:"type"`
	Number       int         `json:"sequence_number"`
	Response     *response   `json:"response,omitempty"`
	Index        int         `json:"output_index"`
	Item         *outputItem `json:"item,omitempty"`
	ItemID       string      `json:"item_id,omitempty"`
	ContentIndex int         `json:"content_index"`
	Part         *textPart   `json:"part,omitempty"`
	Delta        string      `json:"delta,omitempty"`
}

// Answer calls even a reply that was cut off complete: Codex takes any other for a broken stream.
func (r *responsesRequest) Answer(w http.ResponseWriter, id string, reply model.Reply) {
	u := reply.Usage
	whole := response{"resp_" + id, "response", r.Model, "completed", r.itemsOf(id, reply), &responsesUsage{u.Prompt(), u.Output, u.Total(), cachedTokens{u.CacheRead}}}
	if !r.Stream {
		writeJSON(w, http.StatusOK, whole)
		return
	}
	events := []responsesEvent{{Type: "response.created", Response: &response{whole.ID, whole.Object, r.Model, "in_progress", []outputItem{}, nil}}}
	for i, it := range whole.Output {
		for _, e := range it.events() {
			e.Index, e.ItemID = i, it.ID
			events = append(events, e)
		}
	}
	for i, e := range append(events, responsesEvent{Type: "response.completed", Response: &whole}) {
		e.Number = i
		writeEvent(w, e.Type, encode(e))
	}
}

func (r *responsesRequest) itemsOf(id string, reply model.Reply) []outputItem {
	output := []outputItem{}
	add := func(prefix string, it item, content ...textPart) {
		output = append(output, outputItem{it, fmt.Sprintf("%s_%s_%d", prefix, id, len(output)), content})
	}
	for _, thought := range reply.Thoughts {
		summary := []textPart{}
		if thought.Text != "" {
			summary = append(summary, textPart{"summary_text", thought.Text})
		}
		add("rs", item{Type: "reasoning", Summary: summary, Sealed: thought.Sealed})
	}
	if reply.Text != "" {
		add("msg", item{Type: "message", Role: "assistant"}, textPart{"output_text", reply.Text})
	}
	for _, call := range reply.Calls {
		name := cmp.Or(r.grouped[call.Tool], groupedName{name: call.Tool})
		add("fc", item{Type: "function_call", CallID: call.ID, Namespace: name.namespace, Name: name.name, Arguments: call.Input})
	}
	return output
}

func (it outputItem) events() []responsesEvent {
	start := it
	events := []responsesEvent{{Type: "response.output_item.added", Item: &start}}
	for _, part := range it.Content {
		start.Content = []textPart{}
		events = append(events, responsesEvent{Type: "response.content_part.added", Part: &textPart{Type: part.Type}}, responsesEvent{Type: "response.output_text.delta", Delta: part.Text})
	}
	return append(events, responsesEvent{Type: "response.output_item.done", Item: &it})
}
