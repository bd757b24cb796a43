package agent

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/role"
)

const (
	nudge    = "You made no call, and nothing has been submitted. Go on with the tools, and finish with submit. If you have nothing to submit, say so again, with your retrospective."
	nudgeCut = "Your reply was cut off at its limit of tokens. Go on, in smaller steps."
	// mostIdle replies in a row without a call end the work, however they came about.
	mostIdle = 3
)

// loop is caulk's own driver.
type loop struct{}

// Drive implements Driver. Each step follows from the transcript alone, so resuming is calling it again.
func (loop) Drive(ctx context.Context, s *Session) error {
	err := s.Restore(ctx)
	for talk := &s.talk; err == nil; {
		last, pending := talk.last(), talk.pending()
		switch {
		case len(s.post.Tools) == 0 && talk.closing != nil:
			return nil
		case len(s.post.Tools) == 0 && last.FromModel:
			_, err = s.Call(ctx, model.Call{Tool: role.Submit, Input: objectIn(last.Text)})
		case len(pending) > 0:
			_, err = s.Call(ctx, pending[0])
		case !last.FromModel:
			err = s.ask(ctx)
		case talk.closing != nil || talk.idle >= mostIdle || !talk.cut && (talk.idle > 1 || s.post.Many && len(talk.made) > 0):
			return nil
		case talk.cut:
			err = s.write(Entry{Kind: Told, Text: nudgeCut})
		default:
			err = s.write(Entry{Kind: Told, Text: nudge})
		}
	}
	return err
}

// CloseIfLastTurn keeps the last of several turns for the retrospective.
func (s *Session) CloseIfLastTurn() error {
	if turns := int64(s.post.Limits.Turns); len(s.post.Tools) > 0 && turns > 1 && s.budget.total().Turns >= turns-1 {
		return s.Close(&Limit{OfAgent, "turns", s.post.Limits.Turns.String()})
	}
	return nil
}

func (s *Session) request() model.Request {
	return model.Request{System: s.talk.system, Tools: s.Tools(), Messages: s.talk.messages, NoCalls: s.talk.closing != nil}
}

func (s *Session) send(ctx context.Context, request model.Request) (Entry, error) {
	_, most := s.talk.size(request)
	return s.Turn(ctx, most, func(ctx context.Context, maxOutput int64) (model.Reply, error) {
		request.MaxOutput = maxOutput
		return s.post.model.client.Send(ctx, request)
	})
}

func (s *Session) ask(ctx context.Context) error {
	if err := s.CloseIfLastTurn(); err != nil {
		return err
	}
	if s.isCrowded() {
		return s.compact(ctx)
	}
	e, err := s.send(ctx, s.request())
	switch {
	case isTooLong(err) && s.canCompact():
		return s.write(Entry{Kind: Compacted, Text: s.recap("")})
	case isTooLong(err):
		return model.Error{Trouble: model.TooLong, Message: "the task alone does not fit the model's context; set models.*.context to its real size, or use a larger one: " + err.Error()}
	case err != nil:
		return err
	}
	if s.talk.closing != nil || len(s.post.Tools) == 0 { // not every server heeds NoCalls
		e.Reply.Calls = nil
	}
	return s.write(e)
}

func isTooLong(err error) bool {
	trouble, _ := errors.AsType[model.Error](err)
	return trouble.Trouble == model.TooLong
}

// objectIn returns the last JSON object in a reply, which may have prose or a fence around it.
func objectIn(reply string) string {
	const mostTries = 100
	found := reply
	for rest, tries := reply, 0; strings.Contains(rest, "{") && tries < mostTries; tries++ {
		rest = strings.TrimLeftFunc(rest, func(r rune) bool { return r != '{' })
		var object json.RawMessage
		if json.NewDecoder(strings.NewReader(rest)).Decode(&object) == nil {
			found, rest = string(object), rest[len(object):]
		} else {
			rest = rest[1:]
		}
	}
	return found
}

// retrospective is the model's last words, or for a role without tools a field of its answer.
func (s *Session) retrospective() string {
	if len(s.post.Tools) > 0 {
		return s.talk.lastWords()
	}
	var answer role.Answer
	_ = json.Unmarshal([]byte(objectIn(s.talk.lastWords())), &answer) // then there is none
	return answer.Retrospective
}
