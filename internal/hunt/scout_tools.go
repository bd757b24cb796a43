package hunt

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	usualBurst, longestBurst = 15, 60 // seconds
	mostSeeds                = 20
)

// asMistake hands an agent the failures that its input or its code may have caused.
func asMistake(err error) error {
	if isTheCodes(err) || cannotRun(err) {
		return agent.Mistake(err.Error())
	}
	return err
}

func (b *build) named(name string) (fuzz.Harness, error) {
	h, built := b.harness(name)
	if !built {
		return h, agent.Mistakef("There is no harness %q. The build has %s.", name, b.describe())
	}
	return h, nil
}

func (b *build) inputOf(ctx context.Context, w *agent.Workspace, harness string, in role.Input) (fuzz.Harness, []byte, error) {
	h, err := b.named(harness)
	if err != nil {
		return h, nil, err
	}
	inputs, err := inputsFor(ctx, w, h, b.job.corpusOf(h.Name), []role.Input{in})
	if err != nil {
		return h, nil, err
	}
	return h, inputs[0], nil
}

// inputsFor fetches an agent's inputs. For a harness with several arguments, plain bytes become the first of a sample's.
func inputsFor(ctx context.Context, w *agent.Workspace, h fuzz.Harness, samples *corpus, given []role.Input) ([][]byte, error) {
	if len(given) > mostSeeds {
		return nil, agent.Mistakef("Give at most %d inputs.", mostSeeds)
	}
	inputs := make([][]byte, len(given))
	for i, in := range given {
		input, err := w.Bytes(ctx, in, fuzz.MaxInputBytes)
		if err != nil {
			return nil, err
		}
		if parts, _ := languageOf(h).Parts(h, input); len(parts) == 0 {
			entries, err := samples.entries()
			if err != nil {
				return nil, err
			}
			if parts, join := languageOf(h).Parts(h, slices.Concat(entries[:min(len(entries), 1)]...)); len(parts) > 0 {
				input = join(append([][]byte{input}, parts[1:]...))
			}
		}
		inputs[i] = input
	}
	return inputs, nil
}

type tryInput struct {
	Harness string `json:"harness"`
	role.Input
}

// tryTool passes on to tried what each input did.
func (b *build) tryTool(tried func(fuzz.Harness, []byte, trial) error) agent.Tool {
	return agent.NewTool("try_input", "Run one input through an instrumented harness, in a fresh sandbox, and see how it fails.",
		func(ctx context.Context, w *agent.Workspace, in tryInput) (string, error) {
			h, input, err := b.inputOf(ctx, w, in.Harness, in.Input)
			if err != nil {
				return "", err
			}
			t, err := b.tryFresh(ctx, h.Name, input)
			if err != nil {
				return "", asMistake(err)
			}
			if len(t.crashes) == 0 {
				return "The input ran to its end.", tried(h, input, t)
			}
			var said []string
			for _, c := range t.crashes {
				which := "It crashes, and not as any known bug."
				if bug, known := b.job.ledger.find(c); known {
					which = "It crashes, with a stack like that of the bug " + bug.ID + "."
				}
				said = append(said, which, agent.Quote("crash", crashText(c)))
			}
			return strings.Join(said, "\n"), tried(h, input, t)
		})
}

type fuzzInput struct {
	Harness string       `json:"harness"`
	Seconds int          `json:"seconds,omitempty" jsonschema:"15 if left out, 60 at most"`
	Seeds   []role.Input `json:"seeds" jsonschema:"the inputs to start from"`
}

func (s *scout) fuzzTool() agent.Tool {
	return agent.NewTool("fuzz", "Fuzz a harness from your seeds alone. What crashes is confirmed without you, and what reaches new code joins the corpus.",
		func(ctx context.Context, w *agent.Workspace, in fuzzInput) (string, error) {
			h, err := s.build.named(in.Harness)
			if err != nil {
				return "", err
			}
			seeds, err := inputsFor(ctx, w, h, s.corpusOf(h.Name), in.Seeds)
			if err != nil {
				return "", err
			}
			length := time.Duration(min(max(cmp.Or(in.Seconds, usualBurst), 2), longestBurst)) * time.Second
			b, err := s.build.burst(ctx, h, seeds, length, path.Join("agents", w.Agent()))
			if err != nil {
				return "", asMistake(err)
			}
			var titles []string
			for _, find := range b.finds {
				s.found(h, find)
				for _, c := range s.build.code.JudgeAll(crash.Parse(find.Output).Reports) {
					titles = append(titles, failing(c))
				}
			}
			said := fmt.Sprintf("%s executions reached coverage %d. %s failed, and will be confirmed.", text.Amount(b.stats.Executions), b.stats.Coverage, text.Count(len(b.finds), "input"))
			return said + "\n" + text.List(slices.Compact(slices.Sorted(slices.Values(titles))), 10), s.corpusOf(h.Name).add(b.entries)
		})
}

// burst is what a short time of fuzzing gave.
type burst struct {
	entries [][]byte
	// finds has one for each place.
	finds []fuzz.Find
	stats report.Harness
}

// burst fuzzes one harness from the seeds alone, and keeps its log in dir.
func (b *build) burst(ctx context.Context, h fuzz.Harness, seeds [][]byte, length time.Duration, dir string) (result burst, err error) {
	const mostFinds = 16
	scratch := &corpus{dir: b.job.dir.File(path.Join(dir, "corpus"))}
	defer os.RemoveAll(scratch.dir)
	for _, seed := range seeds {
		if err := scratch.add([][]byte{languageOf(h).Entry(h, seed)}); err != nil {
			return result, err
		}
	}
	var mu sync.Mutex
	c := &campaign{build: b, length: length, jobs: 1, logDir: dir, found: func(_ fuzz.Harness, find fuzz.Find) {
		mu.Lock()
		defer mu.Unlock()
		if len(result.finds) < mostFinds && !slices.ContainsFunc(result.finds, func(f fuzz.Find) bool { return f.Sign == find.Sign }) {
			result.finds = append(result.finds, find)
		}
	}}
	c.enter(h, scratch, report.Harness{})
	if err := c.run(ctx, ctx); err != nil {
		return result, err
	}
	result.stats = c.stats()[0]
	result.entries, err = scratch.entries()
	return result, err
}
