package egress

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	answerLife = 30 * time.Second
	mostNames  = 1000
)

type resolver = func(ctx context.Context, name string) ([]netip.Addr, error)

// remembering keeps answers for a while. Every request is judged by its addresses, and a
// resolver that is asked hundreds of times drops some questions, each of which costs five seconds.
func remembering(resolve resolver) resolver {
	type answer struct {
		addresses []netip.Addr
		at        time.Time
	}
	var mu sync.Mutex
	answers := map[string]answer{}
	return func(ctx context.Context, name string) ([]netip.Addr, error) {
		mu.Lock()
		known := answers[name]
		mu.Unlock()
		if time.Since(known.at) < answerLife {
			return slices.Clone(known.addresses), nil
		}
		addresses, err := resolve(ctx, name)
		mu.Lock()
		defer mu.Unlock()
		if len(answers) >= mostNames {
			clear(answers)
		}
		if err == nil {
			answers[name] = answer{slices.Clone(addresses), time.Now()}
		}
		return addresses, err
	}
}
