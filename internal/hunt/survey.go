package hunt

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/run"
)

const (
	siftBatch = 1000
	// mostFatal bounds the time spent on a corpus that is full of crashes.
	mostFatal = 30
)

// survey is what a corpus does to one build.
type survey struct {
	Reach fuzz.Reach `json:"reach"`
	// Sound names the inputs that ran to their end.
	Sound map[string]bool `json:"sound"`
	fatal [][]byte
}

func (b *build) survey(ctx context.Context, harness string, inputs [][]byte) (survey, error) {
	s := survey{Reach: fuzz.Reach{}, Sound: map[string]bool{}}
	l, err := b.lab(ctx, harness)
	if err != nil {
		return s, err
	}
	defer l.close()
	l.harness.IgnoreLeaks = true // an input that leaks has still run to its end
	var sound [][]byte
	for len(inputs) > 0 && len(s.fatal) < mostFatal {
		trials, err := l.tryAll(inputs[:min(len(inputs), siftBatch)])
		if err != nil {
			return s, err
		}
		for i, t := range trials {
			if t.fatal {
				s.fatal = append(s.fatal, inputs[i])
			} else {
				sound, s.Sound[fuzz.EntryName(inputs[i])] = append(sound, inputs[i]), true
			}
		}
		inputs = inputs[len(trials):]
		b.job.emit.Send(run.Event{Kind: run.Progress, Message: fmt.Sprintf("%d inputs left, %d crashed or hung,", len(inputs), len(s.fatal))})
	}
	if len(sound) > 0 {
		s.Reach, err = languageOf(l.harness).Measure(l.box, b.target, l.harness, sound)
	}
	maps.DeleteFunc(s.Reach, func(name string, _ *fuzz.FileReach) bool { return slices.Contains(b.code.Harnesses, name) })
	return s, err
}
