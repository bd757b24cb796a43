package hunt

import (
	"context"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/crash"
)

const (
	minimiseBudget = 8 * time.Second
	// Inputs that do not crash cost next to nothing, so many are tried in one process.
	batchInputs = 128
	batchBytes  = 16 << 20
)

func (j *job) minimiseBug(ctx context.Context, b *build, id string) error {
	bug := j.ledger.get(id)
	if bug.IsFlaky() || !canMinimise(bug.Crash) {
		return nil
	}
	input, err := j.ledger.read(bug.Reproducer)
	if err != nil {
		return err
	}
	l, err := b.lab(ctx, bug.Harness)
	if err != nil {
		return err
	}
	defer l.close()
	smaller, err := l.minimise(input, bug.Crash)
	if err != nil {
		return err
	}
	if len(smaller) == len(input) {
		return j.ledger.shrink(b, id, input, nil)
	}
	seen, err := l.repeat(smaller, nil)
	for _, s := range seen {
		if owner, _ := j.ledger.find(s.Crash); isAlike(s.Crash, bug.Crash) && s.crashed == s.tries && owner.ID == id {
			return j.ledger.shrink(b, id, input, &s)
		}
	}
	return err
}

// canMinimise is false where each try would take seconds.
func canMinimise(c crash.Crash) bool { return c.Class != crash.Timeout && c.Class != crash.OutOfMemory }

func isAlike(a, b crash.Crash) bool {
	return a.Kind == b.Kind && a.Access == b.Access && crash.Same(a, b)
}

// minimise returns the smallest input that it finds to crash as c does.
func (l *lab) minimise(input []byte, c crash.Crash) ([]byte, error) {
	parts, join := languageOf(l.harness).Parts(l.harness, input)
	deadline := time.Now().Add(minimiseBudget)
	for i := range parts {
		var err error
		parts[i], err = shrink(parts[i], func(candidates [][]byte) (int, int, error) {
			if time.Now().After(deadline) {
				return -1, 0, nil
			}
			inputs := make([][]byte, len(candidates))
			for n, part := range candidates {
				inputs[n] = join(slices.Concat(parts[:i], [][]byte{part}, parts[i+1:]))
			}
			trials, err := l.tryAll(inputs)
			return slices.IndexFunc(trials, func(t trial) bool {
				return slices.ContainsFunc(t.crashes, func(seen crash.Crash) bool { return isAlike(seen, c) })
			}), len(trials), err
		})
		if err != nil {
			return input, err
		}
	}
	return join(parts), nil
}

// oracle tries candidates in order. It returns the first that crashes, or -1,
// and how many it tried. None tried means that time is up.
type oracle func(candidates [][]byte) (crashing, tried int, err error)

// first returns the first of n candidates that crashes, or -1.
func (try oracle) first(n int, candidate func(int) []byte) (int, error) {
	for from := 0; from < n; {
		var batch [][]byte
		for size := 0; from+len(batch) < n && len(batch) < batchInputs && size < batchBytes; size += len(batch[len(batch)-1]) {
			batch = append(batch, candidate(from+len(batch)))
		}
		crashing, tried, err := try(batch)
		if err != nil || tried == 0 {
			return -1, err
		}
		if crashing >= 0 {
			return from + crashing, nil
		}
		from += tried
	}
	return -1, nil
}

// shrink cuts off the end and the start, and then ever smaller pieces from anywhere.
func shrink(data []byte, try oracle) ([]byte, error) {
	for _, keep := range []func(n int) []byte{func(n int) []byte { return data[:n] }, func(n int) []byte { return data[len(data)-n:] }} {
		step := len(data)/batchInputs + 1
		i, err := try.first((len(data)+step-1)/step, func(i int) []byte { return keep(i * step) })
		if err != nil {
			return data, err
		}
		if i >= 0 {
			data = keep(i * step)
		}
	}
	for size := (len(data) + 1) / 2; size > 0; size /= 2 {
		for at := 0; at < len(data); {
			without := func(i int) []byte { return slices.Concat(data[:at+i*size], data[min(at+(i+1)*size, len(data)):]) }
			i, err := try.first((len(data)-at+size-1)/size, without)
			if err != nil {
				return data, err
			}
			if i < 0 {
				break
			}
			data, at = without(i), at+i*size
		}
	}
	return shrinkCounted(data, try)
}

// shrinkCounted cuts the end off together with lowering one byte, which may be its length.
func shrinkCounted(data []byte, try oracle) ([]byte, error) {
	const mostPlaces = 256
	for size := 128; size > 0; {
		var places []int
		for at, b := range data[:min(max(len(data)-size, 0), mostPlaces)] {
			if int(b) >= size {
				places = append(places, at)
			}
		}
		lowered := func(i int) []byte {
			shorter := slices.Clone(data[:len(data)-size])
			shorter[places[i]] -= byte(size) //nolint:gosec // at most 128
			return shorter
		}
		i, err := try.first(len(places), lowered)
		if err != nil {
			return data, err
		}
		if i >= 0 {
			data = lowered(i)
		} else {
			size /= 2
		}
	}
	return data, nil
}
