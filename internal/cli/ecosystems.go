package cli

import (
	"context"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/egress/preset"
	fixcargo "github.com/caulk-project/caulk/internal/fixer/cargo"
	"github.com/caulk-project/caulk/internal/fixer/language"
	fixmaven "github.com/caulk-project/caulk/internal/fixer/maven"
	fixnpm "github.com/caulk-project/caulk/internal/fixer/npm"
	fixpypi "github.com/caulk-project/caulk/internal/fixer/pypi"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/cargo"
	"github.com/caulk-project/caulk/internal/scan/maven"
	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/scan/pypi"
)

// languages are the ecosystems besides Go that caulk reads and fixes.
func (a *app) languages(presets *preset.Source) []language.Language {
	poms := maven.Reader{Presets: presets, CacheDir: a.dirs.POMs()}
	return []language.Language{
		{Reader: npm.Reader{}, Manager: fixnpm.Manager{Presets: presets}},
		{Reader: pypi.Reader{}, Manager: fixpypi.Manager{Presets: presets}},
		{Reader: cargo.Reader{}, Manager: fixcargo.Manager{Presets: presets}},
		{Reader: poms, Manager: fixmaven.Manager{Reader: poms}},
	}
}

// presets starts from the operator's egress rules.
func (a *app) presets(ctx context.Context, flags *egressFlags) (*preset.Source, error) {
	access, err := flags.access(ctx, a.settings.Egress)
	return &preset.Source{Base: access, CacheDir: a.dirs.Downloads(), Has: slices.Concat(flags.Presets, a.settings.Egress.Presets)}, err
}

// scanner returns one that reads every ecosystem.
func (a *app) scanner(options scan.Options, library *advisory.Library, presets *preset.Source) scan.Scanner {
	scanner := scan.Scanner{Options: options, Library: library, LayerCache: a.dirs.Layers()}
	for _, l := range a.languages(presets) {
		scanner.Readers = append(scanner.Readers, l.Reader)
	}
	return scanner
}
