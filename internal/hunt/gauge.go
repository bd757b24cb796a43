package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/text"
)

// gauge is a build that measures coverage, made when an agent first asks.
type gauge struct {
	mu    sync.Mutex
	build *build
	err   error
}

func (g *gauge) close() {
	if g.build != nil {
		g.build.remove()
	}
}

// reach returns the code that a harness's corpus reaches, or else the inputs.
func (s *scout) reach(ctx context.Context, h fuzz.Harness, inputs [][]byte) (survey, error) {
	b, err := s.measured(ctx)
	if err == nil && inputs == nil {
		if inputs, err = s.corpusOf(h.Name).inputs(h); len(inputs) == 0 { // the fuzzers have yet to hand in their first
			inputs = [][]byte{{}}
		}
	}
	if err != nil {
		return survey{}, err
	}
	return b.survey(ctx, h.Name, inputs)
}

func (s *scout) measured(ctx context.Context) (*build, error) {
	g := &s.gauge
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.build == nil && !isTheCodes(g.err) {
		log, err := s.dir.CreateLog("coverage/build.log")
		if err != nil {
			return nil, err
		}
		defer log.Close()
		g.build, g.err = s.job.build(ctx, recipe{name: "gauge", files: s.build.target.Files, measure: true, unchanged: true}, log)
	}
	return g.build, g.err
}

type uncoveredInput struct {
	Harness string `json:"harness"`
	Path    string `json:"path,omitempty" jsonschema:"a source file; leave it out for a list of the files"`
}

func (s *scout) uncoveredTool() agent.Tool {
	return agent.NewTool("uncovered", "Show the code that a harness's corpus does not reach, each stretch after the two lines that lead to it.",
		func(ctx context.Context, w *agent.Workspace, in uncoveredInput) (string, error) {
			h, err := s.build.named(in.Harness)
			if err != nil {
				return "", err
			}
			_ = w.OffClock(func() error { _, err := s.measured(ctx); return err }) // the next line reports its failure
			measured, err := s.reach(ctx, h, nil)
			if err != nil {
				return "", asMistake(err)
			}
			if in.Path == "" {
				return gapsByFile(measured.Reach), nil
			}
			file := measured.Reach[path.Clean(in.Path)]
			if file == nil {
				return "", agent.Mistakef("%s is not part of this harness's program.\n%s", in.Path, gapsByFile(measured.Reach))
			}
			const mostGaps, mostLines = 150, 4
			var shown []string
			gaps := file.Gaps()
			for _, gap := range gaps[:min(len(gaps), mostGaps)] {
				_, lines, _ := strings.Cut(numbered(s.build.target.Files, path.Clean(in.Path), gap[0]-2, min(gap[1], gap[0]+mostLines-1)), "\n")
				shown = append(shown, fmt.Sprintf("not reached: %d to %d\n%s", gap[0], gap[1], lines))
			}
			return cmp.Or(strings.Join(shown, "\n"), "All of the file is reached."), nil
		})
}

func missedIn(file *fuzz.FileReach) (lines int) {
	for _, gap := range file.Gaps() {
		lines += gap[1] - gap[0] + 1
	}
	return lines
}

// gapsByFile lists first the files that the fuzzer has entered, as its barriers are there.
func gapsByFile(reach fuzz.Reach) string {
	if len(reach) == 0 {
		return "No input of the corpus runs to its end, so nothing can be measured."
	}
	var lines []string
	entered := func(name string) int { return min(len(reach[name].Lines)+len(reach[name].Edges), 1) }
	for _, name := range slices.SortedFunc(maps.Keys(reach), func(a, b string) int {
		return cmp.Or(entered(b)-entered(a), missedIn(reach[b])-missedIn(reach[a]), strings.Compare(a, b))
	}) {
		if missed := missedIn(reach[name]); missed > 0 && len(lines) < mostListed {
			lines = append(lines, fmt.Sprintf("%s: %d not reached, %d reached", name, missed, len(reach[name].Lines)+len(reach[name].Edges)))
		}
	}
	return cmp.Or(strings.Join(lines, "\n"), "The corpus reaches all of the code.")
}

// seed has seeds written for a harness, unless its corpus reaches nearly all of the files that it enters.
func (s *scout) seed(ctx context.Context, harness string) error {
	const leastGap = 3
	id := "seeder-" + harness
	if !s.team.Has(role.Seeder().Definition) || s.team.IsOver(id) {
		return nil
	}
	h, _ := s.build.harness(harness)
	before, err := s.reach(ctx, h, nil)
	if isTheCodes(err) {
		s.emit.Warnf("%s gets no seeds, as its coverage cannot be measured: %s", harness, text.Line(err.Error()))
		return nil
	}
	if err != nil || !slices.ContainsFunc(slices.Collect(maps.Values(before.Reach)), func(f *fuzz.FileReach) bool { return missedIn(f) >= leastGap }) {
		return err
	}
	_, err = agent.Run(ctx, s.team, role.Seeder(), agent.Job[role.Seeds]{
		ID: id, Place: s.workingPlace(languageOf(h), s.source), Tools: []agent.Tool{s.uncoveredTool()}, Rounds: 3,
		Brief: harnessesBrief([]fuzz.Harness{h}) + "\n\nLines by file:\n" + agent.Quote("coverage", gapsByFile(before.Reach)),
		Check: func(ctx context.Context, w *agent.Workspace, seeds role.Seeds) (agent.Verdict, error) {
			inputs, err := inputsFor(ctx, w, h, s.corpusOf(h.Name), seeds.Inputs)
			if err != nil {
				return agent.Verdict{}, err
			}
			after, err := s.reach(ctx, h, inputs)
			if err != nil {
				return agent.Verdict{}, asMistake(err)
			}
			for _, input := range after.fatal {
				s.found(h, fuzz.Find{Entry: languageOf(h).Entry(h, input), Sign: keptSign + fuzz.EntryName(input)})
			}
			gain := after.Reach.Beyond(before.Reach)
			if gain+len(after.fatal) == 0 {
				return agent.Verdict{Text: "The seeds reach no code that the corpus does not."}, nil
			}
			for _, input := range inputs {
				if after.Sound[fuzz.EntryName(input)] {
					err = errors.Join(err, s.feed(h, input))
				}
			}
			return agent.Verdict{Accepted: true, Text: fmt.Sprintf("Kept: they reach %s, and %d of them crash.", text.Count(gain, "new place"), len(after.fatal))}, err
		},
	})
	return err
}
