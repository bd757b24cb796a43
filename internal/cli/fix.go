package cli

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/fleet/pull"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox/gobox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/sbom"
	"github.com/caulk-project/caulk/internal/text"
)

// runFlags are shared by the commands that work on a run.
type runFlags struct {
	sandbox *sandboxFlags
	egress  *egressFlags
	format  *choice
	models  *modelFlags
	weak    bool
	apply   bool
	branch  string
	pull    *pullFlags
}

func addRunFlags(cmd *cobra.Command, moreFormats ...string) *runFlags {
	f := &runFlags{sandbox: addSandboxFlags(cmd), egress: addEgressFlags(cmd), format: formatFlag(cmd, moreFormats...)}
	cmd.Flags().Lookup("isolation").Usage = "the sandbox level (default: gvisor for code that crashes or that a model wrote, and container for the rest)"
	cmd.Flags().BoolVar(&f.weak, "dangerously-weak-isolation", false, "let code that crashes, or that a model wrote, run below gvisor level, on the host's kernel")
	return f
}

func (f *runFlags) withModel(cmd *cobra.Command) *runFlags {
	f.models = addModelFlags(cmd)
	return f
}

func (f *runFlags) withDelivery(cmd *cobra.Command) *runFlags {
	cmd.Flags().BoolVar(&f.apply, "apply", false, "write the proven patch into the working tree")
	cmd.Flags().StringVar(&f.branch, "branch", "", "commit the proven patch to a new branch of this `name`, leaving the working tree alone")
	f.pull = addPullFlags(cmd)
	return f
}

type fixFlags struct {
	*runFlags
	target   *targetFlags
	severity *choice
	out      string
	only     []string
	images   *imageFlags
	findings string
	editCI   bool
}

func (a *app) fixCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fix [DIR]",
		Short: "Make the smallest upgrades that clear the findings, and prove them",
		Long: `Make the smallest upgrades that clear a directory's findings, and prove them in
fresh sandboxes: vet the diff, build, test, rescan. If they do not all hold,
deliver the largest part that does, and explain the rest. With a model, an agent
then adapts Go code to the upgrades that broke it.

It covers Go, npm, pnpm, Yarn, pip, uv, Poetry, Cargo and Maven. Each Dockerfile
is built and scanned too, before and after the change.

The directory is not changed without --apply. The patch, the proof and a summary
for a pull request go to a run directory.`,
		Example: `  caulk fix .
  caulk fix . --severity high --branch caulk/fix
  caulk fix . --pr
  caulk fix . --dockerfile deploy/Dockerfile --context . --build-arg FLAVOUR=slim
  caulk fix . --only CVE-2024-45338 --apply`,
		Args: cobra.MaximumNArgs(1),
	}
	f := addFixFlags(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error { return a.fix(ctx, args, f) })
	return cmd
}

func addFixFlags(cmd *cobra.Command) *fixFlags {
	f := &fixFlags{
		runFlags: addRunFlags(cmd).withDelivery(cmd).withModel(cmd), target: addTargetFlags(cmd), images: addImageFlags(cmd),
		severity: severityFlag(cmd, "severity", "fix only findings this severe, or of unknown severity"),
	}
	cmd.Flags().StringVar(&f.out, "out", "", "write the run to this new or empty `directory`")
	cmd.Flags().StringSliceVar(&f.only, "only", nil, "fix only the findings with this `ID` or alias (repeatable)")
	cmd.Flags().StringVar(&f.findings, "findings", "", "fix only the findings that this Grype or Trivy JSON `file` reports")
	cmd.Flags().BoolVar(&f.editCI, "edit-ci-versions", false, "where Go is raised, also raise it and golangci-lint in CI files")
	return f
}

func (a *app) fix(ctx context.Context, args []string, f *fixFlags) error {
	t, err := a.openTarget(ctx, args, f.target)
	if err != nil {
		return err
	}
	if f.branch != "" {
		if err := t.checkout.CheckNewBranch(ctx, f.branch); err != nil {
			return err
		}
	}
	if err := a.preparePull(ctx, f.pull, t.checkout, t.checkout.Revision(ctx), true); err != nil {
		return err
	}
	pipeline, dir, request, err := a.beginFix(ctx, t, f)
	if err != nil {
		return err
	}
	defer dir.Release()
	return a.finishRun(ctx, pipeline, dir, request, f.runFlags)
}

// beginFix returns a new run, which is claimed.
func (a *app) beginFix(ctx context.Context, t target, f *fixFlags) (pipeline fix.Pipeline, _ *run.Dir, request fix.Request, err error) {
	if pipeline, err = a.fixPipeline(ctx, t.modules, f.target.advisories, f.egress); err == nil {
		request, err = a.fixRequest(ctx, t, f)
	}
	if err == nil {
		pipeline.Agency, err = a.agency(ctx, f.models, &request.Agents, fix.Roles())
	}
	if err == nil {
		_, err = a.sandboxes().FindEngine(request.Isolation)
	}
	if err != nil {
		return pipeline, nil, request, err
	}
	if f.target.advisories != "" {
		request.Advisories = pipeline.Scanner.Library.Dir
	}
	manifest := run.Manifest{Kind: fix.Kind, Target: filepath.Join(t.checkout.Root, t.checkout.Scope), Caulk: version()}
	dir, err := a.runs().Create(ctx, f.out, manifest, request)
	return pipeline, dir, request, err
}

func (a *app) fixRequest(ctx context.Context, t target, f *fixFlags) (request fix.Request, err error) {
	request = fix.Request{
		Checkout: t.checkout, Revision: t.checkout.Revision(ctx), Scan: t.options, Severity: f.severity.severity(),
		Protected: a.settings.ProtectedPaths, Apply: f.apply, Branch: f.branch, Weak: f.weak,
		NoImages: f.images.none, EditCI: f.editCI || a.settings.EditCIVersions, MinReleaseAge: time.Duration(a.settings.MinReleaseAge),
	}
	if request.Builds, err = f.images.builds(t); err != nil {
		return request, err
	}
	if f.findings != "" {
		reported, err := sbom.ReadFindings(f.findings)
		if request.Reported = append([]finding.Finding{}, reported...); err != nil {
			return request, err
		}
	}
	for _, id := range f.only {
		request.Only = append(request.Only, strings.TrimSpace(id))
	}
	request.Isolation, request.Limits, err = f.sandbox.resolve(a.settings)
	return request, err
}

func (a *app) goBoxes(ctx context.Context, env gotool.Env, flags *egressFlags) (gobox.Boxes, error) {
	if env.Version == "" {
		return gobox.Boxes{}, gotool.ErrNoGo
	}
	presets, err := a.presets(ctx, flags)
	if err != nil {
		return gobox.Boxes{}, err
	}
	return a.goBoxesWith(env, presets)
}

// goBoxesWith works without Go, for a repository that has none.
func (a *app) goBoxesWith(env gotool.Env, presets *preset.Source) (boxes gobox.Boxes, err error) {
	boxes = gobox.Boxes{Manager: a.sandboxes(), Go: env, Access: presets.Base}
	if env.Version != "" && !slices.Contains(presets.Has, "go") {
		err = boxes.Access.AddGo(env)
	}
	return boxes, err
}

func (a *app) fixPipeline(ctx context.Context, modules gotool.Modules, advisories string, flags *egressFlags) (fix.Pipeline, error) {
	presets, err := a.presets(ctx, flags)
	if err != nil {
		return fix.Pipeline{}, err
	}
	boxes, err := a.goBoxesWith(modules.Env, presets)
	if err != nil {
		return fix.Pipeline{}, err
	}
	library, err := a.library(advisories, false)
	return fix.Pipeline{
		Boxes: boxes, Roots: a.roots(boxes.Access), Modules: modules, Builder: a.builder(presets), Languages: a.languages(presets), Presets: presets,
		Scanner: a.scanner(scan.Options{}, library, presets), Version: version(), Show: a.emit(),
	}, err
}

func (a *app) finishRun(ctx context.Context, pipeline fix.Pipeline, dir *run.Dir, request fix.Request, f *runFlags) error {
	a.emit().Notef("run %s", dir.Path)
	result, err := pipeline.Run(ctx, dir, request)
	if err != nil {
		return a.adviseResume(dir, err)
	}
	outcome, err := a.openPull(ctx, f.pull, request, result)
	if err != nil {
		a.afterError = "\nthe proven patch is kept; try again with: " + text.ShellCommand([]string{"caulk", "resume", dir.Path, "--pr"})
		return err
	}
	switch err := a.presentFix(f.format, result, outcome); {
	case err != nil:
		return err
	case len(result.Unfixed) > 0:
		return exitFindings
	}
	return errIfIncomplete(result.Incomplete, result.NotChecked)
}

func (a *app) presentFix(format *choice, result report.Fix, outcome *pull.Outcome) error {
	return a.present(format, struct {
		schema
		report.Fix
		Pull *pull.Outcome `json:"pull_request,omitempty"`
	}{currentSchema, result, outcome}, func(t report.Terminal) {
		if t.Fix(result); outcome != nil {
			showOutcome(t, *outcome)
		}
	})
}
