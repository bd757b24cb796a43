package agent

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/modeltest"
	"github.com/caulk-project/caulk/internal/config"
)

var testPrice = config.Price{Input: 2, Output: 10, CacheWrite: 4}

// What each limit counts, by the server's own books where it has them.
var measures = map[string]func(*rig, Spent) float64{
	"turns":      func(r *rig, _ Spent) float64 { return float64(len(r.Requests())) },
	"tool_calls": func(r *rig, _ Spent) float64 { return float64(r.count("fuzz ")) },
	"tokens":     func(r *rig, _ Spent) float64 { return float64(r.Billed().Total()) },
	"cost":       func(r *rig, _ Spent) float64 { return costOf(r.Billed(), testPrice) },
}

func (r *rig) count(prefix string) (n int) {
	for _, line := range r.shown {
		if len(line) >= len(prefix) && line[:len(prefix)] == prefix {
			n++
		}
	}
	return n
}

func TestLimitsHoldAndAreNamed(t *testing.T) {
	forEachProvider(t, func(t *testing.T, provider model.Provider) {
		for name, value := range map[string]float64{"turns": 30, "tool_calls": 30, "tokens": 90_000, "cost": 0.25} {
			for scope, agents := range map[string]int{OfAgent: 1, OfRun: 24} {
				t.Run(scope+"/"+name, func(t *testing.T) {
					r := newRig(t, provider, 0, endless(200))
					team := r.team(fmt.Sprintf("agents:\n  parallel: 6\n  limits: {%s: {%s: %v}}", scope, name, value))
					var wg sync.WaitGroup
					for i := range agents {
						wg.Go(func() {
							if o := r.find(team, fmt.Sprint("finder-", i)); o.End != Limited || o.Limit.Scope != scope || o.Limit.Name != name || o.IsOver() != (scope == OfAgent) {
								t.Errorf("the agent %s", o.Ending())
							}
						})
					}
					wg.Wait()
					summary := SummaryOf(r.dir)
					if used := measures[name](r, summary.Spent); used > value || used < value/2 {
						t.Errorf("%v were used of %v", used, value)
					}
					if summary.Tokens != r.Billed() || math.Abs(summary.Cost-costOf(r.Billed(), testPrice)) > 1e-9 {
						t.Errorf("the summary has %+v, and the server %+v", summary.Spent, r.Billed())
					}
					if (summary.EndedBy != nil) != (scope == OfRun) || r.MostInFlight() > 6 {
						t.Errorf("ended by %v, with %d requests at once", summary.EndedBy, r.MostInFlight())
					}
				})
			}
		}
	})
}

func TestParallelAgentsWorkAtOnce(t *testing.T) {
	const parallel = 3
	var arrived sync.WaitGroup
	arrived.Add(parallel)
	r := newRig(t, model.OpenAI, 0, func(modeltest.Seen) modeltest.Answer {
		arrived.Done()
		arrived.Wait() // the test would hang if they took turns
		return modeltest.Answer{Text: "Nothing."}
	})
	team := r.team(fmt.Sprintf("agents: {parallel: %d, limits: {agent: {turns: 1}}}", parallel))
	var wg sync.WaitGroup
	for i := range parallel {
		wg.Go(func() { r.find(team, fmt.Sprint("finder-", i)) })
	}
	if wg.Wait(); r.MostInFlight() != parallel {
		t.Errorf("%d requests at once", r.MostInFlight())
	}
}

func TestRunningOutOfTurnsIsFinalAndKeepsWhatWasSubmitted(t *testing.T) {
	r := scripted(t, model.Anthropic, `
- {expect: "You have 2 turns for calls", calls: [{tool: fuzz}]}
- {expect: "1 turn left", calls: [{tool: submit, input: {harness: h, text: boom, reason: why}}]}
- {expect: "turns limit of 3.*retrospective", say: I lacked turns., calls: [{tool: fuzz}]}`)
	for _, turns := range []int{3, 50} {
		o := r.find(r.team(fmt.Sprintf("agents: {limits: {agent: {turns: %d}}}", turns)), "finder")
		if found, _ := o.Result(); o.End != Limited || found.Text != "boom" || o.Retrospective != "I lacked turns." || len(r.Requests()) != 3 {
			t.Errorf("after %d requests: %+v", len(r.Requests()), o)
		}
	}
}

func TestTheRunsLimitCanBeRaised(t *testing.T) {
	r := newRig(t, model.OpenAI, 0, endless(0))
	for _, turns := range []int{3, 3, 5} {
		if r.find(r.team(fmt.Sprintf("agents: {limits: {run: {turns: %d}}}", turns)), "finder"); len(r.Requests()) != turns {
			t.Errorf("%d requests with a limit of %d", len(r.Requests()), turns)
		}
	}
}

func TestRepeatsEndAnAgent(t *testing.T) {
	r := scripted(t, model.OpenAI, `
- calls: [{tool: fuzz, raw: '{"n": 1}'}, {tool: fuzz, raw: '{"n":2}'}]
- calls: [{tool: fuzz, raw: '{ "n":1 }'}]
- {expect: "this very call before|repeats limit", repeat: true, calls: [{tool: fuzz, raw: '{"n":2}'}]}`)
	if o := r.find(r.team("agents: {limits: {agent: {repeats: 3}}}"), "finder"); o.Limit == nil || o.Limit.Name != "repeats" || o.Spent.ToolCalls != 5 {
		t.Errorf("it %s after %d calls", o.Ending(), o.Spent.ToolCalls)
	}
}

func TestTimeEndsASilentModel(t *testing.T) {
	for _, scope := range []string{OfAgent, OfRun} {
		r := scripted(t, model.Anthropic, "\n- fail: [hang]")
		if o := r.find(r.team("agents: {limits: {"+scope+": {time: 200ms}}}"), "finder"); o.Limit == nil || *o.Limit != (Limit{scope, "time", "200ms"}) {
			t.Errorf("it %s", o.Ending())
		}
	}
}

func TestBudgetIsNeverOverspent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.Int64Range(1, 300).Draw(t, "limit")
		b := newBudget(OfRun, config.AgentLimits{Tokens: config.Count(limit)}, Spent{})
		tokens := func(n int64) Spent { return Spent{Tokens: model.Usage{Input: n}} }
		var wg sync.WaitGroup
		refusals := make(chan int64, 30)
		for _, most := range rapid.SliceOfN(rapid.Int64Range(1, 100), 1, 30).Draw(t, "requests") {
			used := rapid.Int64Range(0, most).Draw(t, "used")
			wg.Go(func() {
				settle, err := b.hold(context.Background(), tokens(most))
				if err != nil {
					refusals <- most
					return
				}
				time.Sleep(time.Microsecond)
				settle(tokens(used))
			})
		}
		wg.Wait()
		close(refusals)
		spent := b.total().Tokens.Total()
		if spent > limit {
			t.Fatalf("%d spent", spent)
		}
		for most := range refusals {
			if spent+most <= limit {
				t.Fatalf("%d were refused with %d spent", most, spent)
			}
		}
	})
}

func TestBrokenStreamsArePaidFor(t *testing.T) {
	r := newRig(t, model.OpenAI, 0, func(modeltest.Seen) modeltest.Answer { return modeltest.Answer{Text: "Half of this.", Cut: true} })
	o := r.find(r.team("agents: {retry: {backoff: 1ms}, limits: {run: {tokens: 15k}}}"), "finder")
	if billed := r.Billed().Total(); o.Limit == nil || billed == 0 || billed > o.Spent.Tokens.Total() {
		t.Errorf("it %s, with %d tokens billed and %d counted", o.Ending(), billed, o.Spent.Tokens.Total())
	}
}

func TestWaitingIsNoTimeAtWork(t *testing.T) {
	var w stopwatch
	_, release := w.hold()
	release()
	worked := w.total
	w.since = w.since.Add(-time.Hour)
	if sofar, _ := w.hold(); sofar > worked+time.Minute {
		t.Errorf("the run's clock is at %s", sofar)
	}
	s := &Session{clock: clock{alarm: time.NewTimer(time.Hour), ends: time.Now().Add(time.Hour)}}
	ends := s.clock.ends
	_ = s.offClock(func() error { time.Sleep(time.Millisecond); return nil })
	if s.clock.ends.Sub(ends) < time.Millisecond || !s.clock.alarm.Stop() {
		t.Error("the agent's clock did not stand still, or not start again")
	}
}
