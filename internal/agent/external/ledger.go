package external

import (
	"slices"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/model"
)

// ledger is what has been paid for and done. A resumed session starts its
// program anew, and plays the transcript's replies and results back to it.
type ledger struct {
	// paid are the replies that the program has yet to get, and ids those of the calls in all replies.
	paid []agent.Entry
	ids  map[string]bool
	// done are the calls of the transcript that this program has yet to make.
	done []agent.Entry
	// expected are the calls of the last reply that the program should now make over MCP.
	expected []model.Call
	// corrections are results that the program never got, by the call's ID. The model is told them in place of what the program says.
	corrections map[string]model.Result
	lastResult  model.Result
}

func ledgerOf(entries []agent.Entry) ledger {
	l := ledger{ids: map[string]bool{}, corrections: map[string]model.Result{}}
	for _, e := range entries {
		l.enter(e)
	}
	return l
}

func (l *ledger) enter(e agent.Entry) {
	switch e.Kind {
	case agent.Replied:
		l.paid = append(l.paid, e)
		for _, call := range e.Reply.Calls {
			l.ids[call.ID] = true
		}
	case agent.Answered:
		l.done = append(l.done, e)
	default:
	}
}

// recall returns the recorded result of a call, once.
func (l *ledger) recall(call model.Call) (model.Result, bool) {
	i := slices.IndexFunc(l.done, func(e agent.Entry) bool { return *e.Call == call })
	if i < 0 {
		return model.Result{}, false
	}
	result := *l.done[i].Result
	l.done = slices.Delete(l.done, i, i+1)
	return result, true
}
