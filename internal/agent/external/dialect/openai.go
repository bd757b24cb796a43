package dialect

import (
	"encoding/json"
	"slices"

	"github.com/caulk-project/caulk/internal/agent/model"
)

func resultText(result model.Result) *plainText {
	if result.Failed {
		return new(plainText(model.FailedPrefix + result.Text))
	}
	return new(plainText(result.Text))
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	Strict      *bool           `json:"strict,omitempty"`
}

type outputFormat struct {
	Type   string          `json:"type,omitempty"`
	Name   string          `json:"name,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`
	Strict *bool           `json:"strict,omitempty"`
}

// toolChoice keeps a word or the choice of a function. Any other could name a tool of the provider's.
func toolChoice(asked json.RawMessage, t Terms, tools int) json.RawMessage {
	type named struct {
		Name string `json:"name"`
	}
	var choice struct {
		Type     string `json:"type"`
		Name     string `json:"name,omitempty"`
		Function named  `json:"function,omitzero"`
	}
	switch {
	case tools == 0:
		return nil
	case t.Closing != "":
		return json.RawMessage(`"none"`)
	case slices.Contains([]string{`"auto"`, `"none"`, `"required"`}, string(asked)):
		return asked
	case json.Unmarshal(asked, &choice) == nil && choice.Type == "function":
		return encode(choice)
	}
	return nil
}

type cachedTokens struct {
	Cached int64 `json:"cached_tokens"`
}
