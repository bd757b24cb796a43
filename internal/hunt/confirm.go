package hunt

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

const (
	confirmingTries = 3
	// flakyTries give a flaky crash's rate.
	flakyTries = 10
)

// sighting is a crash that an input gave in crashed of tries replays.
type sighting struct {
	crash.Crash
	harness        fuzz.Harness
	input, output  []byte
	crashed, tries int
	// by is the agent that submitted the input, if one did, and claim its reason.
	by, claim string
}

// repeat tries an input three times, or more if it is flaky, and returns each distinct crash.
// It ends after one try if settled says that this tells enough.
func (l *lab) repeat(input []byte, settled func(trial) bool) ([]sighting, error) {
	var seen []sighting
	tries := 0
	isFlaky := func(s sighting) bool { return s.crashed < tries && s.Class != crash.Timeout }
	for tries < confirmingTries || tries < flakyTries && slices.ContainsFunc(seen, isFlaky) {
		t, err := l.try(input)
		if err != nil {
			return nil, err
		}
		tries++
		for i := range seen {
			if again, shown := t.shows(seen[i].Crash); shown {
				if seen[i].crashed++; again.Class == crash.Timeout {
					seen[i].Crash = l.code.Judge(crash.Outer(seen[i].Report, again.Report))
				}
			}
		}
		for _, c := range t.crashes {
			if !slices.ContainsFunc(seen, func(s sighting) bool { _, shown := (trial{crashes: []crash.Crash{c}}).shows(s.Crash); return shown }) {
				seen = append(seen, sighting{Crash: c, harness: l.harness, input: input, output: t.output, crashed: 1})
			}
		}
		if tries == 1 && settled != nil && settled(t) {
			break
		}
	}
	for i := range seen {
		seen[i].tries = tries
	}
	return seen, nil
}

// confirm puts a find to a fresh sandbox, and passes on each bug that has a new reproducer.
func (j *job) confirm(ctx context.Context, c *campaign, find candidate, confirmed func(id string)) error {
	l, err := c.build.lab(ctx, find.harness.Name)
	if err != nil {
		return err
	}
	defer l.close()
	seen, err := l.repeat(find.input(), func(t trial) bool {
		return (len(t.crashes) > 0 || find.Sign == crash.KindTimeout) && !slices.ContainsFunc(t.crashes, j.ledger.isNews)
	})
	if cannotRun(err) {
		j.emit.Warnf("%s: an input could not be tried: %s", find.harness.Name, strings.ReplaceAll(err.Error(), "\n", " "))
		return nil
	} else if err != nil {
		return err
	}
	if len(seen) == 0 && !strings.HasPrefix(find.Sign, keptSign) {
		c.noteFalseAlarm(find.harness.Name)
	}
	if len(seen) == 0 {
		seen = unreproduced(c.build, find)
	}
	for _, s := range seen {
		bug, isNews, err := j.ledger.record(c.build, s, "")
		if err != nil {
			return err
		}
		if isNews {
			j.announce(bug)
			confirmed(bug.ID)
		}
	}
	return nil
}

// unreproduced keeps a crash that only the fuzzer saw, as it may need earlier
// inputs. A timeout or a lack of memory there says nothing about the input.
func unreproduced(b *build, find candidate) []sighting {
	crashes := b.code.JudgeAll(crash.Parse(find.Output).Reports)
	if len(crashes) == 0 {
		return nil
	}
	c := crashes[len(crashes)-1]
	if c.Class == crash.Timeout || c.Class == crash.OutOfMemory || c.File == "" {
		return nil
	}
	return []sighting{{Crash: c, harness: find.harness, input: find.input(), output: find.Output, tries: confirmingTries}}
}

func (j *job) announce(bug report.Bug) {
	defer j.desk.take(bug)
	message := fmt.Sprintf("%s %s", bug.ID, bug.Title())
	if bug.File != "" {
		message += " (" + bug.Site().Place() + ")"
	}
	switch {
	case bug.IsFlaky():
		j.emit.Notef("flaky, %d of %d times: %s", bug.Crashed, bug.Tries, message)
	case bug.Known != "":
		j.emit.Notef("known: %s", message)
	default:
		j.emit.Send(run.Event{Kind: run.Found, Message: message})
	}
}
