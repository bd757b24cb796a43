package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const (
	huntTime  = 10 * time.Minute
	sinceTime = 2 * time.Minute

	formatSARIF    = "sarif"
	formatMarkdown = "markdown"
	formatHTML     = "html"
)

// searchFlags are shared by hunt and resume.
type searchFlags struct {
	time                        config.Duration
	jobs                        uint8
	bisect, novelty, background bool
}

func addSearchFlags(cmd *cobra.Command, timeUsage string) *searchFlags {
	f := &searchFlags{}
	cmd.Flags().Var(&f.time, "time", timeUsage)
	cmd.Flags().Uint8VarP(&f.jobs, "jobs", "j", 0, "the `number` of fuzzers at a time (default: one for each core)")
	cmd.Flags().BoolVar(&f.bisect, "bisect", false, "find the commit that brought each bug in")
	cmd.Flags().BoolVar(&f.novelty, "novelty", false, "fetch the upstream repository, and say whether it has changed each crashing function")
	cmd.Flags().BoolVar(&f.background, "background", false, "return at once; follow the run with 'caulk status'")
	return f
}

// applyTo adds the flags to a request, and makes sure that the target can meet it.
func (f *searchFlags) applyTo(ctx context.Context, request *hunt.Request) error {
	request.Jobs = cmp.Or(int(f.jobs), request.Jobs, runtime.GOMAXPROCS(0))
	request.Bisect, request.Novelty = request.Bisect || f.bisect, request.Novelty || f.novelty
	if f.bisect && request.History == "" {
		return fault.Input("--bisect needs a git repository with a commit, and %s is in none", request.Dir)
	}
	if f.novelty && request.UpstreamOf(ctx) == "" {
		return fault.Input("--novelty needs a git remote named upstream or origin, and %s has neither; add one with `git remote add`", request.Dir)
	}
	return nil
}

// leadFlags are shared by hunt and skills check.
type leadFlags struct {
	threatModel string
	suspects    []string
}

func addLeadFlags(cmd *cobra.Command) *leadFlags {
	f := &leadFlags{}
	cmd.Flags().StringVar(&f.threatModel, "threat-model", "", "the `file` that steers recon and severity (default: the directory's THREAT_MODEL.md)")
	cmd.Flags().StringArrayVar(&f.suspects, "suspects", nil, "a `file` of suspected findings to confirm, in SARIF or caulk's own YAML (repeatable)")
	return f
}

type huntFlags struct {
	*runFlags
	*searchFlags
	out, since, corpus, focus string
	leads                     *leadFlags
	pause                     bool
	only                      []string
	maxBugs                   uint16
}

func (a *app) huntCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hunt [DIR|DOCKERFILE]",
		Short: "Fuzz a project, and list its distinct, reproducible bugs",
		Long: `Build a project's harnesses with sanitizers, fuzz them offline under gVisor, and
confirm each crash in a fresh sandbox. It takes Go's Fuzz functions and cargo-fuzz
crates as they are, and C and C++ from fuzz.build in caulk.yaml or an OSS-Fuzz
build.sh; ` + "`caulk init`" + ` writes one. Given a Dockerfile, it hunts in that file's
directory, on the image that it builds.

The directory is not changed. The exit status is 1 if a new bug is confirmed.`,
		Example: `  caulk hunt . --time 1h --background
  caulk hunt . --since origin/main --format sarif`,
		Args: cobra.MaximumNArgs(1),
	}
	f := &huntFlags{runFlags: addRunFlags(cmd, formatSARIF, formatMarkdown).withModel(cmd), searchFlags: addSearchFlags(cmd, "how long to fuzz (default 10m, or 2m with --since)")}
	cmd.Flags().StringVar(&f.out, "out", "", "write the run to this new or empty `directory`")
	cmd.Flags().StringVar(&f.since, "since", "", "fail only on bugs that the code at this git `ref` does not have")
	cmd.Flags().StringVar(&f.corpus, "corpus", "", "keep the corpus in this `directory`, such as one that CI caches (default: caulk's data directory)")
	cmd.Flags().StringSliceVar(&f.only, "harness", nil, "fuzz only the harnesses that match this `pattern` (repeatable)")
	cmd.Flags().StringVar(&f.focus, "focus", "", "take the finders' areas from this `file`, in place of recon")
	f.leads = addLeadFlags(cmd)
	cmd.Flags().BoolVar(&f.pause, "pause", false, "stop before each wave of finders, so that you can edit their areas")
	cmd.Flags().Uint16Var(&f.maxBugs, "max-bugs", 0, "end once this `number` of bugs is confirmed")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error { return a.hunt(ctx, cmd, append(args, ".")[0], f) })
	return cmd
}

func (a *app) hunt(ctx context.Context, cmd *cobra.Command, target string, f *huntFlags) error {
	request := hunt.Request{Time: cmp.Or(time.Duration(f.time), huntTime), Only: f.only, MaxBugs: int(f.maxBugs), Pause: f.pause}
	pipeline, err := a.huntPipeline(ctx, f.runFlags, &request, hunt.Roles())
	if err != nil {
		return err
	}
	if (f.pause || f.focus != "") && !pipeline.Agency.HasModel() {
		return fault.Input("--pause and --focus are for agents; name a model with --model, or under models in the settings")
	}
	var focus hunt.Focus
	if f.focus != "" {
		if focus, err = hunt.ReadFocus(f.focus); err != nil {
			return err
		}
	}
	origin, files, err := pipeline.Open(ctx, target, a.settings)
	if err != nil {
		return err
	}
	request.Origin = origin
	if err := cmp.Or(f.applyTo(ctx, &request), request.TakeLeads(files, f.leads.threatModel, f.leads.suspects, a.emit())); err != nil {
		return err
	}
	if f.since != "" {
		if origin.History == "" {
			return fault.Input("--since needs a git repository with a commit, and %s is in none", origin.Dir)
		}
		base, err := origin.History.Resolve(ctx, f.since)
		if err != nil {
			return err
		}
		request.Since, request.Time = origin.History.Fork(ctx, base, origin.Revision.Commit), cmp.Or(time.Duration(f.time), sinceTime)
	}
	if request.Corpus, err = filepath.Abs(cmp.Or(f.corpus, a.corpusOf(origin))); err != nil {
		return err
	}
	dir, err := a.runs().Create(ctx, f.out, run.Manifest{Kind: hunt.Kind, Target: origin.Dir, Caulk: version()}, request)
	if err != nil {
		return err
	}
	defer dir.Release()
	if err := dir.KeepSource(files); err != nil {
		return err
	}
	if f.focus != "" {
		if err := focus.SaveIn(dir); err != nil {
			return err
		}
	}
	if f.background {
		return a.detach(ctx, cmd, dir, f.format)
	}
	return a.finishHunt(ctx, pipeline, dir, request, f.format)
}

func (a *app) corpusOf(origin hunt.Origin) string {
	return filepath.Join(a.dirs.Corpora(), fmt.Sprintf("%s-%.6x", fuzz.SafeName(filepath.Base(origin.Dir)), sha256.Sum256([]byte(origin.Dir))))
}

// huntPipeline settles a request's isolation, limits and protected paths. A
// run's record can raise what the operator asks for, but never lower it.
func (a *app) huntPipeline(ctx context.Context, f *runFlags, request *hunt.Request, roles []role.Definition) (hunt.Pipeline, error) {
	level, err := a.settle(f, &request.Limits, &request.Protected)
	if err != nil {
		return hunt.Pipeline{}, err
	}
	if request.Isolation, err = a.atLeast(hunt.Floor, f, level, request.Isolation); err != nil {
		return hunt.Pipeline{}, err
	}
	request.WasWeak = request.WasWeak || request.IsWeak()
	if request.BuildIsolation = sandbox.Stronger(level, request.BuildIsolation); f.weak {
		request.BuildIsolation = level
	}
	manager := a.sandboxes()
	if _, err := manager.FindEngine(request.Isolation); err != nil {
		return hunt.Pipeline{}, err
	}
	if _, err := manager.FindEngine(request.BuildIsolation); err != nil {
		request.BuildIsolation = request.Isolation // the stronger engine will do
	}
	agency, err := a.agency(ctx, f.models, &request.Agents, roles)
	if err != nil {
		return hunt.Pipeline{}, err
	}
	access, err := f.egress.access(ctx, a.settings.Egress)
	roots := a.roots(access)
	roots.Level, roots.Limits = request.BuildIsolation, request.Limits
	return hunt.Pipeline{Manager: manager, Agency: agency, Access: access, Roots: roots, Mirrors: a.dirs.Mirrors(), Version: version(), Show: a.emit()}, err
}

func (a *app) finishHunt(ctx context.Context, pipeline hunt.Pipeline, dir *run.Dir, request hunt.Request, format *choice) error {
	a.emit().Notef("run %s", dir.Path)
	result, err := pipeline.Run(ctx, dir, request)
	return a.endHunt(dir, err, func() error { return a.presentHunt(format, result) }, len(result.Failing()), result.ModelFailure)
}

// endHunt is for either kind. One that was stopped still shows what it found.
func (a *app) endHunt(dir *run.Dir, err error, present func() error, found int, modelError string) error {
	if err != nil && !errors.Is(err, run.ErrStopped) {
		return a.adviseResume(dir, err)
	} else if err := present(); err != nil {
		return err
	} else if found > 0 {
		return exitFindings
	}
	return modelFailure(modelError)
}

func (a *app) presentHunt(format *choice, result report.Hunt) error {
	return a.presentCrashes(format, result, struct {
		schema
		report.Hunt
	}{currentSchema, result}, func(t report.Terminal) { t.Hunt(result) })
}

// crashes is a result that has the formats of crash reports.
type crashes interface {
	SARIF(w io.Writer, version string) error
	Document() []byte
}

func (a *app) presentCrashes(format *choice, result crashes, document any, show func(report.Terminal)) error {
	a.progress.close()
	switch format.value {
	case formatSARIF:
		return result.SARIF(a.Out, version())
	case formatMarkdown:
		_, err := inert(a.Out).Write(result.Document())
		return err
	}
	return a.present(format, document, show)
}

var errNothingToDeliver = fault.Input("a hunt has no patch to deliver; `caulk patch --apply` writes and applies one, and `caulk verify` proves your own")

func (a *app) resumeHunt(ctx context.Context, cmd *cobra.Command, dir *run.Dir, f *runFlags, search *searchFlags) error {
	pipeline, request, err := a.reopenHunt(ctx, dir, f, hunt.Roles())
	if err != nil {
		return err
	}
	if f.apply || f.branch != "" {
		return errNothingToDeliver
	}
	if err := search.applyTo(ctx, &request); err != nil {
		return err
	}
	if search.time != 0 {
		so, err := hunt.Result(dir)
		if err != nil {
			return err
		}
		request.Time, request.MaxBugs = time.Duration(so.Fuzzed)*time.Millisecond+time.Duration(search.time), 0
	}
	if err := dir.Save(run.RequestFile, request); err != nil {
		return err
	}
	if search.background {
		return a.detach(ctx, cmd, dir, f.format)
	}
	return a.finishHunt(ctx, pipeline, dir, request, f.format)
}

func (a *app) reopenHunt(ctx context.Context, dir *run.Dir, f *runFlags, roles []role.Definition) (hunt.Pipeline, hunt.Request, error) {
	request, err := hunt.RequestOf(dir)
	if err != nil {
		return hunt.Pipeline{}, request, err
	}
	pipeline, err := a.huntPipeline(ctx, f, &request, roles)
	return pipeline, request, err
}
