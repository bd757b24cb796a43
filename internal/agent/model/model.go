// Package model talks to a language model, through Anthropic's API or any that
// is compatible with OpenAI's. It makes one attempt at a time and keeps no state.
package model

import (
	"context"
	"encoding/json"
	"time"

	"github.com/caulk-project/caulk/internal/secret"
)

// Provider names a wire protocol.
type Provider string

// The providers.
const (
	Anthropic Provider = "anthropic"
	OpenAI    Provider = "openai"
)

// Endpoint is one model on one server.
type Endpoint struct {
	Provider Provider
	// URL is empty for the provider's own service.
	URL  string
	Name string
	// Key and Headers go to that server and nowhere else.
	Key     secret.Token
	Headers map[string]secret.Token
	// Effort is how hard a reasoning model thinks, in the provider's own word, or "".
	Effort string
}

// Client is an Endpoint at work.
type Client interface {
	// Send streams one reply. With an error, the reply still has the usage that the server reported.
	Send(ctx context.Context, request Request) (Reply, error)
}

// Request is a whole conversation. Its last message is the user's.
type Request struct {
	System   string
	Tools    []Tool
	Messages []Message
	// NoCalls asks for text alone. The tools stay listed, which keeps the prompt cache.
	NoCalls   bool
	MaxOutput int64
}

// Tool is something that the model may call.
type Tool struct {
	Name, Description string
	// Schema is the JSON Schema of an object.
	Schema json.RawMessage
}

// Message is the model's, with Calls, or the user's, with their Results.
type Message struct {
	FromModel bool     `json:"from_model,omitempty"`
	Text      string   `json:"text,omitempty"`
	Calls     []Call   `json:"calls,omitempty"`
	Results   []Result `json:"results,omitempty"`
	// Thoughts must go back as they came.
	Thoughts []Thought `json:"thoughts,omitempty"`
}

// Thought is a block of reasoning. Sealed is set in place of the rest for one that the provider hides.
type Thought struct {
	Text      string `json:"text,omitempty"`
	Signature string `json:"signature,omitempty"`
	Sealed    string `json:"sealed,omitempty"`
}

// Call is the model's wish to use a tool. Its ID is unique in its reply.
type Call struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Input should be a JSON object, and may be anything.
	Input string `json:"input"`
}

// Result answers the Call with that ID.
type Result struct {
	ID     string `json:"id"`
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
}

// Usage counts tokens. No token is in two of the fields.
type Usage struct {
	Input      int64 `json:"input"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
	Output     int64 `json:"output"`
}

// Prompt is all that the model read.
func (u Usage) Prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }

// Total is all that the model read and wrote.
func (u Usage) Total() int64 { return u.Prompt() + u.Output }

// Plus adds two counts.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Output + v.Output}
}

// Reply is one turn of the model's. Its Usage is zero if the server gave none.
type Reply struct {
	Message
	Usage Usage
	// Cut means that it ran into MaxOutput, and Declined that the model or a filter would not answer.
	Cut, Declined bool
	// Begun means that the server took the request up, and so charges for it, whatever became of the reply.
	Begun bool
}

// Trouble says what to do about an Error.
type Trouble string

// The kinds of trouble.
const (
	// Passing may be over at the next try: a rate limit, a server error, a broken or silent stream.
	Passing Trouble = "passing"
	// TooLong means that the conversation does not fit the model's context.
	TooLong Trouble = "too_long"
	// Rejected is about this request alone.
	Rejected Trouble = "rejected"
	// Lasting holds for every request: a wrong key, address or model, or no credit.
	Lasting Trouble = "lasting"
)

// Error is a request that failed. Its message holds no credential.
type Error struct {
	Trouble Trouble
	Message string
	// RetryAfter is what the server asked for, if anything.
	RetryAfter time.Duration
}

func (e Error) Error() string { return e.Message }
