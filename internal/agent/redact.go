package agent

import (
	"encoding/json"
	"slices"

	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// Redact removes the operator's keys, and all that looks like a credential.
func (s *Session) Redact(words string) string { return secret.Redact(words, s.team.keys...) }

// RedactJSON is Redact that keeps valid JSON valid.
func (s *Session) RedactJSON(input string) string { return rewriteStrings(input, s.Redact) }

func (s *Session) withoutKeys(words string) string {
	for _, key := range s.team.keys {
		words = key.Scrub(words)
	}
	return words
}

// forTheRecord redacts an entry's calls. They are carried out as the model made them: a parser's input may well look like a key.
func (s *Session) forTheRecord(e Entry) Entry {
	if e.Call != nil {
		e.Call = new(*e.Call)
		e.Call.Input = s.RedactJSON(e.Call.Input)
	}
	if e.Reply != nil {
		e.Reply = new(*e.Reply)
		e.Reply.Calls = slices.Clone(e.Reply.Calls)
		for i, call := range e.Reply.Calls {
			e.Reply.Calls[i].Input = s.RedactJSON(call.Input)
		}
	}
	return e
}

var jsonString = text.Pattern(`"(?:\\.|[^"\\])*"`)

func rewriteStrings(input string, rewrite func(string) string) string {
	if !json.Valid([]byte(input)) {
		return rewrite(input)
	}
	return jsonString().ReplaceAllStringFunc(input, func(literal string) string {
		var value string
		if json.Unmarshal([]byte(literal), &value) != nil || rewrite(value) == value {
			return literal
		}
		quoted, _ := json.Marshal(rewrite(value)) // a string always can be
		return string(quoted)
	})
}
