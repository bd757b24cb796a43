package egress

import (
	"sync"

	"github.com/caulk-project/caulk/internal/run"
)

const (
	maxJournalEntries = 50_000
	maxRefusalsShown  = 20
)

// Journal returns a Gate's log. It keeps each decision, and tells of the first
// refusal of each destination; a guest can fill neither the disk nor the screen.
func Journal(keep func(Decision), tell func(message string)) func(Decision) {
	var mu sync.Mutex
	entries, told := 0, map[string]bool{}
	return func(d Decision) {
		mu.Lock()
		defer mu.Unlock()
		if entries++; entries <= maxJournalEntries {
			keep(d)
		} else if entries == maxJournalEntries+1 {
			tell("the egress log is full; later decisions are enforced but not logged")
		}
		if !d.Allowed && !told[d.Destination] && len(told) < maxRefusalsShown {
			told[d.Destination] = true
			tell(Refusal{d}.Error())
		}
	}
}

// JournalOf is a Journal that keeps decisions in a run, and tells them as its warnings.
func JournalOf(dir *run.Dir, emit run.Emit) func(Decision) {
	return Journal(func(d Decision) { dir.Append(run.EgressFile, d) }, func(message string) { emit.Warnf("%s", message) })
}
