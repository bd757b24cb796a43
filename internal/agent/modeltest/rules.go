package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/model"
)

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// checkRequest applies the rules that all protocols share.
func checkRequest(in incoming) error {
	messages := in.request.Messages
	switch {
	case in.model == "":
		return errors.New("model: field required")
	case len(messages) == 0:
		return errors.New("messages: at least one message is required")
	case messages[0].FromModel || messages[len(messages)-1].FromModel:
		return errors.New("messages: the first and the last message must be the user's")
	case in.request.NoCalls && len(in.request.Tools) == 0:
		return errors.New("tool_choice: only allowed when tools are specified")
	}
	listed := map[string]bool{}
	for _, tool := range in.request.Tools {
		if !toolName.MatchString(tool.Name) || listed[tool.Name] {
			return fmt.Errorf("tools: name %q must be unique and match %s", tool.Name, toolName)
		}
		listed[tool.Name] = true
	}
	return checkCalls(messages)
}

func checkCalls(messages []model.Message) error {
	waiting := map[string]bool{}
	for i, message := range messages {
		for _, result := range message.Results {
			if !waiting[result.ID] {
				return fmt.Errorf("messages.%d: result %q answers no open call of the message before", i, result.ID)
			}
			delete(waiting, result.ID)
		}
		for id := range waiting {
			return fmt.Errorf("messages.%d: call %q has no result right after it", i, id)
		}
		for _, call := range message.Calls {
			switch {
			case call.ID == "" || waiting[call.ID]:
				return fmt.Errorf("messages.%d: call id %q must be unique and not empty", i, call.ID)
			case !toolName.MatchString(call.Tool):
				return fmt.Errorf("messages.%d: tool name %q must match %s", i, call.Tool, toolName)
			case !isObject(call.Input):
				return fmt.Errorf("messages.%d: the input of call %q must be a JSON object", i, call.ID)
			}
			waiting[call.ID] = true
		}
	}
	return nil
}

func isObject(s string) bool {
	return strings.HasPrefix(strings.TrimSpace(s), "{") && json.Valid([]byte(s))
}

func checkSchema(tool model.Tool) error {
	var schema struct{ Type string }
	if json.Unmarshal(tool.Schema, &schema) != nil || schema.Type != "object" {
		return fmt.Errorf("tools: the schema of %q must have the type object", tool.Name)
	}
	return nil
}

// turn returns the message to which the next content from that side belongs.
func (in *incoming) turn(fromModel bool) *model.Message {
	messages := &in.request.Messages
	if n := len(*messages); n == 0 || (*messages)[n-1].FromModel != fromModel {
		*messages = append(*messages, model.Message{FromModel: fromModel})
	}
	return &(*messages)[len(*messages)-1]
}

func addText(to *string, text string) {
	if *to != "" && text != "" {
		*to += "\n\n"
	}
	*to += text
}

// content is a list of blocks, for which a string may stand.
type content []block

// block has the fields of every kind of block that matters here.
type block struct {
	Type, Text                string
	ID, Name                  string
	Input                     json.RawMessage
	ToolUseID                 string `json:"tool_use_id"`
	IsError                   bool   `json:"is_error"`
	Content                   content
	Thinking, Signature, Data string
	CacheControl              *struct{} `json:"cache_control"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		*c = content{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	case '{':
		// The results of a provider's own tools.
		return nil
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() string {
	var text string
	for _, b := range c {
		addText(&text, b.Text)
	}
	return text
}
