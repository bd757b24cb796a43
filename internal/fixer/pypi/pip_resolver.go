package pypi

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/tree"
)

// pipResolver resolves requirements from wheels alone: with uv, or with pip, which is slower, where no index has uv.
type pipResolver struct {
	job
	hasUV bool
	// stubs are versions without a wheel, for which an empty one stands in.
	stubs versions
}

func isPyproject(name string) bool { return path.Base(name) == pypi.PyprojectFile }

// lineOf spells an entry for pip, also one of Poetry's.
func lineOf(e pypi.Entry) string {
	if parsed, ok := pep.ParseRequirement(e.String()); ok && parsed.Name == e.Name {
		return e.String()
	}
	if pin := e.Constraint.Pin(); pin != "" {
		return e.Name + "==" + pin
	}
	return e.Name + ">=" + cmp.Or(e.Constraint.Floor(), "0")
}

// isWanted leaves out the unpinned extras and groups of a pyproject.toml that no test needs.
func isWanted(e pypi.Entry) bool {
	return e.Group+e.Extra == "" || pypi.IsTestName(e.Group+e.Extra) || e.Constraint.Pin() != ""
}

// resolve returns a pin for each package that the set installs under the limits.
func (r *pipResolver) resolve(ctx context.Context, set pypi.Set, limits []limit) ([]pypi.Entry, error) {
	lines, pins := map[bool]string{}, versions{}
	for _, e := range set.Entries {
		if !isWanted(e) {
			continue
		}
		if e.Constraint = constraintUnder(e, limits); e.OnlyLimits {
			e.Extras = ""
		}
		lines[e.OnlyLimits] += lineOf(e) + "\n"
		if pin := e.Constraint.Pin(); pin != "" {
			pins[e.Name] = append(pins[e.Name], pin)
		}
	}
	edits := tree.Edits{"requirements.in": newFile(lines[false]), "constraints.txt": newFile(lines[true]), "stubs/.keep": newFile("")}
	for {
		if err := r.Box.PutIn(homeOf(r.project), edits); err != nil {
			return nil, err
		}
		resolved, err := r.run(set)
		c, conflicts := errors.AsType[conflict](err)
		if !conflicts {
			return resolved, err
		}
		if edits, err = r.stubsFor(ctx, c, pins); err != nil || len(edits) == 0 {
			return nil, cmp.Or(err, error(c))
		}
	}
}

func (r *pipResolver) run(set pypi.Set) ([]pypi.Entry, error) {
	const common = `--only-binary :all: --find-links stubs -c constraints.txt`
	if !r.hasUV {
		report, err := r.shell(`cd "$home" && pip install --dry-run --ignore-installed --report report.json %s -r requirements.in >&2 && cat report.json`, common)
		if c, conflicts := errors.AsType[conflict](err); conflicts {
			return nil, c[max(0, strings.Index(string(c), "ERROR")):] // the progress before it names every package
		} else if err != nil {
			return nil, err
		}
		return parseReport(report)
	}
	scope := "--python-version " + r.catalog.minor() + ".99"
	if strings.Contains(set.Header, "--universal") || strings.Contains(set.Header, "uv export") {
		scope += " --universal"
	}
	output, err := r.shell(`cd "$home" && uv_like_pip compile --python "$home/tools" --no-header %s %s requirements.in`, scope, common)
	return pypi.ParseRequirements("", output).Entries, err
}

func parseReport(data string) ([]pypi.Entry, error) {
	var report struct {
		Install []struct {
			Metadata struct {
				Name, Version string
				Requires      []string `json:"requires_dist"`
			}
		}
	}
	if err := json.Unmarshal([]byte(data), &report); err != nil {
		return nil, fmt.Errorf("reading pip's report: %w", err)
	}
	var pins []pypi.Entry
	parents := map[string][]string{}
	for _, item := range report.Install {
		pin, ok := pep.ParseRequirement(item.Metadata.Name + "==" + item.Metadata.Version)
		if !ok {
			continue
		}
		pins = append(pins, pypi.Entry{Requirement: pin})
		for _, line := range item.Metadata.Requires {
			if child, ok := pep.ParseRequirement(line); ok && !strings.Contains(child.Marker, "extra") {
				parents[child.Name] = append(parents[child.Name], pin.Name)
			}
		}
	}
	for i := range pins {
		pins[i].Via = slices.Compact(slices.Sorted(slices.Values(parents[pins[i].Name])))
	}
	return pins, nil
}

// lackingWheels returns the packages for which uv or pip found none.
func (c conflict) lackingWheels() (names []string) {
	pattern := regexp.MustCompile("Wheels are required for `([\\w.-]+)`|([\\w.-]+)==\\S+ has no (?:usable )?wheels|No matching distribution found for ([\\w.-]+)")
	for _, match := range pattern.FindAllStringSubmatch(strings.Join(strings.Fields(string(c)), " "), -1) {
		names = append(names, pep.Normalize(match[1]+match[2]+match[3]))
	}
	return names
}

// stubsFor returns new stand-ins for the packages that lack wheels: for their pins, or else for all their releases without one.
func (r *pipResolver) stubsFor(ctx context.Context, c conflict, pins versions) (tree.Edits, error) {
	edits := tree.Edits{}
	for _, name := range c.lackingWheels() {
		wanted := pins[name]
		if wanted == nil {
			releases, err := r.catalog.releases(ctx, name)
			if err != nil {
				return nil, err
			}
			for _, release := range releases {
				if !slices.ContainsFunc(release.files, file.isWheel) {
					wanted = append(wanted, release.version)
				}
			}
		}
		for _, version := range wanted {
			if !r.stubs.has(name, version) {
				r.stubs[name] = append(r.stubs[name], version)
				filename, wheel := emptyWheel(name, version)
				edits["stubs/"+filename] = tree.NewFile(tree.Regular, wheel)
			}
		}
	}
	return edits, nil
}

func emptyWheel(name, version string) (filename string, data []byte) {
	stem := strings.ReplaceAll(name, "-", "_") + "-" + strings.ReplaceAll(version, "-", "_")
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for file, content := range map[string]string{
		"METADATA": fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version),
		"WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	} {
		w, _ := archive.Create(stem + ".dist-info/" + file) // writing to memory cannot fail
		_, _ = w.Write([]byte(content))
	}
	_ = archive.Close()
	return stem + "-py3-none-any.whl", out.Bytes()
}
