package config

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/tree"
)

// Repository holds a repository's caulk.yaml. It is untrusted, and so has no
// field for egress, limits, isolation or protected paths.
type Repository struct {
	Version int `yaml:"version" json:"-"`
	Project `yaml:",inline"`
	// Projects holds the settings of a monorepo's parts, by directory.
	Projects map[string]Project `yaml:"projects" json:"projects,omitempty"`
	// Source counts only in a folder that the operator named.
	Source Source `yaml:"source" json:"source,omitzero"`
}

// Project says how the code in one directory is checked. Commands are shell
// lines that run in that directory.
type Project struct {
	// Install replaces the usual command of a package manager in this very directory.
	Install  []string          `yaml:"install" json:"install,omitempty"`
	Setup    []string          `yaml:"setup" json:"setup,omitempty"`
	Build    []string          `yaml:"build" json:"build,omitempty"`
	Test     []string          `yaml:"test" json:"test,omitempty"`
	Lint     []string          `yaml:"lint" json:"lint,omitempty"`
	Env      map[string]string `yaml:"env" json:"env,omitempty"`
	Services []Service         `yaml:"services" json:"services,omitempty"`
	Ignore   []Ignore          `yaml:"ignore" json:"ignore,omitempty"`
	// Builds are the images to build and scan, with paths from this directory. Without any, every Dockerfile is one.
	Builds []ImageBuild `yaml:"builds" json:"builds,omitempty"`
	Root   `yaml:",inline"`
	Fuzz   Fuzz `yaml:"fuzz" json:"fuzz,omitzero"`
	App    *App `yaml:"app" json:"app,omitempty"`
	// Instructions are the repository's own, and Orders those of the operator's entries for it.
	Instructions Instructions `yaml:"instructions" json:"instructions,omitempty"`
	Orders       Instructions `yaml:"-" json:"operator_instructions,omitempty"`
}

// Service is a command that runs beside the tests.
type Service struct {
	Run string `yaml:"run" json:"run"`
	// Ready is repeated until it succeeds. Without it, the service is ready
	// once it listens on a port.
	Ready string `yaml:"ready" json:"ready,omitempty"`
}

// UnmarshalYAML also takes a bare command.
func (s *Service) UnmarshalYAML(node *yaml.Node) error {
	type fields Service
	if node.Kind == yaml.ScalarNode {
		s.Run = node.Value
	} else if err := node.Decode((*fields)(s)); err != nil {
		return err
	}
	if s.Run == "" {
		return atLine(node, errors.New("a service needs `run:`, the command that starts it"))
	}
	return nil
}

// Ignore sets a finding aside until the end of the day it Expires.
type Ignore struct {
	ID      string `yaml:"id" json:"id"`
	Package string `yaml:"package" json:"package,omitempty"`
	Reason  string `yaml:"reason" json:"reason"`
	Expires Date   `yaml:"expires" json:"expires,omitempty"`
}

// UnmarshalYAML refuses an entry that does not say why.
func (i *Ignore) UnmarshalYAML(node *yaml.Node) error {
	type fields Ignore
	if node.Kind == yaml.MappingNode {
		if err := node.Decode((*fields)(i)); err != nil {
			return err
		}
	}
	if i.ID = strings.TrimSpace(i.ID); i.ID == "" || strings.TrimSpace(i.Reason) == "" {
		return atLine(node, errors.New("an ignore entry needs `id:` and `reason:`, and may have `expires:`"))
	}
	return nil
}

// IsSettingsFile reports whether a file name is caulk.yaml as people spell it.
func IsSettingsFile(base string) bool {
	return strings.EqualFold(base, "caulk.yaml") || strings.EqualFold(base, "caulk.yml")
}

// LoadRepository reads the caulk.yaml at the root of files and, as a project,
// the one in scope.
func LoadRepository(files tree.Tree, scope string) (Repository, error) {
	var settings Repository
	found := map[string]string{}
	for _, name := range files.Paths() {
		if dir := path.Dir(name); (dir == "." || dir == scope) && IsSettingsFile(path.Base(name)) {
			if found[dir] != "" {
				return Repository{}, fault.Input("both %s and %s exist; keep one", found[dir], name)
			}
			found[dir] = name
		}
	}
	for _, dir := range slices.Compact([]string{".", scope}) {
		if found[dir] == "" {
			continue
		}
		part, err := readRepository(files, found[dir])
		if err != nil {
			return Repository{}, err
		}
		settings = settings.overlaid(part.movedTo(dir))
	}
	return settings, nil
}

func readRepository(files tree.Tree, name string) (Repository, error) {
	data, err := files.Read(name, maxSettingsBytes)
	if err != nil {
		return Repository{}, fault.Input("%w", err)
	}
	var settings Repository
	if err := Decode(name, data, &settings); err != nil {
		return Repository{}, err
	}
	return settings, settings.normalize(name)
}

func (r *Repository) normalize(file string) (err error) {
	projects := make(map[string]Project, len(r.Projects))
	if r.Root, err = r.normalized(file); err != nil {
		return err
	}
	for dir, project := range r.Projects {
		if project.Root, err = project.normalized(file); err != nil {
			return err
		}
		clean := path.Clean(strings.ReplaceAll(dir, `\`, "/"))
		if clean == "." {
			r.Project = r.Project.overlaid(project)
		} else if err := tree.CheckPath(clean); err != nil {
			return fault.Input("%s: projects: %w; name a directory relative to the file", file, err)
		} else {
			projects[clean] = project
		}
	}
	r.Projects = projects
	for _, project := range append(slices.Collect(maps.Values(projects)), r.Project) {
		if slices.ContainsFunc(project.Builds, func(b ImageBuild) bool { return b.Dockerfile == "" }) {
			return fault.Input("%s: builds: each entry needs `file:`, the path of a Dockerfile", file)
		}
		if err := project.App.Check(file); err != nil {
			return err
		}
		for name := range project.Env {
			if name == "" || strings.ContainsAny(name, "=\x00") {
				return fault.Input("%s: env: %q is not a variable name; write entries as NAME: value", file, name)
			}
		}
	}
	return nil
}

func (r Repository) movedTo(dir string) Repository {
	if dir == "." {
		return r
	}
	moved := Repository{Projects: map[string]Project{dir: r.Project}, Source: r.Source}
	for inner, project := range r.Projects {
		moved.Projects[path.Join(dir, inner)] = project
	}
	return moved
}

func (r Repository) overlaid(top Repository) Repository {
	merged := Repository{Project: r.Project.overlaid(top.Project), Projects: map[string]Project{}, Source: cmp.Or(top.Source, r.Source)}
	maps.Copy(merged.Projects, r.Projects)
	for dir, project := range top.Projects {
		merged.Projects[dir] = merged.Projects[dir].overlaid(project)
	}
	return merged
}

func (p Project) overlaid(top Project) Project {
	env := map[string]string{}
	maps.Copy(env, p.Env)
	maps.Copy(env, top.Env)
	if top.IsHost() {
		top.Root = p.Root
	}
	return Project{
		Root: top.Root, Fuzz: p.Fuzz.overlaid(top.Fuzz), App: cmp.Or(top.App, p.App),
		Install: orElse(top.Install, p.Install), Setup: orElse(top.Setup, p.Setup), Build: orElse(top.Build, p.Build),
		Test: orElse(top.Test, p.Test), Lint: orElse(top.Lint, p.Lint),
		Services: orElse(top.Services, p.Services), Builds: orElse(top.Builds, p.Builds),
		Env: env, Ignore: slices.Concat(p.Ignore, top.Ignore),
		Instructions: p.Instructions.joined(top.Instructions), Orders: p.Orders.joined(top.Orders),
	}
}

func orElse[T any](first, second []T) []T {
	if len(first) > 0 {
		return first
	}
	return second
}

// Layer is the settings written for one directory.
type Layer struct {
	Dir string
	Project
}

// Layers returns the settings that apply to dir, outermost first.
func (r Repository) Layers(dir string) []Layer {
	var layers []Layer
	for ; dir != "." && dir != "/"; dir = path.Dir(dir) {
		if project, ok := r.Projects[dir]; ok {
			layers = append(layers, Layer{dir, project})
		}
	}
	layers = append(layers, Layer{".", r.Project})
	slices.Reverse(layers)
	return layers
}

// For returns the settings in effect for dir: each layer over the one outside it.
func (r Repository) For(dir string) Project {
	var merged Project
	for _, layer := range r.Layers(dir) {
		merged = merged.overlaid(layer.Project)
	}
	return merged
}

// AllBuilds returns the builds of every layer with the tree's paths, the first for each Dockerfile.
func (r Repository) AllBuilds() []ImageBuild {
	var builds []ImageBuild
	for _, dir := range append([]string{"."}, slices.Sorted(maps.Keys(r.Projects))...) {
		layers := r.Layers(dir)
		inTree := func(name string) string { return path.Join(dir, strings.ReplaceAll(name, `\`, "/")) }
		for _, build := range layers[len(layers)-1].Builds {
			if build.Dockerfile = inTree(build.Dockerfile); build.Context != "" {
				build.Context = inTree(build.Context)
			}
			if !slices.ContainsFunc(builds, func(other ImageBuild) bool { return other.Dockerfile == build.Dockerfile }) {
				builds = append(builds, build)
			}
		}
	}
	return builds
}
