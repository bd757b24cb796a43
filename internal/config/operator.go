package config

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/tree"
)

// Operator holds the settings of the person who runs caulk. They are trusted.
type Operator struct {
	Version    int        `yaml:"version"`
	Isolation  string     `yaml:"isolation"`
	Containers Containers `yaml:"containers"`
	MicroVM    MicroVM    `yaml:"microvm"`
	// Offline keeps caulk and its sandboxes from every public address.
	Offline    bool       `yaml:"offline"`
	Egress     Egress     `yaml:"egress"`
	Limits     Limits     `yaml:"limits"`
	Advisories Advisories `yaml:"advisories"`
	Images     Images     `yaml:"images"`
	// EditCIVersions lets caulk's own code raise the version of Go, and of its linter, in CI files.
	EditCIVersions bool `yaml:"edit_ci_versions"`
	// ProtectedPaths adds to the paths that no change may touch.
	ProtectedPaths []string   `yaml:"protected_paths"`
	VEX            []string   `yaml:"vex"`
	Repositories   []Override `yaml:"repositories"`
	// Models are by name. The one named default serves every role that names no other.
	Models map[string]Model `yaml:"models"`
	Agents Agents           `yaml:"agents"`
	// MinReleaseAge keeps fixes from versions that are younger.
	MinReleaseAge Duration         `yaml:"min_release_age"`
	Forges        map[string]Forge `yaml:"forges"`
	PullRequests  PullRequests     `yaml:"pull_requests"`
	Fleet         Fleet            `yaml:"fleet"`
	Dashboard     Dashboard        `yaml:"dashboard"`

	// File is where the settings came from; empty if there is no file.
	File string `yaml:"-"`
}

// Egress names what sandboxes with a network may and may not reach.
type Egress struct {
	Allow   []string `yaml:"allow"`
	Deny    []string `yaml:"deny"`
	Presets []string `yaml:"presets"`
	// Inspect ends TLS at the gate, which then lets sandboxes only read the presets' registries.
	Inspect    bool             `yaml:"inspect"`
	Controller ControllerEgress `yaml:"controller"`
}

// ControllerEgress names what caulk itself may and may not reach.
type ControllerEgress struct {
	Allow []string `yaml:"allow"`
	Deny  []string `yaml:"deny"`
}

// Containers says what runs the container and gvisor levels.
type Containers struct {
	Driver string `yaml:"driver"`
	// System is the image that stands in for the host's system.
	System string `yaml:"system"`
}

// MicroVM says how virtual machines are made.
type MicroVM struct {
	Driver  string `yaml:"driver"`
	Kernel  string `yaml:"kernel"`
	Modules string `yaml:"modules"`
	Tools   string `yaml:"tools"`
	CPUs    uint8  `yaml:"cpus"`
	// Images are patterns for what a machine's Docker daemon may pull, besides Docker's library and what the repository's Dockerfiles name.
	Images []string `yaml:"images"`
}

// Limits bound each sandbox. A zero field takes the default.
type Limits struct {
	Memory    Size     `yaml:"memory"`
	Disk      Size     `yaml:"disk"`
	Output    Size     `yaml:"output"`
	Processes uint16   `yaml:"processes"`
	Timeout   Duration `yaml:"timeout"`
}

// Images says how container images are reached.
type Images struct {
	// Mirrors maps a registry's name to the one that is asked instead, which may end in a path.
	Mirrors map[string]string `yaml:"mirrors"`
}

// Advisories says where advisory records come from.
type Advisories struct {
	Source     string   `yaml:"source"`
	URL        string   `yaml:"url"`
	StaleAfter Duration `yaml:"stale_after"`
}

// Override holds repository settings for the repositories that Match.
type Override struct {
	Match      string `yaml:"match"`
	Repository `yaml:",inline"`
}

// LoadOperator reads file, or the default file if file is empty. Only the
// default may be missing.
func LoadOperator(file string, dirs Dirs) (Operator, error) {
	settings := Operator{File: cmp.Or(file, dirs.defaultSettings())}
	if settings.File == "" {
		err := settings.check()
		return settings, err
	}
	data, err := ReadFile(settings.File, maxSettingsBytes)
	if err != nil {
		return Operator{}, err
	}
	if err := Decode(settings.File, data, &settings); err != nil {
		return Operator{}, err
	}
	for i, name := range settings.VEX {
		settings.VEX[i] = settings.path(name)
	}
	for _, name := range []*string{&settings.MicroVM.Kernel, &settings.MicroVM.Modules, &settings.MicroVM.Tools} {
		*name = settings.path(*name)
	}
	for name, model := range settings.Models {
		model.Key.File = settings.path(model.Key.File)
		for header, value := range model.Headers {
			value.File = settings.path(value.File)
			model.Headers[header] = value
		}
		if strings.Contains(model.CLI.Program, "/") {
			model.CLI.Program = settings.path(model.CLI.Program)
		}
		settings.Models[name] = model
	}
	err = settings.check()
	return settings, err
}

// path resolves a name in the settings, which starts from their file or from ~/.
func (o *Operator) path(name string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return filepath.Join(home, name[2:])
	}
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(o.File), name)
}

func (o *Operator) check() error {
	for _, pattern := range o.ProtectedPaths {
		if !doublestar.ValidatePattern(pattern) {
			return fault.Input("%s: protected_paths: %q is not a valid pattern; write it like deploy/**", o.File, pattern)
		}
	}
	for _, pattern := range o.MicroVM.Images {
		if !doublestar.ValidatePattern(pattern) {
			return fault.Input("%s: microvm.images: %q is not a valid pattern; write it like registry.example.com/team/**", o.File, pattern)
		}
	}
	for i := range o.Repositories {
		override := &o.Repositories[i]
		if override.Match == "" || !doublestar.ValidatePattern(override.Match) {
			return fault.Input("%s: each entry of repositories needs a pattern, such as `match: example.com/acme/*`", o.File)
		}
		if err := override.normalize(o.File); err != nil {
			return err
		}
		override.Orders, override.Instructions = override.Instructions, nil
		for dir, project := range override.Projects {
			project.Orders, project.Instructions = project.Instructions, nil
			override.Projects[dir] = project
		}
	}
	return cmp.Or(o.settleForges(), o.settleFleet(), o.settleDashboard())
}

// For reads a checkout's settings, and lays the operator's over them. Its name is asked for only if that matters.
func (o Operator) For(files tree.Tree, scope string, name func() string) (Repository, error) {
	own, err := LoadRepository(files, scope)
	if err != nil || len(o.Repositories) == 0 {
		return own, err
	}
	return o.Apply(name(), own), nil
}

// Apply lays the operator's entries for the named repository over its own settings.
func (o Operator) Apply(name string, own Repository) Repository {
	for _, override := range o.Repositories {
		if Matches(name, override.Match) {
			own = own.overlaid(override.Repository)
		}
	}
	return own
}
