package hunt

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/secret"
)

const (
	unclaimedDir = "unclaimed"
	firstWave    = 2
	// mostSeeders get the harnesses that come first in the areas.
	mostSeeders = 3
)

// scout is what agents work with beside the fuzzers.
type scout struct {
	*job
	build *build
	// found takes a fuzzer's find for confirmation, and confirmed a bug for minimising.
	found     func(fuzz.Harness, fuzz.Find)
	confirmed func(id string)

	gauge gauge
	// ruling lets the judge see one finder's claim at a time.
	ruling sync.Mutex
}

// waves sends a few brisk finders, whose lessons then help one for every area.
func (s *scout) waves(ctx context.Context) error {
	defer s.gauge.close()
	defer s.confirmUnclaimed()
	areas, err := s.reachableAreas()
	if err != nil {
		return err
	}
	first, lessons := areas[:min(len(areas), firstWave)], make([]string, firstWave)
	wave, waveCtx := errgroup.WithContext(ctx)
	for i, area := range first {
		wave.Go(func() (err error) {
			lessons[i], err = s.find(waveCtx, 1, area, "")
			return err
		})
	}
	if err := wave.Wait(); err != nil {
		return err
	}
	if err := s.pauseBefore("wide"); err != nil {
		return err
	}
	wave, waveCtx = errgroup.WithContext(ctx)
	wave.SetLimit(s.team.Wave())
	var seeded []string
	for i, area := range areas {
		if len(seeded) < mostSeeders && !slices.Contains(seeded, area.Harness) {
			seeded = append(seeded, area.Harness)
			wave.Go(func() error { return s.seed(waveCtx, area.Harness) })
		}
		wave.Go(func() error {
			_, err := s.find(waveCtx, 2, area, strings.Join(lessons[min(i, firstWave):min(i+1, firstWave)], ""))
			return err
		})
	}
	return wave.Wait()
}

// reachableAreas returns those that have a harness in the build, with its name.
func (s *scout) reachableAreas() (reachable []role.Area, _ error) {
	areas, err := s.areas(s.build)
	for _, area := range areas {
		if i := slices.IndexFunc(s.written, func(w report.WrittenHarness) bool { return w.Area == slugOf(area) }); i >= 0 && area.Harness == "" {
			area.Harness = s.written[i].Name
		}
		harnesses := s.harnessesOf(s.build)
		if i := slices.IndexFunc(harnesses, func(h fuzz.Harness) bool { return strings.EqualFold(h.Name, area.Harness) }); i >= 0 {
			area.Harness = harnesses[i].Name
			reachable = append(reachable, area)
		} else if len(s.Only) == 0 {
			s.emit.Warnf("the area %s gets no finder, as no harness reaches it; name one of %s in %s", area.Name, s.build.describe(), s.dir.File(focusFile))
		}
	}
	return reachable, err
}

// find has a finder work on an area, and returns its retrospective.
func (s *scout) find(ctx context.Context, wave int, area role.Area, lesson string) (string, error) {
	if !s.team.Has(role.Finder().Definition) {
		return "", nil
	}
	h, _ := s.build.harness(area.Harness)
	told := s.ledger.all()
	brief := fmt.Sprintf("%s\nThe harness %s reaches it.\n\n%s\n\nThe bugs so far:\n%s", areaBrief(area), h.Name, harnessesBrief(s.harnessesOf(s.build)), bugsBrief(told))
	if brief += s.suspectsBrief(&area); lesson != "" {
		brief += "\n\nA finder had a short look at this area before you, and left these notes:\n" + agent.Quote("notes", lesson)
	}
	outcome, err := agent.Run(ctx, s.team, role.Finder(), agent.Job[role.Find]{
		ID: fmt.Sprintf("finder-%d-%s", wave, slugOf(area)), Brief: brief, Brisk: wave == 1, Place: s.workingPlace(languageOf(h), s.source),
		Tools: []agent.Tool{s.build.tryTool(s.pass), s.fuzzTool(), s.uncoveredTool()}, Check: s.checkFind,
		News: func() string {
			now := s.ledger.all()
			news := slices.DeleteFunc(slices.Clone(now), func(b report.Bug) bool {
				return slices.ContainsFunc(told, func(old report.Bug) bool { return old.ID == b.ID })
			})
			if told = now; len(news) == 0 {
				return ""
			}
			return "These bugs have been confirmed meanwhile:\n" + bugsBrief(news)
		},
	})
	return outcome.Retrospective, err
}

// pass loses no input that an agent tries. A new crash waits on the disk, so that its finder can submit it first, with a reason.
func (s *scout) pass(h fuzz.Harness, input []byte, t trial) error {
	if len(t.crashes) == 0 {
		return s.feed(h, input)
	}
	if !slices.ContainsFunc(t.crashes, s.ledger.isNews) {
		return nil
	}
	return s.dir.Write(path.Join(unclaimedDir, h.Name, t.crashes[len(t.crashes)-1].ID()), languageOf(h).Entry(h, input))
}

// confirmUnclaimed treats those as a fuzzer's finds.
func (s *scout) confirmUnclaimed() {
	for _, h := range s.harnessesOf(s.build) {
		entries, _ := (&corpus{dir: s.dir.File(path.Join(unclaimedDir, h.Name))}).entries() // the next resumption reads them again
		for _, entry := range entries {
			s.found(h, fuzz.Find{Entry: entry, Sign: keptSign + fuzz.EntryName(entry)})
		}
	}
}

// feed gives the fuzzers an input that ran to its end.
func (s *scout) feed(h fuzz.Harness, input []byte) error {
	return s.corpusOf(h.Name).add([][]byte{languageOf(h).Entry(h, input)})
}

// checkFind puts a finder's input to the same fresh sandbox as a fuzzer's.
func (s *scout) checkFind(ctx context.Context, w *agent.Workspace, find role.Find) (agent.Verdict, error) {
	h, input, err := s.build.inputOf(ctx, w, find.Harness, find.Input)
	if err != nil {
		return agent.Verdict{}, err
	}
	if s.ledger.isFull() {
		return agent.Verdict{Final: true, Text: "The run has as many bugs as it can hold."}, nil
	}
	l, err := s.build.lab(ctx, h.Name)
	if err != nil {
		return agent.Verdict{}, err
	}
	defer l.close()
	seen, err := l.repeat(input, nil)
	if err != nil {
		return agent.Verdict{}, asMistake(err)
	}
	if len(seen) == 0 {
		return agent.Verdict{Text: "The input ran to its end three times. It goes to the fuzzers."}, s.feed(h, input)
	}
	var verdict agent.Verdict
	for _, sight := range seen {
		sight.by, sight.claim = w.Agent(), secret.Redact(find.Reason)
		_, known := s.ledger.find(sight.Crash)
		bug, isNews, err := s.file(ctx, sight)
		if err != nil {
			return verdict, err
		}
		if isNews {
			s.announce(bug)
			s.confirmed(bug.ID)
		}
		switch {
		case bug.IsFlaky():
			verdict.Text += fmt.Sprintf("It crashes only %d of %d times: %s\n", sight.crashed, sight.tries, bugLine(bug))
		case !known || isNews:
			verdict.Accepted, verdict.Text = true, verdict.Text+"Confirmed: "+bugLine(bug)+"\n"
		default:
			verdict.Text += "That is a known bug: " + bugLine(bug) + "\n"
		}
	}
	verdict.Final = s.hasEnough()
	return verdict, nil
}

// file records a sighting. Where stacks make it a known bug at another line, the judge hears the finder's reason.
func (s *scout) file(ctx context.Context, sight sighting) (report.Bug, bool, error) {
	s.ruling.Lock()
	defer s.ruling.Unlock()
	known, found := s.ledger.find(sight.Crash)
	if found && isNew(known) && known.Behind == "" && sight.crashed == sight.tries && sight.Site().Place() != known.Site().Place() && s.team.Has(role.Judge().Definition) {
		id := fmt.Sprintf("judge-%s-%d", known.ID, sight.Line)
		switch ruling, err := s.rule(ctx, id, s.build.target.Files, sight.Crash, sight.claim, []report.Bug{known}); {
		case err != nil:
			return known, false, err
		case ruling != nil && ruling.Verdict != role.IsDuplicate:
			bug, err := s.ledger.overrule(s.build, sight, known.ID, ruling)
			return bug, true, err
		}
	}
	return s.ledger.record(s.build, sight, "")
}
