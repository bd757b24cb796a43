package ospackages

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
)

const maxCalls = 256

// job is a Subject, read.
type job struct {
	Subject
	file *dockerfile.File
	// history is the instructions that make the shipped packages, starting from image.
	history []*dockerfile.Instruction
	image   string
	// manager is the base's, and has no name if there is none.
	manager manager
	// calls are those of every stage that the build runs.
	calls    []*call
	commands map[*dockerfile.Instruction][]*dockerfile.Command
	// setup is the last instruction of the history that sets the package manager up, or 0.
	setup int
	// extended has the instructions from which on there may be repositories that the base lacks.
	extended map[*dockerfile.Instruction]bool
	sources  []source
	shelves  map[string]shelf
}

// BaseStage returns the stage whose FROM brings the distribution into an
// image. That of a scratch stage is the one whose whole root it copies.
func BaseStage(last *dockerfile.Stage) *dockerfile.Stage { return rootOf(last).Lineage()[0] }

func rootOf(last *dockerfile.Stage) *dockerfile.Stage {
	if !last.Lineage()[0].IsScratch() {
		return last
	}
	for _, in := range last.History() {
		if in.Keyword != "COPY" || len(in.Sources) != 1 || len(in.Args) != 2 {
			continue
		}
		if from := in.Sources[0].Stage; from != nil && from.Index < in.Stage.Index && path.Join("/", in.Args[0].String()) == "/" && dockerfile.Within(in.Dir, in.Args[1].String()) == "/" {
			return rootOf(from)
		}
	}
	return last
}

func open(s Subject, findings []finding.Finding) (*job, error) {
	file, err := dockerfile.Parse(s.Data, s.Args, s.Platform)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	stages, err := file.Needed(s.Target)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	last, _ := file.Stage(s.Target)
	j := &job{
		Subject: s, file: file, history: rootOf(last).History(), image: BaseStage(last).Base.String(), manager: managerOf(s.Base.Packages),
		commands: map[*dockerfile.Instruction][]*dockerfile.Command{}, sources: sourcesOf(findings), shelves: map[string]shelf{},
		extended: map[*dockerfile.Instruction]bool{},
	}
	for _, stage := range stages {
		extended := stage.Parent != nil && j.extended[stage.Parent.Instructions[len(stage.Parent.Instructions)-1]]
		for _, in := range stage.Instructions {
			j.commands[in], _ = in.Commands() // a script that cannot be read is left as it is
			j.calls = append(j.calls, callsOf(in, j.commands[in])...)
			extended = extended || addsRepository(in, j.commands[in])
			j.extended[in] = extended
		}
	}
	if len(j.calls) > maxCalls {
		return nil, fault.Input("%s runs a package manager more than %d times, which is the limit", s.Path, maxCalls)
	}
	for i, in := range j.history {
		if setsUp(in, j.commands[in]) {
			j.setup = i
		}
	}
	return j, nil
}

// seesMore reports whether the build may have repositories that a probe of the base does not.
func (j *job) seesMore() bool { return j.extended[j.history[len(j.history)-1]] }

func (j *job) ships(c *call) bool { return slices.Contains(j.history, c.in) }

func (j *job) lineOf(it *item) int {
	if it.version.Len() > 0 && it.version.Offset(0) >= 0 {
		return dockerfile.LineAt(j.Data, it.version.Offset(0))
	}
	return it.call.in.Line
}

// inBase returns the base's package of this name.
func (j *job) inBase(name string) (finding.Package, bool) {
	i := slices.IndexFunc(j.Base.Packages, func(p finding.Package) bool { return isOS(p) && p.Name == name })
	if i < 0 {
		return finding.Package{}, false
	}
	return j.Base.Packages[i], true
}

// binariesOf returns the packages of a source that the image had, and those that the base has now.
func (j *job) binariesOf(src source) []string {
	names := slices.Clone(src.binaries)
	for _, p := range j.Base.Packages {
		if isOS(p) && cmp.Or(p.Source, p.Name) == src.name && j.BaseChanged {
			names = append(names, p.Name)
		}
	}
	return distinct(names)
}

// newest returns the version of a source package that an upgrade would bring.
func (j *job) newest(ctx context.Context, src source, fixable []finding.Finding) (string, error) {
	if j.manager.name == "" {
		return "", fixer.Refusal(j.image + " has no package manager, so only a newer base image can fix it")
	}
	offers, err := j.shelf(ctx, j.image, j.manager)
	if err != nil && (!fixer.IsRefusal(err) || j.setup == 0) {
		return "", err
	}
	var versions []string
	for _, name := range src.binaries {
		if offer, served := offers[name]; served {
			versions = append(versions, offer.source)
		}
	}
	if fixer.IsRefusal(err) || j.seesMore() {
		return slices.MaxFunc(append(versions, j.needed(fixable)), j.manager.order), nil // the proof must tell
	}
	if len(versions) == 0 {
		return "", fixer.Refusal(fmt.Sprintf("the repositories of %s do not have %s", j.image, src.binaries[0]))
	}
	return slices.MinFunc(versions, j.manager.order), nil
}

// needed returns the lowest version that fixes all the findings.
func (j *job) needed(findings []finding.Finding) string {
	return slices.MaxFunc(findings, func(a, b finding.Finding) int { return j.manager.order(a.FixedIn, b.FixedIn) }).FixedIn
}
