package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const askForRetrospective = "Make no more calls. End with a retrospective of at most five lines: what went well, what went badly, and which tool or context you lacked."

// maxResult bounds a tool's output in bytes, so that a few of them fit any context.
func (s *Session) maxResult() int { return int(min(max(s.post.model.Context/4, 1000), 24_000)) }

func (s *Session) tool(name string) (Tool, bool) {
	if i := slices.IndexFunc(s.tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return s.tools[i], true
	}
	return Tool{}, false
}

func (s *Session) changes(name string) bool {
	tool, _ := s.tool(name)
	return tool.Changes
}

// Tools returns what the model may call.
func (s *Session) Tools() []model.Tool {
	var offered []model.Tool
	for _, tool := range s.tools {
		if len(s.post.Tools) > 0 {
			offered = append(offered, tool.Tool)
		}
	}
	return offered
}

// IsClosing reports whether the work is over, and only the retrospective is left.
func (s *Session) IsClosing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.talk.closing != nil
}

// Close asks for the last words. The limit is nil for work that has ended by itself.
func (s *Session) Close(limit *Limit) error {
	why := "The work is done. "
	if s.IsClosing() {
		return nil
	} else if limit != nil {
		why = "You have reached " + limit.Error() + ". "
	}
	return s.write(Entry{Kind: Closing, Text: why + askForRetrospective, Limit: limit})
}

// Call carries out a call and records it. What is wrong with the call is in the result; an error ends the session.
func (s *Session) Call(ctx context.Context, call model.Call) (model.Result, error) {
	return s.answer(ctx, Entry{Kind: Answered, Call: &call})
}

func (s *Session) answer(ctx context.Context, e Entry) (model.Result, error) {
	s.calling.Lock()
	defer s.calling.Unlock()
	call := *e.Call
	s.verdict = nil
	output, err := s.carryOut(ctx, &e)
	limit, limited := errors.AsType[Limit](err)
	mistake, mistaken := errors.AsType[Mistake](err)
	switch {
	case mistaken:
		output = string(mistake)
	case limited && limit.Scope == OfAgent && ctx.Err() == nil:
		output = "Not done: " + limit.Error() + " is reached."
	case err != nil:
		return model.Result{}, err
	}
	verdict := cmp.Or(s.verdict, &Verdict{})
	e.Accepted, e.Round = verdict.Accepted, s.verdict != nil && !verdict.Accepted
	if output = clip(s.Redact(cmp.Or(output, "Done.")), s.maxResult()); s.news != nil && !e.Own {
		output = strings.TrimSpace(output + "\n\n" + clip(s.Redact(s.news()), s.maxResult()/4))
	}
	if !e.Accepted && !verdict.Final {
		output += s.warning()
	}
	if e.Spent.Repeats > 0 {
		output += "\n\nYou have made this very call before, and changed nothing since. Try another way, or end the work."
	}
	e.Result = &model.Result{ID: call.ID, Text: output, Failed: err != nil || e.Round}
	if e.Final = verdict.Final || e.Accepted && !s.post.Many; err != nil || s.verdict != nil {
		first, _, _ := strings.Cut(output, "\n")
		s.Show("%s: %s", call.Tool, first)
	}
	if limited {
		e.Limit = &limit
	} else if e.Round && !e.Final && s.rounds > 0 && s.talk.rounds+1 >= s.rounds {
		e.Limit = &Limit{OfAgent, "rounds", fmt.Sprint(s.rounds)}
	}
	if err := s.write(e); err != nil {
		return *e.Result, err
	}
	return *e.Result, s.closeIfDone()
}

// closeIfDone follows from the transcript alone, so a kill between a result and the closing changes nothing.
func (s *Session) closeIfDone() error {
	if done := s.talk.done; done != nil {
		return s.Close(done.Limit)
	}
	return nil
}

func (s *Session) carryOut(ctx context.Context, e *Entry) (string, error) {
	if s.IsClosing() {
		return "", Mistake("Not done: the work is over.")
	}
	amount := Spent{ToolCalls: 1}
	if s.talk.fresh[keyOf(*e.Call)] {
		amount.Repeats = 1
	}
	if len(s.post.Tools) > 0 { // a judge's answer is no call
		if err := s.take(ctx, amount); err != nil {
			return "", err
		}
		e.Spent = amount
	}
	if e.Own {
		return "Left to the program.", s.PermitOwn(ctx, *e.Call)
	}
	tool, known := s.tool(e.Call.Tool)
	if !known {
		return "", Mistakef("There is no such tool. You have %s.", strings.Join(s.post.Tools, ", "))
	}
	input, err := tool.check(e.Call.Input)
	if err != nil {
		return "", err
	}
	if err := s.Permit(ctx, tool.Name, input); err != nil {
		return "", err
	}
	if tool.Name == role.Submit {
		ctx = s.untimed
	} else {
		s.Show("%s %s", tool.Name, gist(input))
	}
	e.Ran = true
	return s.runTool(ctx, tool, input)
}

// Permit returns a Mistake if the operator's hook refuses a call.
func (s *Session) Permit(ctx context.Context, tool string, input json.RawMessage) error {
	refusal, err := s.team.Hook.ask(ctx, question{Event: "tool_call", Run: s.team.Dir.Path, Agent: s.record.ID, Role: s.post.Name, Tool: tool, Input: input})
	if refusal != "" {
		return Mistake("Not done: " + refusal)
	}
	return err
}

func (s *Session) runTool(ctx context.Context, tool Tool, input json.RawMessage) (string, error) {
	output, err := tool.run(ctx, s.workspace, input)
	if ended, lost := errors.AsType[lostSandbox](err); lost && ctx.Err() == nil {
		s.workspace.close()
		return "", Mistakef("Your sandbox is gone: %v. The next call gets a new one, with the files that you wrote with edit and nothing else.", ended.error)
	}
	if limit, reached := errors.AsType[sandbox.LimitError](err); reached {
		return "", Mistake(limit.Error())
	}
	return output, err
}

// Restore gives a resumed session its sandbox back, by making its changes again. That costs no token.
func (s *Session) Restore(ctx context.Context) error {
	if err := s.closeIfDone(); err != nil || s.IsClosing() || len(s.talk.changes) == 0 {
		return err
	}
	s.Show("resuming after %d turns; restoring the sandbox", s.record.Spent.Turns)
	return s.offClock(func() error { return s.replay(ctx) })
}

func (s *Session) replay(ctx context.Context) error {
	for _, call := range s.talk.changes {
		tool, _ := s.tool(call.Tool)
		input, err := tool.check(call.Input)
		if err == nil {
			err = s.Permit(ctx, tool.Name, input) // the hook may be a new one
		}
		if err == nil {
			_, err = s.runTool(ctx, tool, input)
		}
		if _, mistaken := errors.AsType[Mistake](err); err != nil && !mistaken {
			return err
		}
	}
	return nil
}
