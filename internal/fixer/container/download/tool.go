package download

import (
	"context"
	"errors"
	"go/version"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/gotool"
)

// tool is one version of a program, or of several that are released together.
type tool struct {
	place
	kind, name string
	// module is the programs' main module, if they say.
	module   string
	fetches  []shipped
	findings []finding.Finding
}

// shipped is a fetch, and the main package of a binary that the image has from it.
type shipped struct {
	*fetch
	program string
}

const maxSuspects = 4

// identify finds the fetch that really holds a binary, and the version in it.
func (v *view) identify(ctx context.Context, origin Origin, binary finding.InImage) (*tool, error) {
	refusal := fixer.Refuse("/%s is not in what %s downloads; a script, a package or a build may bring it, so raise it by hand", strings.TrimPrefix(binary.File, "/"), v.where(origin.Instruction))
	for _, f := range origin.suspects[:min(len(origin.suspects), maxSuspects)] {
		p, versioned := placeOf(f, versionPattern())
		if !versioned {
			if f == origin.suspects[0] {
				refusal = fixer.Refuse("%s names no version number that could be raised; pin a release there", v.where(f.in))
			}
			continue
		}
		t := &tool{place: p, kind: KindInstall, name: p.name(), module: binary.Program, fetches: []shipped{{f, binary.ProgramPath}}}
		if _, err := rewrite(f.word, p.version, "0.0"); err != nil && f == origin.suspects[0] {
			refusal = fixer.Refuse("the version in %s cannot be changed: %s", v.where(f.in), err)
			continue
		}
		if f.isInstall() {
			return t, nil
		}
		a, err := v.Web.asset(ctx, f.address)
		if err != nil {
			return nil, err
		}
		if t.kind = KindURL; a != nil && slices.ContainsFunc(a.programs, func(p program) bool { return p.Path == binary.ProgramPath }) {
			return t, nil
		}
	}
	return nil, refusal
}

// packagesAt returns what the image would get from a version, or else why that cannot be used.
func (v *view) packagesAt(ctx context.Context, t *tool, version string) (packages []finding.Package, obstacle string, err error) {
	if t.kind == KindInstall {
		return v.requirementsAt(ctx, t, version)
	}
	for _, f := range t.fetches {
		address := respell(f.address, t.version, version)
		a, err := v.Web.asset(ctx, address)
		if err != nil || a == nil {
			return nil, "has no file " + path.Base(shown(address)), err
		}
		// A new major version changes the import path, but not the program's name.
		i := slices.IndexFunc(a.programs, func(p program) bool { return p.Path == f.program })
		if i < 0 {
			i = slices.IndexFunc(a.programs, func(p program) bool { return programName(p.Path) == programName(f.program) })
		}
		if i < 0 {
			return nil, "no longer holds " + programName(f.program), nil
		}
		packages = append(packages, a.programs[i].packages(version)...)
	}
	return packages, "", nil
}

func (v *view) manifest(ctx context.Context, t *tool, version string) (*modfile.File, error) {
	data, err := v.Modules.Manifest(ctx, t.module, "v"+version)
	if errors.Is(err, gotool.ErrNotServed) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	file, err := modfile.Parse("go.mod", data, nil)
	if err != nil {
		file, _ = modfile.ParseLax("go.mod", data, nil) // it may be for a later Go
	}
	return file, nil
}

func (v *view) requirementsAt(ctx context.Context, t *tool, version string) ([]finding.Package, string, error) {
	file, err := v.manifest(ctx, t, version)
	switch {
	case file == nil:
		return nil, "has no go.mod that can be read", err
	case len(file.Replace)+len(file.Exclude) > 0 && version != t.version:
		return nil, "has replace or exclude directives, which go install refuses", nil
	}
	packages := []finding.Package{goPackage(t.module, "v"+version)}
	for _, required := range file.Require {
		packages = append(packages, goPackage(required.Mod.Path, required.Mod.Version))
	}
	return packages, "", nil
}

// installable drops the versions that are retracted, and those that need a later Go than the stage's, and says if it did the latter.
func (v *view) installable(ctx context.Context, t *tool, versions []string) (kept []string, remark string, err error) {
	latest, err := v.manifest(ctx, t, versions[len(versions)-1])
	if latest == nil {
		return versions, "", err
	}
	versions = slices.DeleteFunc(versions, func(version string) bool {
		return slices.ContainsFunc(latest.Retract, func(r *modfile.Retract) bool {
			return compare(strings.TrimPrefix(r.Low, "v"), version) <= 0 && compare(version, strings.TrimPrefix(r.High, "v")) <= 0
		})
	})
	release := goOf(t.fetches[0].fetch)
	if release == "" {
		return versions, "", nil
	}
	end, _ := slices.BinarySearchFunc(versions, release, func(candidate, release string) int {
		file, fetchErr := v.manifest(ctx, t, candidate)
		if err = errors.Join(err, fetchErr); file != nil && file.Go != nil && version.Compare("go"+file.Go.Version, release) > 0 {
			return 1
		}
		return -1
	})
	if end < len(versions) {
		remark = "v" + versions[end] + " and later need a newer Go than " + v.where(t.fetches[0].in) + " has"
	}
	return versions[:end], remark, err
}

// goOf returns the latest Go that a stage's golang image can be, or "" if that is no limit.
func goOf(f *fetch) string {
	toolchain, _ := f.in.Variables.Get("GOTOOLCHAIN")
	image, _, _ := strings.Cut(f.in.Stage.Lineage()[0].Base.String(), "@")
	tag, isGo := strings.CutPrefix(path.Base(image), "golang:")
	release, _, _ := strings.Cut(tag, "-")
	if !isGo || !isStable(release) || !strings.Contains(release, ".") || strings.Contains(toolchain.String()+f.in.Text, "auto") {
		return ""
	}
	if strings.Count(release, ".") == 1 {
		release += ".999"
	}
	return "go" + release
}
