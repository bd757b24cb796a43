package hunt

import (
	"cmp"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// build is one version of the source, instrumented, as a snapshot for each language.
type build struct {
	Harnesses []fuzz.Harness `json:"harnesses"`
	NotBuilt  []string       `json:"not_built,omitempty"`
	// Written counts the harnesses by agents that it was built with.
	Written int `json:"written,omitempty"`

	job  *job
	name string
	// level is that of its builds.
	level   sandbox.Level
	target  fuzz.Target
	code    crash.Code
	symbols fuzz.Symbols
}

// recipe says what to build.
type recipe struct {
	// name tells the build's snapshots from the run's others.
	name  string
	files tree.Tree
	// only are the languages to build; all if empty.
	only    []string
	measure bool
	// unchanged means that the files are the run's source, with no diff on it.
	unchanged bool
	// added are harnesses on trial.
	added []fuzz.Addition
}

func (j *job) buildOf(r recipe) *build {
	origin := j.Origin
	origin.added = slices.Concat(origin.added, r.added)
	target := origin.target(r.files)
	level := j.BuildIsolation
	if r.unchanged && len(origin.added) == 0 { // no model wrote any of it, and builds are several times slower under gVisor
		level = j.asked
	}
	return &build{job: j, name: r.name, level: level, target: target, Written: len(origin.added), code: crash.Code{Root: target.Root(), Harnesses: origin.fixtures(r.files)}}
}

// snapshot starts with the run's key, by which `caulk gc` knows it.
func (b *build) snapshot(language string) sandbox.Snapshot {
	return sandbox.Snapshot(strings.Join([]string{b.job.dir.Key(), b.job.dir.Manifest.ID, b.name, language}, "-"))
}

// remove leaves to `caulk gc` what it cannot remove.
func (b *build) remove() {
	for _, language := range languages() {
		_ = b.job.Manager.RemoveSnapshot(b.snapshot(language.Name()))
	}
}

func (b *build) harness(name string) (fuzz.Harness, bool) {
	i := slices.IndexFunc(b.Harnesses, func(h fuzz.Harness) bool { return h.Name == name })
	if i < 0 {
		return fuzz.Harness{}, false
	}
	return b.Harnesses[i], true
}

func (b *build) need(name string) (fuzz.Harness, error) {
	h, built := b.harness(name)
	if !built {
		return h, sandbox.Failure{What: "the build", Output: strings.Join(append([]string{"it gave no harness " + name}, b.NotBuilt...), "\n")}
	}
	return h, nil
}

// build returns a sandbox.Failure if no harness could be built.
func (j *job) build(ctx context.Context, r recipe, log io.Writer) (*build, error) {
	b := j.buildOf(r)
	var failure error = sandbox.Failure{What: "the build", Output: "it gave no harness"}
	for _, language := range detect(b.target) {
		if len(r.only) > 0 && !slices.Contains(r.only, language.Name()) {
			continue
		}
		harnesses, err := b.compile(ctx, language, r.measure, log)
		if sandbox.IsFailure(err) {
			failure, b.NotBuilt = err, append(b.NotBuilt, err.Error())
		} else if err != nil {
			b.remove()
			return nil, err
		}
		for _, h := range harnesses {
			if _, taken := b.harness(h.Name); taken {
				h.Name += "-" + fuzz.EntryName([]byte(h.Program))[:6]
			}
			b.Harnesses = append(b.Harnesses, h)
		}
	}
	if len(b.Harnesses) == 0 {
		return nil, failure
	}
	return b, nil
}

// bench returns a sandbox that holds the target, ready for a build or for tests.
func (j *job) bench(ctx context.Context, language fuzz.Language, target fuzz.Target, level sandbox.Level, proving bool, log io.Writer) (*fuzz.Box, error) {
	shop, err := j.shop(ctx)
	if err != nil {
		return nil, err
	}
	shop.Proving, shop.Level = proving, level
	box, err := language.Open(ctx, shop, target, log)
	if err == nil && j.Revision.Commit != "" {
		if err = box.StandInForGit(j.Revision.Tag, log); err != nil {
			box.Close()
		}
	}
	return box, err
}

// setUp is bench with the target's `setup` done.
func (b *build) setUp(ctx context.Context, language fuzz.Language, proving bool, log io.Writer) (*fuzz.Box, error) {
	box, err := b.job.bench(ctx, language, b.target, b.level, proving, log)
	if err != nil {
		return nil, err
	}
	for _, layer := range b.job.Settings.Layers(b.target.Scope) {
		for _, line := range layer.Setup {
			command := sandbox.Command{Args: sandbox.Shell(line), Dir: layer.Dir, Env: slices.Concat(box.Online, b.target.Env())}
			if err := fuzz.Run(box.Sandbox, "setup", command, log); err != nil {
				box.Close()
				return nil, err
			}
		}
	}
	return box, nil
}

func (b *build) compile(ctx context.Context, language fuzz.Language, measure bool, log io.Writer) ([]fuzz.Harness, error) {
	box, err := b.setUp(ctx, language, measure, log)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	harnesses, err := language.Build(box, b.target, measure, log)
	if len(harnesses) == 0 {
		return nil, err
	}
	toolchain := fuzz.ToolchainOf(box.Sandbox, language, b.target)
	for i := range harnesses {
		harnesses[i].Toolchain = toolchain
	}
	return harnesses, cmp.Or(box.SaveAs(b.snapshot(language.Name())), err)
}

// ownBuild returns the build of the run's source, and makes it if its snapshots are gone.
func (j *job) ownBuild(ctx context.Context) (*build, error) {
	r := recipe{name: "own", files: j.source, unchanged: true}
	b := j.buildOf(r)
	b.Written = 0
	if j.dir.Load(buildFile, b) == nil && len(b.Harnesses) > 0 && b.Written == len(j.added) && !slices.ContainsFunc(b.Harnesses, func(h fuzz.Harness) bool {
		return h.Name != fuzz.SafeName(h.Name) || !j.Manager.HasSnapshot(b.snapshot(h.Language))
	}) {
		return b, nil
	}
	b, err := j.buildAsStep(ctx, "build", "build.log", r)
	if sandbox.IsFailure(err) {
		return nil, fault.Input("%w\nthe log is %s; mend the build or caulk.yaml, and hunt again", err, j.dir.File("build.log"))
	} else if err != nil {
		return nil, err
	}
	for _, reason := range b.NotBuilt {
		j.emit.Warnf("%s", text.Shorten(strings.ReplaceAll(reason, "\n", " "), 300))
	}
	if !j.dir.Has(buildFile) {
		for _, h := range b.Harnesses {
			if err := j.startCorpus(h); err != nil {
				return nil, err
			}
		}
	}
	return b, j.dir.Save(buildFile, b)
}

func (j *job) buildAsStep(ctx context.Context, step, logFile string, r recipe) (b *build, err error) {
	log, err := j.dir.CreateLog(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if _, err := j.shop(ctx); err != nil {
		return nil, err
	}
	err = j.emit.Step(step, func() (string, error) {
		if b, err = j.build(ctx, r, log); err != nil {
			return "", err
		}
		return b.describe(), nil
	})
	return b, err
}

func (b *build) describe() string {
	names := make([]string, len(b.Harnesses))
	for i, h := range b.Harnesses {
		names[i] = h.Name
	}
	return text.List(names, 4)
}

// chosen returns the harnesses that --harness selects.
func (b *build) chosen(patterns []string) ([]fuzz.Harness, error) {
	matches := func(h fuzz.Harness, pattern string) bool {
		pattern, name := strings.ToLower(pattern), strings.ToLower(h.Name)
		matched, _ := path.Match(pattern, name)
		return matched || strings.HasSuffix(name, "."+pattern)
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(b.Harnesses, func(h fuzz.Harness) bool { return matches(h, pattern) }) {
			return nil, fault.Input("--harness %s matches no harness; the build has %s", pattern, b.describe())
		}
	}
	return slices.DeleteFunc(slices.Clone(b.Harnesses), func(h fuzz.Harness) bool {
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(h, pattern) })
	}), nil
}
