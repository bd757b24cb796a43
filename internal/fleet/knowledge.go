package fleet

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/fleet/urgency"
	"github.com/caulk-project/caulk/internal/scan"
)

// knowledge is what findings are judged by. All of a cycle's looks in one process share it.
type knowledge struct {
	cycle   time.Time
	library *advisory.Library
	vex     []scan.Statement
	threats urgency.Threats
	// policy stands for the settings that decide which findings count.
	policy string

	users int
}

type knowledgeCache struct {
	mu      sync.Mutex
	current *knowledge
}

func (c *Controller) borrowKnowledge(ctx context.Context) (_ *knowledge, done func(), _ error) {
	cycle, err := c.Store.Moment(ctx, store.Cycle)
	if err != nil {
		return nil, nil, err
	}
	cache := &c.knowledge
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.current == nil || !cache.current.cycle.Equal(cycle) {
		k := &knowledge{cycle: cycle, users: 1}
		if k.threats, err = urgency.Read(c.Settings.KEV, c.Settings.EPSS); err == nil {
			k.vex, err = scan.ReadVEX(c.Operator.VEX)
		}
		if err == nil {
			k.library, err = c.Machine.Library()
		}
		if err != nil {
			return nil, nil, err
		}
		k.policy = digest(c.Operator.Repositories, k.vex, c.Settings.Reachability)
		cache.replace(k)
	}
	k := cache.current
	k.users++
	return k, func() {
		cache.mu.Lock()
		defer cache.mu.Unlock()
		k.release()
	}, nil
}

func (c *knowledgeCache) replace(k *knowledge) {
	if c.current != nil {
		c.current.release()
	}
	c.current = k
}

func (k *knowledge) release() {
	if k.users--; k.users == 0 {
		k.library.Close()
	}
}

// stamp changes when a match of packages of these ecosystems may: with advisories, settings, and the day, on which ignore entries end.
func (k *knowledge) stamp(ctx context.Context, ecosystems string) (string, error) {
	parts := []string{k.policy, today()}
	for ecosystem := range strings.SplitSeq(ecosystems, ",") {
		if !advisory.IsKnown(ecosystem) {
			continue
		}
		if index, err := k.library.Open(ctx, ecosystem); err == nil {
			parts = append(parts, index.Snapshot.Digest)
		} else if !errors.Is(err, advisory.ErrNoData) {
			return "", err
		}
	}
	return digest(parts), nil
}

func today() string { return time.Now().UTC().Format(time.DateOnly) }
