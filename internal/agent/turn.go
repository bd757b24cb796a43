package agent

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/caulk-project/caulk/internal/agent/model"
)

const (
	defaultAttempts = 5
	defaultBackoff  = time.Second
	defaultResumes  = 2
	// The longest backoff is this many times the first. A resumption waits twice that.
	backoffCap = 30
	// leastOutput is the smallest reply worth asking for when the budget runs low.
	leastOutput = 512
)

// Send makes one request, for a reply of at most maxOutput tokens.
type Send func(ctx context.Context, maxOutput int64) (model.Reply, error)

// Turn pays for one reply to a prompt of at most promptTokens, and returns it
// redacted, as an entry that the caller must Record. It retries passing trouble
// with capped backoff, then pauses and resumes the conversation, a bounded number of times.
func (s *Session) Turn(ctx context.Context, promptTokens int64, send Send) (Entry, error) {
	retry := s.team.Agency.Settings.Retry
	first := cmp.Or(time.Duration(retry.Backoff), defaultBackoff)
	for attempt := 1; ; attempt++ {
		if err := cmp.Or(context.Cause(ctx), s.team.outage(s.post.model)); err != nil {
			return Entry{}, err
		}
		e, err := s.attempt(ctx, promptTokens, send)
		trouble, _ := errors.AsType[model.Error](err)
		if trouble.Trouble != model.Passing {
			return e, err
		}
		wait, next := min(first<<min(attempt-1, 8), backoffCap*first), "trying again"
		if attempt >= int(cmp.Or(retry.Attempts, defaultAttempts)) {
			if s.resumes.Add(1) > int64(*cmp.Or(retry.Resumes, new(uint8(defaultResumes)))) {
				return e, err
			}
			attempt, wait, next = 0, 2*backoffCap*first, "resuming the conversation"
		}
		// Agents that were refused together should not come back together.
		wait = max(wait-rand.N(wait/4+1), min(trouble.RetryAfter, 5*time.Minute)) //nolint:gosec // only jitter
		s.Show("%s in %s: %s", next, wait.Round(100*time.Millisecond), trouble.Message)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

func (s *Session) attempt(ctx context.Context, promptTokens int64, send Send) (Entry, error) {
	maxOutput, settle, err := s.reserve(ctx, promptTokens)
	if err != nil {
		return Entry{}, err
	}
	reply, err := send(ctx, maxOutput)
	if reply.Usage.Prompt() == 0 && (err == nil || reply.Begun || ctx.Err() != nil) { // it was not told, and was not free
		reply.Usage = model.Usage{Input: promptTokens, Output: min(cmp.Or(reply.Usage.Output, bytesIn([]model.Message{reply.Message})), maxOutput)}
	}
	used := Spent{Tokens: reply.Usage, Cost: costOf(reply.Usage, s.post.model.Price)}
	if err == nil {
		used.Turns = 1
	}
	if settle(used); err == nil && reply.Declined {
		err = ErrDeclined
	}
	if err != nil {
		return Entry{}, cmp.Or(s.write(Entry{Kind: Used, Text: s.Redact(err.Error()), Spent: used}), err)
	}
	reply.FromModel, reply.Text = true, s.Redact(reply.Text)
	for i, call := range reply.Calls {
		reply.Calls[i].Tool, reply.Calls[i].Input = s.Redact(call.Tool), rewriteStrings(call.Input, s.withoutKeys)
	}
	for i, thought := range reply.Thoughts {
		if s.Redact(thought.Text) != thought.Text { // one that is altered no longer fits its signature
			reply.Thoughts = reply.Thoughts[:i]
			break
		}
	}
	return Entry{Kind: Replied, Reply: &reply.Message, Cut: reply.Cut, Spent: used}, nil
}

// reserve sets aside the most that a request can cost, and asks for a shorter reply where that makes it fit.
func (s *Session) reserve(ctx context.Context, promptTokens int64) (maxOutput int64, settle func(Spent), err error) {
	price := s.post.model.Price
	price.Input = max(price.Input, price.CacheRead, price.CacheWrite)
	for maxOutput = int64(s.post.model.MaxOutput); ; maxOutput /= 2 {
		most := model.Usage{Input: promptTokens, Output: maxOutput}
		settle, err = s.hold(ctx, Spent{Turns: 1, Tokens: most, Cost: costOf(most, price)})
		if err == nil || ctx.Err() != nil || maxOutput/2 < leastOutput {
			return maxOutput, settle, err
		}
	}
}

// Record adds an entry that Turn returned to the transcript.
func (s *Session) Record(e Entry) error { return s.write(e) }
