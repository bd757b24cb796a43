package eval

import (
	"context"
	"errors"
	"io"
	"net/url"
	"path/filepath"
	"time"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/gobox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

// upgrade is the task of the suite upgrades.
func (t *trial) upgrade(ctx context.Context) (verdict, error) {
	// No checksum database vouches for a case's modules, so they stay out of the operator's caches.
	scratch, discard, err := t.Manager.Scratch(ctx)
	if err != nil {
		return verdict{}, err
	}
	defer func() { _ = discard() }() // gc tries again
	pipeline, err := t.fixer(scratch)
	if err != nil {
		return verdict{}, err
	}
	result, err := t.fix(ctx, pipeline)
	if t.patch = result.Patch; err != nil {
		return verdict{}, err
	}
	if len(result.Repairs) == 0 {
		return verdict{}, errors.New("the run did not get as far as an agent; see " + result.Summary)
	}
	if t.patch == "" || len(result.Unfixed) > 0 {
		return failf("no proven repair: %s", result.Repairs[0].Reason), nil
	}
	files, err := t.patched(ctx)
	if err == nil {
		files, err = vendored(ctx, pipeline.Boxes, files)
	}
	if err != nil {
		return verdict{}, err
	}
	return t.checkHidden(ctx, files)
}

func (t *trial) fixer(scratch *sandbox.Manager) (fix.Pipeline, error) {
	env := gotool.Env{
		Version: t.GoVersion, ModCache: scratch.Dir, SumDB: "off", Toolchain: "local", Proxies: []gotool.Proxy{{URL: &url.URL{Scheme: "file", Path: t.layout.Proxy}}},
	}
	boxes := gobox.Boxes{Manager: scratch, Level: t.Isolation, Limits: t.Limits, Go: env}
	err := boxes.Access.AddGo(env)
	return fix.Pipeline{
		Presets: &preset.Source{}, Boxes: boxes, Roots: image.Roots{Manager: boxes.Manager}, Modules: gotool.Modules{Env: env, CacheDir: filepath.Join(scratch.Dir, "manifests")},
		Scanner: scan.Scanner{Library: &advisory.Library{Dir: t.layout.Advisories, IndexDir: filepath.Join(scratch.Dir, "indexes")}}, Agency: t.Agency, Version: t.Version, Show: t.Show,
	}, err
}

func (t *trial) fix(ctx context.Context, pipeline fix.Pipeline) (report.Fix, error) {
	checkout, files, err := git.Open(ctx, t.layout.Project)
	if err != nil {
		return report.Fix{}, err
	}
	request := fix.Request{
		Checkout: checkout, Advisories: t.layout.Advisories, Isolation: t.Isolation, Limits: t.Limits,
		Scan: scan.Options{Scope: checkout.Scope, InstalledGo: gomod.Release(t.GoVersion), Now: time.Now().UTC()},
	}
	if request.Scan.Settings, err = config.LoadRepository(files, checkout.Scope); err != nil {
		return report.Fix{}, err
	}
	if err := t.createRun(ctx, fix.Kind, request); err != nil {
		return report.Fix{}, err
	}
	return pipeline.Run(ctx, t.dir, request)
}

// vendored frees the files from the case's module cache, so that they can be tested beside the compiled standard library.
func vendored(ctx context.Context, boxes gobox.Boxes, files tree.Tree) (tree.Tree, error) {
	box, err := boxes.Fetcher(ctx, files)
	if err != nil {
		return files, err
	}
	defer box.Close()
	if err := box.Go(io.Discard, ".", nil, "mod", "vendor"); err != nil {
		return files, err
	}
	return box.Collect(files)
}
