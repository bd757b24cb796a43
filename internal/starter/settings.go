package starter

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/starter/recipe"
	"github.com/caulk-project/caulk/internal/starter/source"
)

const settingsFile = "caulk.yaml"

// planSettings writes new settings, or adds a harness to those that exist.
func (f *findings) planSettings(out *output, existing saved, added source.Harness, force bool) error {
	isC := source.IsC(added.Path) || source.IsCXX(added.Path)
	if isC && isNative(f.builds[0]) {
		first := slices.IndexFunc(f.builds, func(b recipe.Build) bool { return !isNative(b) })
		f.builds[0], f.builds[first] = f.builds[first], f.builds[0]
	}
	others := slices.DeleteFunc(slices.Clone(f.harnesses), func(h recipe.Harness) bool { return h.Source == added.Path })
	var plan recipe.Recipe
	if !isNative(f.builds[0]) {
		plan = recipe.Write(f.index, f.builds[0], others)
		plan.Build = append(plan.Build, recipe.Lines(others, len(others) == 1 && !isC)...)
	}
	harness := recipe.NewHarness(added.Path, others)
	link := plan.Link(harness, added.Body)
	if existing.name == "" || force && added.Path == "" {
		if isC {
			plan.Build = append(plan.Build, link...)
		} else if added.Path != "" && len(others) == 0 {
			plan.Build = nil // it would leave no harness
		}
		return out.add(cmp.Or(existing.name, settingsFile), render(f.builds[0], plan), true)
	}
	content := string(existing.data)
	if isC {
		var err error
		if content, err = withHarness(existing, harness, others, plan.Build, link); err != nil {
			return err
		}
	}
	return out.add(existing.name, content, true)
}

func render(build recipe.Build, plan recipe.Recipe) string {
	var out strings.Builder
	out.WriteString("# Settings for caulk, which finds and fixes security holes: run `caulk hunt .`\nversion: 1\n")
	switch {
	case isNative(build):
		fmt.Fprintf(&out, "\n# caulk finds the fuzz targets and the tests of a %s project by itself.\n", path.Base(build.File))
	case len(plan.Test) == 0:
		out.WriteString("\n# No tests that run offline were found. Name them here, and every patch must pass them.\n# test: make check\n")
	case plan.Online != "":
		fmt.Fprintf(&out, "\n# Patches are tested offline, and %s seems to need the network.\n# Leave such tests out, and turn this on.\n# test:\n", plan.Online)
		writeList(&out, "#   - ", plan.Test)
	default:
		out.WriteString("\n# Every patch must pass these.\ntest:\n")
		writeList(&out, "  - ", plan.Test)
	}
	if len(plan.Build) > 0 {
		out.WriteString("\nfuzz:\n  # This runs offline, on a copy. Each program that it leaves in $OUT is a harness.\n")
		out.WriteString("  # `caulk init --harness FUNCTION` writes one more, and adds its line at the end.\n")
		out.WriteString(joinLines(append([]string{"  build: |"}, indented("    ", plan.Build)...)))
	}
	return out.String()
}

func writeList(out *strings.Builder, prefix string, items []string) {
	for _, item := range items {
		var same string
		if yaml.Unmarshal([]byte(item), &same) != nil || same != item {
			item = "'" + strings.ReplaceAll(item, "'", "''") + "'"
		}
		out.WriteString(prefix + item + "\n")
	}
}

func indented(indent string, lines []string) []string {
	moved := make([]string, len(lines))
	for i, line := range lines {
		if line != "" {
			moved[i] = indent + line
		}
	}
	return moved
}

func joinLines(lines []string) string { return strings.Join(lines, "\n") + "\n" }
