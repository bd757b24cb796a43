package hunt

import (
	"math/bits"
	"sync"

	"github.com/caulk-project/caulk/internal/fuzz"
)

// The bounds that keep a flood of crashes out of memory.
const (
	maxWaiting      = 256
	maxWaitingBytes = 64 << 20
	maxSigns        = 20_000
)

// candidate is an input that waits for a fresh sandbox.
type candidate struct {
	harness fuzz.Harness
	fuzz.Find
}

func (c candidate) input() []byte { return languageOf(c.harness).Input(c.harness, c.Entry) }

// inbox passes on few of the finds that failed in one place: the first, the
// second, and then ever more rarely, in case the place stands for two bugs.
type inbox struct {
	waiting chan candidate

	mu    sync.Mutex
	seen  map[string]uint
	bytes int
}

func newInbox() *inbox {
	return &inbox{waiting: make(chan candidate, maxWaiting), seen: map[string]uint{}}
}

func (in *inbox) put(h fuzz.Harness, find fuzz.Find) {
	in.mu.Lock()
	defer in.mu.Unlock()
	sign, size := fuzz.EntryName([]byte(h.Name+" "+find.Sign)), len(find.Entry)+len(find.Output)
	count := in.seen[sign] + 1
	if count == 1 && len(in.seen) == maxSigns {
		return
	}
	const rarer = 4 // bits
	// The guard names places exactly, and meets each anew in every session.
	if count > 1 && find.Output == nil || count > 2 && (bits.OnesCount(count) != 1 || bits.TrailingZeros(count)%rarer != 0) {
		in.seen[sign] = count
		return
	}
	// A repeat may not take the room of news. What finds none is not counted, and so gets another chance.
	room := maxWaiting
	if count > 1 {
		room = 8
	}
	if len(in.waiting) < room && in.bytes+size <= maxWaitingBytes {
		in.seen[sign], in.bytes = count, in.bytes+size
		in.waiting <- candidate{h, find}
	}
}

func (in *inbox) close() { close(in.waiting) }

// each ends when the inbox is closed and empty.
func (in *inbox) each(handle func(candidate) error) error {
	for c := range in.waiting {
		in.mu.Lock()
		in.bytes -= len(c.Entry) + len(c.Output)
		in.mu.Unlock()
		if err := handle(c); err != nil {
			return err
		}
	}
	return nil
}
