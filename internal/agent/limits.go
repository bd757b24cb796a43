package agent

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/config"
)

// Spent is what one agent, or several, have used.
type Spent struct {
	Turns     int64 `json:"turns"`
	ToolCalls int64 `json:"tool_calls"`
	// Repeats are calls that were made before, with no new change to the sandbox since.
	Repeats         int64       `json:"repeats"`
	NetworkRequests int64       `json:"network_requests"`
	Tokens          model.Usage `json:"tokens"`
	// Cost is in the currency of the prices.
	Cost float64 `json:"cost"`
	Time int64   `json:"time_ms"`
}

// Plus adds two amounts.
func (s Spent) Plus(t Spent) Spent {
	return Spent{s.Turns + t.Turns, s.ToolCalls + t.ToolCalls, s.Repeats + t.Repeats, s.NetworkRequests + t.NetworkRequests, s.Tokens.Plus(t.Tokens), s.Cost + t.Cost, s.Time + t.Time}
}

func costOf(u model.Usage, p config.Price) float64 {
	return (float64(u.Input)*float64(p.Input) + float64(u.Output)*float64(p.Output) +
		float64(u.CacheRead)*float64(cmp.Or(p.CacheRead, p.Input)) + float64(u.CacheWrite)*float64(cmp.Or(p.CacheWrite, p.Input))) / 1e6
}

// The scopes of a limit.
const (
	OfAgent = "agent"
	OfRun   = "run"
)

// Limit is a bound that was reached. Scope and Name spell its setting.
type Limit struct {
	Scope string `json:"scope"`
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Setting is the key that raises the limit.
func (l Limit) Setting() string { return "agents.limits." + l.Scope + "." + l.Name }

func (l Limit) Error() string {
	return fmt.Sprintf("the %s's %s limit of %s", l.Scope, l.Name, l.Value)
}

// exceeded returns the Limit that more would break. Only what more uses counts, so an agent that is out of calls can still speak.
func exceeded(l config.AgentLimits, scope string, spent, more Spent) error {
	for _, count := range []struct {
		name        string
		limit       config.Count
		spent, more int64
	}{
		{"turns", l.Turns, spent.Turns, more.Turns}, {"tool_calls", l.ToolCalls, spent.ToolCalls, more.ToolCalls},
		{"repeats", l.Repeats, spent.Repeats, more.Repeats}, {"network_requests", l.NetworkRequests, spent.NetworkRequests, more.NetworkRequests},
		{"tokens", l.Tokens, spent.Tokens.Total(), more.Tokens.Total()},
	} {
		if count.limit > 0 && count.more > 0 && count.spent+count.more > int64(count.limit) {
			return Limit{scope, count.name, count.limit.String()}
		}
	}
	if l.Cost > 0 && more.Cost > 0 && spent.Cost+more.Cost > float64(l.Cost) {
		return Limit{scope, "cost", l.Cost.String()}
	}
	return nil
}

// budget holds limits for any number of spenders. Each sets aside the most
// that a request could use before sending it, so together they never overspend.
type budget struct {
	scope  string
	limits config.AgentLimits

	mu    sync.Mutex
	spent Spent
	held  map[*Spent]bool
	// settled is closed, and replaced, whenever something that was held is let go.
	settled chan struct{}
}

func newBudget(scope string, limits config.AgentLimits, spent Spent) *budget {
	return &budget{scope: scope, limits: limits, spent: spent, held: map[*Spent]bool{}, settled: make(chan struct{})}
}

// hold sets most aside until settle is called with what was used. While it
// fits only if others use less than they hold, it waits for them.
func (b *budget) hold(ctx context.Context, most Spent) (settle func(used Spent), err error) {
	for {
		b.mu.Lock()
		promised, settled := b.spent, b.settled
		for held := range b.held {
			promised = promised.Plus(*held)
		}
		err, fits := exceeded(b.limits, b.scope, b.spent, most), exceeded(b.limits, b.scope, promised, most) == nil
		if fits {
			b.held[&most] = true
		}
		b.mu.Unlock()
		if fits {
			return func(used Spent) { b.settle(&most, used) }, nil
		} else if err != nil {
			return nil, err
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (b *budget) settle(held *Spent, used Spent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.held, held)
	b.spent = b.spent.Plus(used)
	close(b.settled)
	b.settled = make(chan struct{})
}

func (b *budget) total() Spent {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent
}
