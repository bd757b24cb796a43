package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const askForNotes = "Your context is nearly full, and will be replaced by the task and the notes that you write now. " +
	"Make no call. Write down what you have learnt, with files and lines; what you changed or submitted; what failed and why; and what you will do next."

func (s *Session) canCompact() bool { return s.talk.replies > s.talk.compactedAt }

// isCrowded reports whether the next reply and a few results might not fit.
func (s *Session) isCrowded() bool {
	likely, _ := s.talk.size(s.request())
	room := int64(s.post.model.Context - s.post.model.MaxOutput)
	return likely > room*4/5 && s.canCompact() && s.talk.closing == nil
}

// compact has the model sum up. If even that does not fit, the list of its calls has to do.
func (s *Session) compact(ctx context.Context) error {
	request := s.request()
	request.Messages, request.NoCalls = slices.Clone(request.Messages), true
	request.Messages[len(request.Messages)-1].Text += "\n\n" + askForNotes
	s.Show("compacting the conversation")
	e, err := s.send(ctx, request)
	if isTooLong(err) {
		return s.write(Entry{Kind: Compacted, Text: s.recap("")})
	} else if err != nil {
		return err
	}
	return s.write(Entry{Kind: Compacted, Text: s.recap(e.Reply.Text), Spent: e.Spent})
}

// recap stands in for the conversation so far.
func (s *Session) recap(notes string) string {
	const mostCalls = 20
	var calls []string
	for _, m := range s.talk.messages {
		for _, call := range m.Calls {
			calls = append(calls, clip(call.Tool+" "+call.Input, 160))
		}
	}
	if strings.TrimSpace(notes) == "" {
		notes = "Your last calls were:\n" + strings.Join(calls[max(len(calls)-mostCalls, 0):], "\n")
	}
	recap := fmt.Sprintf("You are in the middle of this task, and your sandbox is as you left it. Your notes so far:\n%s", Quote("notes", clip(notes, s.maxResult())))
	if s.talk.closing != nil {
		recap += "\n\n" + s.talk.closing.Text
	}
	return recap
}
