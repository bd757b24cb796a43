package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/advisory"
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
	if t.options.Settings, err = a.settings.For(t.files, t.checkout.Scope, func() string { return t.checkout.Name(ctx) }); err != nil {
		return target{}, err
	}
	t.options.VEX, err = scan.ReadVEX(slices.Concat(a.settings.VEX, flags.vex))
	return t, err
}

type scanFlags struct {
	target                           *targetFlags
	sandbox                          *sandboxFlags
	egress                           egressFlags
	format, failOn                   *choice
	platform, base                   string
	reachability, reachableOnly, all bool
}

func (a *app) scanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan [DIR|IMAGE|ARCHIVE|SBOM]",
		Short: "List the known vulnerabilities in a directory, an image or an SBOM",
		Long: `List the known vulnerabilities in one of these:

  DIR      the Go, npm, Python, Rust and Maven projects in it (default: .)
  IMAGE    an image in a registry, as NAME:TAG, NAME@DIGEST or image:NAME
  ARCHIVE  what ` + "`docker save`" + ` wrote, an OCI archive, or an OCI layout directory
  SBOM     CycloneDX, SPDX or Syft's JSON; or the JSON findings of Grype or Trivy

Files are recognised by their content, and - is standard input.`,
		Example: `  caulk scan .
  caulk scan . --reachability --fail-on high
  caulk scan registry.example.com/app:1.4 --base-image debian:12-slim
  caulk scan app.tar --format cyclonedx > app.cdx.json
  grype app:1.4 -o json | caulk scan - --vex app.openvex.json`,
		Args: cobra.MaximumNArgs(1),
	}
	f := &scanFlags{
		target: addTargetFlags(cmd), sandbox: addSandboxFlags(cmd), format: formatFlag(cmd, "sarif", "openvex", "cyclonedx"),
		failOn: severityFlag(cmd, "fail-on", "exit with 1 only for findings this severe, or of unknown severity", "none"),
	}
	cmd.Flags().StringVar(&f.platform, "platform", "", "of a multi-platform image, scan this `OS/ARCH` (default: linux on this machine's processor)")
	cmd.Flags().StringVar(&f.base, "base-image", "", "say which findings come from this base `image`, a name or an archive")
	cmd.Flags().StringArrayVar(&f.egress.Allow, "allow", nil, "let a registry send caulk on to this private `HOST:PORT` or CIDR:PORT (repeatable)")
	cmd.Flags().StringArrayVar(&f.egress.Deny, "deny", nil, "never reach the registry at `HOST[:PORT]` (repeatable)")
	cmd.Flags().BoolVar(&f.reachability, "reachability", false, "say whether each vulnerable Go symbol is called (uses a sandbox)")
	cmd.Flags().BoolVar(&f.reachableOnly, "fail-on-reachable", false, "as --reachability, and do not fail for code that is never called")
	cmd.Flags().BoolVar(&f.all, "all", false, "list every finding in Go itself and in an OS package, not only the first few")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error { return a.scan(ctx, append(args, ".")[0], f) })
	return cmd
}

func (f *scanFlags) traces() bool { return f.reachability || f.reachableOnly }

// scanned is a result, with what it is of and how it was judged.
type scanned struct {
	scan.Result
	options scan.Options
	subject string
}

func (a *app) scan(ctx context.Context, written string, f *scanFlags) error {
	kind, name, err := chooseTarget(written)
	if err != nil {
		return err
	}
	library, err := a.library(f.target.advisories, false)
	if err != nil {
		return err
	}
	defer library.Close()
	var s scanned
	switch kind {
	case directoryTarget:
		s, err = a.scanDirectory(ctx, name, library, f)
	case documentTarget:
		s, err = a.scanDocument(ctx, name, library, f)
	default:
		s, err = a.scanImage(ctx, kind, name, name, library, f)
	}
	if err != nil {
		return err
	}
	if f.traces() && kind != directoryTarget {
		s.Warnings = append(s.Warnings, "reachability is unknown, since it needs the source; scan the project's directory for that")
		reach.MarkUnknown(s.Findings)
	}
	for _, warning := range s.Warnings {
		a.emit().Warnf("%s", warning)
	}
	if err := a.presentScan(s, f); err != nil {
		return err
	}
	fails := func(found finding.Finding) bool {
		return f.failOn.value != "none" && found.Severity.Meets(f.failOn.severity()) && (!f.reachableOnly || !found.Reachability.Unreachable())
	}
	if slices.ContainsFunc(s.Findings, fails) {
		return exitFindings
	}
	return errIfIncomplete(s.Incomplete(), s.NotChecked)
}

func (a *app) scanDirectory(ctx context.Context, dir string, library *advisory.Library, f *scanFlags) (scanned, error) {
	if f.platform != "" || f.base != "" {
		return scanned{}, fault.Input("--platform and --base-image are for images, and %s is a directory; leave them out, or name the image", dir)
	}
	t, err := a.openTarget(ctx, []string{dir}, f.target)
	if err != nil {
		return scanned{}, err
	}
	presets, err := a.presets(ctx, &f.egress)
	if err != nil {
		return scanned{}, err
	}
	scanner := a.scanner(t.options, library, presets)
	scanner.Manifests = t.modules.Manifest
	result, err := scanner.Scan(ctx, t.files)
	if err == nil && f.traces() {
		err = a.addReachability(ctx, t, scanner, f, &result)
	}
	return scanned{result, t.options, filepath.Base(filepath.Join(t.checkout.Root, t.checkout.Scope))}, err
}

func errIfIncomplete(incomplete bool, files []scan.NotChecked) error {
	if !incomplete {
		return nil
	}
	file := files[max(slices.IndexFunc(files, scan.NotChecked.IsGap), 0)]
	return fault.Input("%s was not checked, so the result is not clean: %s", file.Path, file.Reason)
}

func (a *app) addReachability(ctx context.Context, t target, scanner scan.Scanner, f *scanFlags, result *scan.Result) error {
	if !reach.Applies(result.Findings) {
		reach.MarkUnknown(result.Findings)
		return nil
	}
	boxes, err := a.goBoxes(ctx, t.modules.Env, &f.egress)
	if err != nil {
		return err
	}
	if boxes.Level, boxes.Limits, err = f.sandbox.resolve(a.settings); err != nil {
		return err
	}
	boxes.LogEgress = egress.Journal(func(egress.Decision) {}, func(message string) { a.emit().Warnf("%s", message) })
	return a.emit().Step("trace calls", func() (string, error) { return "", reach.Annotate(ctx, boxes, scanner, t.files, result) })
}

func (a *app) presentScan(s scanned, f *scanFlags) error {
	switch f.format.value {
	case "sarif":
		return report.SARIF(a.Out, s.Result, s.options, version())
	case "openvex", "cyclonedx":
		for _, file := range s.NotChecked { // no viewer of these formats would show them
			a.emit().Warnf("%s was not checked: %s", file.Path, file.Reason)
		}
		if f.format.value == "cyclonedx" {
			return report.CycloneDX(a.Out, s.Result, s.subject, version(), s.options.Now)
		}
		return report.OpenVEX(a.Out, s.Result, version(), s.options.Now)
	}
	return a.present(f.format, struct {
		schema
		scan.Result
	}{currentSchema, s.Result}, func(t report.Terminal) { t.Scan(s.Result, f.all) })
}
