package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// The strictest limits of any provider.
const (
	maxIDLength   = 40
	maxNameLength = 64
)

var notInIdentifier = text.Pattern(`[^A-Za-z0-9_-]`)

// tidy returns a copy of a conversation that every server accepts, whatever the
// model said in it. No turn depends on a later one, which keeps the prompt cache.
func tidy(messages []Message) []Message {
	turns := alternate(messages)
	ids := idSet{}
	renamed := map[string]string{}
	for i := range turns {
		turn := &turns[i]
		for j, call := range turn.Calls {
			renamed[call.ID] = ids.claim(call.ID)
			turn.Calls[j] = Call{
				ID:    renamed[call.ID],
				Tool:  cmp.Or(identifier(call.Tool, maxNameLength), "unnamed"),
				Input: objectOrEmpty(call.Input),
			}
		}
		for j, result := range turn.Results {
			turn.Results[j].ID = cmp.Or(renamed[result.ID], result.ID)
			if isBlank(result.Text) {
				turn.Results[j].Text = "(no output)"
			}
		}
		if turn.Text == "" && len(turn.Calls)+len(turn.Results) == 0 {
			turn.Text = "(nothing)"
		}
	}
	return turns
}

// alternate joins neighbours from the same side, which many chat templates refuse.
func alternate(messages []Message) []Message {
	var turns []Message
	for len(messages) > 0 {
		turn := Message{FromModel: messages[0].FromModel}
		var texts []string
		for ; len(messages) > 0 && messages[0].FromModel == turn.FromModel; messages = messages[1:] {
			texts = append(texts, messages[0].Text)
			turn.Calls = append(turn.Calls, messages[0].Calls...)
			turn.Results = append(turn.Results, messages[0].Results...)
			turn.Thoughts = append(turn.Thoughts, messages[0].Thoughts...)
		}
		turn.Text = strings.Join(slices.DeleteFunc(texts, isBlank), "\n\n")
		turns = append(turns, turn)
	}
	return turns
}

// idSet hands out IDs that are valid everywhere and differ from each other.
type idSet map[string]bool

func (s idSet) claim(wish string) string {
	id := identifier(wish, maxIDLength)
	for n := 0; id == "" || s[id]; n++ {
		id = "call_" + strconv.Itoa(len(s)+1) + "_" + strconv.Itoa(n)
	}
	s[id] = true
	return id
}

func identifier(s string, most int) string {
	return notInIdentifier().ReplaceAllString(s[:min(len(s), most)], "_")
}

func objectOrEmpty(input string) string {
	input = strings.ToValidUTF8(input, "\uFFFD")
	if strings.HasPrefix(strings.TrimSpace(input), "{") && json.Valid([]byte(input)) {
		return input
	}
	return "{}"
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

// schema gives a tool that takes nothing the schema that servers demand.
func (t Tool) schema() json.RawMessage {
	if len(t.Schema) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return t.Schema
}
