package model

import "strings"

const (
	maxReplyBytes = 16 << 20
	// partBytes is charged for each call and thought, so that empty ones count too.
	partBytes = 256
	// maxTokens keeps sums of what a server claims from overflowing.
	maxTokens = 1 << 40
)

// draft is a reply that is still coming in.
type draft struct {
	text          strings.Builder
	thoughts      []*thoughtDraft
	calls         []*callDraft
	usage         Usage
	cut, declined bool
	size          int
}

type thoughtDraft struct {
	text, signature strings.Builder
	sealed          string
}

type callDraft struct {
	id, tool string
	input    strings.Builder
	// whole is the input if no pieces follow.
	whole string
}

func (d *draft) write(to *strings.Builder, piece string) {
	d.size += len(piece)
	to.WriteString(piece)
}

func (d *draft) addThought(sealed string) *thoughtDraft {
	thought := &thoughtDraft{sealed: sealed}
	d.size += partBytes + len(sealed)
	d.thoughts = append(d.thoughts, thought)
	return thought
}

func (d *draft) addCall(id, tool, whole string) *callDraft {
	call := &callDraft{id: id, tool: tool, whole: whole}
	d.size += partBytes + len(id) + len(tool) + len(whole)
	d.calls = append(d.calls, call)
	return call
}

func (d *draft) oversized() bool { return d.size > maxReplyBytes }

func (d *draft) reply() Reply {
	reply := Reply{Message: Message{FromModel: true, Text: d.text.String()}, Usage: d.usage, Cut: d.cut, Declined: d.declined}
	for _, thought := range d.thoughts {
		reply.Thoughts = append(reply.Thoughts, Thought{thought.text.String(), thought.signature.String(), thought.sealed})
	}
	ids := idSet{}
	for i, call := range d.calls {
		input := call.input.String()
		// The last call of a cut reply may have lost its input, and must not pass for one that takes none.
		if lost := d.cut && i == len(d.calls)-1; isBlank(input) && !lost {
			input = objectOrEmpty(call.whole)
		}
		reply.Calls = append(reply.Calls, Call{ID: ids.claim(call.id), Tool: call.tool, Input: input})
	}
	return reply
}

func tokens(claimed int64) int64 { return min(max(claimed, 0), maxTokens) }
