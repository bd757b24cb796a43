package dialect

import (
	"cmp"
	"encoding/json"

	"github.com/caulk-project/caulk/internal/agent/model"
)

// responsesRequest is OpenAI's Responses protocol.
type responsesRequest struct {
	Model           string          `json:"model"`
	MaxOutputTokens int64           `json:"max_output_tokens"`
	Stream          bool            `json:"stream"`
	Store           bool            `json:"store"`
	Include         []string        `json:"include,omitempty"`
	Instructions    string          `json:"instructions,omitempty"`
	Input           items           `json:"input"`
	Tools           []responsesTool `json:"tools,omitempty"`
	ToolChoice      json.RawMessage `json:"tool_choice,omitempty"`
	Parallel        *bool           `json:"parallel_tool_calls,omitempty"`
	Temperature     *float64        `json:"temperature,omitempty"`
	TopP            *float64        `json:"top_p,omitempty"`
	CacheKey        string          `json:"prompt_cache_key,omitempty"`
	Reasoning       struct {
		Effort string `json:"effort,omitempty"`
	} `json:"reasoning,omitzero"`
	Text struct {
		Format    *outputFormat `json:"format,omitempty"`
		Verbosity string        `json:"verbosity,omitempty"`
	} `json:"text,omitzero"`

	// grouped has the functions of namespaces, which many servers lack, by the single name that the model gets.
	grouped map[string]groupedName
}

type groupedName struct{ namespace, name string }

func (g groupedName) String() string {
	if g.namespace == "" {
		return g.name
	}
	return g.namespace + "__" + g.name
}

type responsesTool struct {
	Type string `json:"type"`
	function
	Tools []responsesTool `json:"tools,omitempty"`
}

// item has no ID, which could refer to something that the provider has stored.
type item struct {
	Type      string     `json:"type"`
	Role      string     `json:"role,omitempty"`
	Content   *plainText `json:"content,omitempty"`
	CallID    string     `json:"call_id,omitempty"`
	Namespace string     `json:"namespace,omitempty"`
	Name      string     `json:"name,omitempty"`
	Arguments string     `json:"arguments,omitempty"`
	Output    *plainText `json:"output,omitempty"`
	Summary   []textPart `json:"summary,omitzero"`
	Sealed    string     `json:"encrypted_content,omitempty"`
}

type textPart struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func userItem(text string) item {
	return item{Type: "message", Role: "user", Content: new(plainText(text))}
}

// items is the input, for which a string may stand.
type items []item

func (all *items) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*[]item)(all))
	}
	*all = items{userItem(text)}
	return nil
}

func (all items) confined(results map[string]model.Result) (kept items) {
	for _, it := range all {
		switch kind := cmp.Or(it.Type, "message"); {
		case kind == "message":
			kept = append(kept, item{Type: kind, Role: it.Role, Content: it.Content})
		case kind == "function_call":
			kept = append(kept, item{Type: kind, CallID: it.CallID, Name: groupedName{it.Namespace, it.Name}.String(), Arguments: it.Arguments})
		case kind == "function_call_output":
			if result, known := results[it.CallID]; known {
				it.Output = resultText(result)
			}
			kept = append(kept, item{Type: kind, CallID: it.CallID, Output: it.Output})
		case kind == "reasoning" && it.Sealed != "":
			kept = append(kept, item{Type: kind, Summary: append([]textPart{}, it.Summary...), Sealed: it.Sealed})
		}
	}
	return kept
}

func (r *responsesRequest) Confine(t Terms) {
	r.Model, r.Reasoning.Effort = t.Endpoint.Name, cmp.Or(t.Endpoint.Effort, r.Reasoning.Effort)
	if r.Store = false; len(r.Include) > 0 {
		r.Include = []string{"reasoning.encrypted_content"}
	}
	asked := r.Tools
	r.Tools, r.grouped = nil, map[string]groupedName{}
	for _, tool := range asked {
		if r.offer("", tool, t); tool.Type == "namespace" {
			for _, member := range tool.Tools {
				r.offer(tool.Name, member, t)
			}
		}
	}
	r.ToolChoice = toolChoice(r.ToolChoice, t, len(r.Tools))
	if r.Input = r.Input.confined(t.Results); t.Closing != "" {
		r.Input = append(r.Input, userItem(t.Closing))
	}
}

func (r *responsesRequest) offer(namespace string, tool responsesTool, t Terms) {
	name := groupedName{namespace, tool.Name}
	if tool.Name, tool.Tools = name.String(), nil; tool.Type == "function" && t.Offers(tool.Name) {
		r.Tools, r.grouped[tool.Name] = append(r.Tools, tool), name
	}
}

func (r *responsesRequest) Written(maxOutput int64) model.Written {
	sent := *r
	sent.Stream, sent.MaxOutputTokens = true, atMost(r.MaxOutputTokens, maxOutput)
	return model.Written{Route: model.Responses, Body: encode(sent)}
}
