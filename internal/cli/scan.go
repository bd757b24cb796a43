package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/scan/reach"
	"github.com/caulk-project/caulk/internal/tree"
)

// targetFlags say how a directory is judged, for scan and fix alike.
type targetFlags struct {
	advisories string
	vex        []string
}

func addTargetFlags(cmd *cobra.Command) *targetFlags {
	f := &targetFlags{}
	cmd.Flags().StringVar(&f.advisories, "advisories", "", "use the OSV records in `DIR`, laid out as <Ecosystem>/all.zip, instead of caulk's own")
	cmd.Flags().StringArrayVar(&f.vex, "vex", nil, "set aside what this OpenVEX `file` calls not affected or fixed (repeatable)")
	return f
}

// target is a directory that is ready to be scanned.
type target struct {
	checkout git.Checkout
	files    tree.Tree
	options  scan.Options
	modules  gotool.Modules
}

func (a *app) openTarget(ctx context.Context, args []string, flags *targetFlags) (t target, err error) {
	var reading errgroup.Group
	reading.Go(func() (err error) {
		t.modules, err = a.goModules(ctx)
		return err
	})
	t.checkout, t.files, err = git.Open(ctx, append(args, ".")[0])
	if err := cmp.Or(err, reading.Wait()); err != nil {
		return target{}, err
	}
	t.options = scan.Options{Scope: t.checkout.Scope, InstalledGo: gomod.Release(t.modules.Env.Version), Now: time.Now().UTC()}
	if t.options.Settings, err = config.LoadRepository(t.files, t.checkout.Scope); err != nil {
		return target{}, err
	}
	if len(a.settings.Repositories) > 0 {
		t.options.Settings = a.settings.Apply(t.checkout.Name(ctx), t.options.Settings)
	}
	t.options.VEX, err = scan.ReadVEX(slices.Concat(a.settings.VEX, flags.vex))
	return t, err
}

type scanFlags struct {
	target                                    *targetFlags
	sandbox                                   *sandboxFlags
	format, failOn                            *choice
	reachability, reachableOnly, all, offline bool
}

func (a *app) scanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan [DIR]",
		Short: "List the known vulnerabilities in a directory's Go modules",
		Example: `  caulk scan .
  caulk scan . --reachability --fail-on high
  caulk scan . --format sarif > caulk.sarif`,
		Args: cobra.MaximumNArgs(1),
	}
	f := &scanFlags{
		target: addTargetFlags(cmd), sandbox: addSandboxFlags(cmd), format: formatFlag(cmd, "sarif", "openvex"),
		failOn: severityFlag(cmd, "fail-on", "exit with 1 only for findings this severe, or of unknown severity", "none"),
	}
	cmd.Flags().BoolVar(&f.reachability, "reachability", false, "say whether each vulnerable symbol is called (uses a sandbox)")
	cmd.Flags().BoolVar(&f.reachableOnly, "fail-on-reachable", false, "as --reachability, and do not fail for code that is never called")
	cmd.Flags().BoolVar(&f.all, "all", false, "list every finding in Go itself, not only the first few")
	cmd.Flags().BoolVar(&f.offline, "offline", false, "use only stored advisories and cached go.mod files")
	cmd.MarkFlagsMutuallyExclusive("offline", "reachability")
	cmd.MarkFlagsMutuallyExclusive("offline", "fail-on-reachable")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error { return a.scan(ctx, args, f) })
	return cmd
}

func (a *app) scan(ctx context.Context, args []string, f *scanFlags) error {
	t, err := a.openTarget(ctx, args, f.target)
	if err != nil {
		return err
	}
	library, err := a.library(f.target.advisories, f.offline)
	if err != nil {
		return err
	}
	defer library.Close()
	t.modules.Offline = f.offline
	presets, err := a.presets(ctx, &egressFlags{}, f.offline)
	if err != nil {
		return err
	}
	scanner := a.scanner(t.options, library, presets)
	scanner.Manifests = t.modules.Manifest
	result, err := scanner.Scan(ctx, t.files)
	if err == nil && (f.reachability || f.reachableOnly) {
		err = a.addReachability(ctx, t, scanner, f.sandbox, &result)
	}
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		a.emit().Warnf("%s", warning)
	}
	if err := a.presentScan(result, t.options, f); err != nil {
		return err
	}
	fails := func(found finding.Finding) bool {
		return f.failOn.value != "none" && found.Severity.Meets(f.failOn.severity()) && (!f.reachableOnly || !found.Reachability.Unreachable())
	}
	if slices.ContainsFunc(result.Findings, fails) {
		return exitFindings
	}
	return errIfIncomplete(result.Incomplete(), result.NotChecked)
}

func errIfIncomplete(incomplete bool, files []scan.NotChecked) error {
	if !incomplete {
		return nil
	}
	file := files[max(slices.IndexFunc(files, scan.NotChecked.IsGap), 0)]
	return fault.Input("%s was not checked, so the result is not clean: %s", file.Path, file.Reason)
}

func (a *app) addReachability(ctx context.Context, t target, scanner scan.Scanner, flags *sandboxFlags, result *scan.Result) error {
	boxes, err := a.goBoxes(ctx, t.modules.Env, &egressFlags{})
	if err != nil {
		return err
	}
	if boxes.Level, boxes.Limits, err = flags.resolve(a.settings); err != nil {
		return err
	}
	boxes.LogEgress = egress.Journal(func(egress.Decision) {}, func(message string) { a.emit().Warnf("%s", message) })
	return a.emit().Step("trace calls", func() (string, error) { return "", reach.Annotate(ctx, boxes, scanner, t.files, result) })
}

func (a *app) presentScan(result scan.Result, options scan.Options, f *scanFlags) error {
	switch f.format.value {
	case "sarif":
		return report.SARIF(a.Out, result, options, version())
	case "openvex":
		for _, file := range result.NotChecked { // the format has no place for these
			a.emit().Warnf("%s was not checked: %s", file.Path, file.Reason)
		}
		return report.OpenVEX(a.Out, result, version(), options.Now)
	}
	return a.present(f.format, struct {
		schema
		scan.Result
	}{currentSchema, result}, func(t report.Terminal) { t.Scan(result, f.all) })
}
