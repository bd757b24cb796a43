package agent

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/model"
)

// conversation is the state that a transcript's entries add up to.
type conversation struct {
	system, brief string
	messages      []model.Message
	// counted is the tokens of the first countedMessages and the prompt, as the server counted them.
	counted         int64
	countedMessages int
	// idle counts the replies in a row that made no call, and cut is whether the last ran into its bound.
	idle int
	cut  bool
	// done is the result that ended the work, and closing the request for the model's last words.
	done, closing *Entry
	// compactedAt is the number of replies when it was last compacted.
	replies, compactedAt int

	accepted []string
	rounds   int
	// changes are the calls that altered the sandbox, which a resumed session makes again.
	changes []model.Call
	// made holds every call, and fresh those since the last new change.
	made, fresh map[string]bool
}

// apply takes in an entry. Changing says which tools alter the sandbox.
func (c *conversation) apply(e Entry, changing func(tool string) bool) {
	switch e.Kind {
	case Task:
		*c = conversation{system: e.System, brief: e.Text, messages: []model.Message{{Text: e.Text}}, made: map[string]bool{}, fresh: map[string]bool{}}
	case Replied:
		c.messages, c.replies, c.cut = append(c.messages, *e.Reply), c.replies+1, e.Cut
		c.counted, c.countedMessages = e.Spent.Tokens.Total(), len(c.messages)
		if c.idle++; len(e.Reply.Calls) > 0 {
			c.idle = 0
		}
	case Answered:
		c.answer(e, changing(e.Call.Tool))
	case Closing:
		c.closing = &e
		fallthrough
	case Told:
		last := c.usersTurn()
		last.Text = strings.TrimSpace(last.Text + "\n\n" + e.Text)
	case Compacted:
		c.messages, c.counted, c.countedMessages, c.compactedAt = []model.Message{{Text: c.brief + "\n\n" + e.Text}}, 0, 0, c.replies
		clear(c.fresh) // what it had read is gone
	case Used:
	}
}

func (c *conversation) answer(e Entry, changes bool) {
	last := c.usersTurn()
	if e.Call.ID == "" { // the answer of a role without tools
		last.Text = e.Result.Text
	} else {
		last.Results = append(last.Results, *e.Result)
	}
	if c.done == nil && (e.Final || e.Limit != nil) {
		c.done = &e
	}
	if e.Accepted {
		c.accepted = append(c.accepted, e.Call.Input)
	}
	if e.Round {
		c.rounds++
	}
	key := keyOf(*e.Call)
	if changes && e.Ran {
		if c.changes = append(c.changes, *e.Call); !c.made[key] && !e.Result.Failed {
			clear(c.fresh)
		}
	}
	if e.Own && !c.made[key] && !e.Result.Failed { // any of them may be a change
		clear(c.fresh)
	}
	c.made[key], c.fresh[key] = true, true
}

func keyOf(call model.Call) string {
	var input bytes.Buffer
	if json.Compact(&input, []byte(call.Input)) != nil {
		return call.Tool + " " + call.Input
	}
	return call.Tool + " " + input.String()
}

func (c *conversation) last() *model.Message { return &c.messages[len(c.messages)-1] }

func (c *conversation) usersTurn() *model.Message {
	if c.last().FromModel {
		c.messages = append(c.messages, model.Message{})
	}
	return c.last()
}

// pending returns the calls of the last reply that have no result yet.
func (c *conversation) pending() []model.Call {
	if last := c.last(); last.FromModel || len(c.messages) == 1 {
		return last.Calls
	}
	calls := c.messages[len(c.messages)-2].Calls
	return calls[min(len(c.last().Results), len(calls)):]
}

// lastWords is the text of the model's last reply, if that made no call.
func (c *conversation) lastWords() string {
	for _, m := range slices.Backward(c.messages) {
		if m.FromModel && len(m.Calls) == 0 {
			return m.Text
		} else if m.FromModel {
			break
		}
	}
	return ""
}

// framingBytes allows for what a server adds around a message, a call or a tool.
const framingBytes = 64

func bytesIn(messages []model.Message) (n int64) {
	for _, m := range messages {
		n += framingBytes + int64(len(m.Text))
		for _, call := range m.Calls {
			n += framingBytes + int64(len(call.Tool)+len(call.Input))
		}
		for _, result := range m.Results {
			n += framingBytes + int64(len(result.Text))
		}
		for _, thought := range m.Thoughts {
			n += int64(len(thought.Text) + len(thought.Sealed))
		}
	}
	return n
}

// size returns the tokens that a request for this conversation likely has, and the most that it can: a token is at least a byte.
func (c *conversation) size(request model.Request) (likely, most int64) {
	const bytesPerToken, toolPreamble = 3, 600
	uncounted := bytesIn(request.Messages[c.countedMessages:])
	if c.countedMessages == 0 {
		uncounted += toolPreamble + int64(len(request.System))
		for _, tool := range request.Tools {
			uncounted += framingBytes + int64(len(tool.Description)+len(tool.Schema))
		}
	}
	return c.counted + uncounted/bytesPerToken, c.counted + uncounted
}
