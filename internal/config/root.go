package config

import (
	"errors"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

// Root says what a project's sandboxes run on. The zero value is the host's system.
type Root struct {
	// Packages are Debian's.
	Packages []string `yaml:"packages" json:"packages,omitempty"`
	Image    string   `yaml:"image" json:"image,omitempty"`
	// Built has paths from the directory of its settings, until RootFor.
	Built RootBuild `yaml:"dockerfile" json:"dockerfile,omitzero"`
}

// RootBuild is a Dockerfile that gives a root.
type RootBuild ImageBuild

// UnmarshalYAML also takes a bare path.
func (b *RootBuild) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		b.Dockerfile = node.Value
	} else if err := node.Decode((*ImageBuild)(b)); err != nil {
		return err
	}
	if b.Dockerfile = strings.TrimSpace(b.Dockerfile); b.Dockerfile == "" {
		return atLine(node, errors.New("dockerfile needs a path, or `file:` with any of `context:`, `target:` and `args:`"))
	}
	return nil
}

// RootFor returns the root in effect for dir, with the tree's paths.
func (r Repository) RootFor(dir string) Root {
	for _, layer := range slices.Backward(r.Layers(dir)) {
		if layer.IsHost() {
			continue
		}
		root := layer.Root
		for _, name := range []*string{&root.Built.Dockerfile, &root.Built.Context} {
			if *name != "" {
				*name = path.Join(layer.Dir, strings.ReplaceAll(*name, `\`, "/"))
			}
		}
		return root
	}
	return Root{}
}

// IsBuilt reports whether a Dockerfile gives the root.
func (r Root) IsBuilt() bool { return r.Built.Dockerfile != "" }

// IsHost reports whether the project names no root of its own.
func (r Root) IsHost() bool { return r.Image == "" && len(r.Packages) == 0 && !r.IsBuilt() }

// packageName matches no option, pattern, path or request to remove a package.
var packageName = text.Pattern(`^[a-z0-9][a-z0-9+.-]*[a-z0-9+]$`)

// CheckPackages makes sure that each name is that of a Debian package.
func CheckPackages(names []string) error {
	for _, name := range names {
		if !packageName().MatchString(name) {
			return fault.Input("packages: %q is not the name of a Debian package; write names such as zlib1g-dev", text.Shorten(name, 80))
		}
	}
	return nil
}

// normalized also takes several packages in one entry.
func (r Root) normalized(file string) (Root, error) {
	r.Packages = strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(r.Packages, " "), ",", " ")))
	if err := CheckPackages(r.Packages); err != nil {
		return r, fault.Input("%s: %w", file, err)
	}
	if r.Image = strings.TrimSpace(r.Image); r.Image != "" && len(r.Packages) > 0 {
		return r, fault.Input("%s: both image and packages are set; keep one, or install the packages in the image", file)
	}
	if r.IsBuilt() && (r.Image != "" || len(r.Packages) > 0) {
		return r, fault.Input("%s: dockerfile is set beside image or packages; keep one", file)
	}
	return r, nil
}
