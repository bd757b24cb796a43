package proof

import (
	"maps"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
)

// Suite is the checks that run in one directory, in one sandbox.
type Suite struct {
	Dir    string
	Env    []string
	Checks []Check
	// Covers are the directories of the projects that the suite checks.
	Covers []string
}

// Check is one step of a suite.
type Check struct {
	Name     string
	Commands []Command
}

// Command is a shell line, and the directory that it runs in.
type Command struct {
	Dir, Line string
	// Ready belongs to a service.
	Ready string
}

func (c Check) String() string {
	lines := make([]string, len(c.Commands))
	for i, command := range c.Commands {
		lines[i] = command.Line
	}
	return strings.Join(lines, " && ")
}

// Project is a directory with its ecosystem's usual commands.
type Project struct {
	Dir string
	// Tool is the package manager, and empty for Go.
	Tool string
	// Each command may be empty.
	Install, Build, Test string
	Env                  []string
}

// Suites decides what checks each project. A command in the settings runs once,
// in its directory, for every project at or below it. It replaces their usual
// commands, unless it is another project's own: `go test ./...` enters no inner module.
func Suites(projects []Project, settings config.Repository) []Suite {
	type draft struct {
		lines  map[string][]string
		covers []string
	}
	drafts, envs := map[string]*draft{}, map[string][]string{}
	for _, project := range projects {
		envs[project.Dir] = project.Env
	}
	for _, project := range projects {
		use := func(name, dir string, lines []string) {
			if drafts[dir] == nil {
				drafts[dir] = &draft{lines: map[string][]string{}}
			}
			d := drafts[dir]
			if d.lines[name] = lines; len(d.covers) == 0 || d.covers[len(d.covers)-1] != project.Dir {
				d.covers = append(d.covers, project.Dir)
			}
		}
		for name, usual := range map[string]string{Build: project.Build, Test: project.Test, Lint: ""} {
			dir, lines := innermost(settings.Layers(project.Dir), name)
			if lines != nil {
				use(name, dir, lines)
			}
			if _, isProject := envs[dir]; usual != "" && (lines == nil || isProject && dir != project.Dir) {
				use(name, project.Dir, []string{usual})
			}
		}
	}
	var suites []Suite
	for _, dir := range slices.Sorted(maps.Keys(drafts)) {
		suite := Suite{Dir: dir, Covers: drafts[dir].covers, Env: slices.Clone(envs[dir])}
		suite.compose(drafts[dir].lines, settings.Layers(dir))
		suites = append(suites, suite)
	}
	return suites
}

func innermost(layers []config.Layer, name string) (dir string, lines []string) {
	for _, layer := range slices.Backward(layers) {
		if lines := map[string][]string{Build: layer.Build, Test: layer.Test, Lint: layer.Lint}[name]; len(lines) > 0 {
			return layer.Dir, lines
		}
	}
	return "", nil
}

// compose adds up the environment, setup and services of all layers.
func (s *Suite) compose(lines map[string][]string, layers []config.Layer) {
	commands := map[string][]Command{}
	for name, lines := range lines {
		for _, line := range lines {
			commands[name] = append(commands[name], Command{Dir: s.Dir, Line: line})
		}
	}
	for _, layer := range layers {
		for _, name := range slices.Sorted(maps.Keys(layer.Env)) {
			s.Env = append(s.Env, name+"="+layer.Env[name])
		}
		for _, line := range layer.Setup {
			commands[Setup] = append(commands[Setup], Command{Dir: layer.Dir, Line: line})
		}
		for _, service := range layer.Services {
			if commands[Test] != nil {
				commands[Services] = append(commands[Services], Command{layer.Dir, service.Run, service.Ready})
			}
		}
	}
	for _, name := range []string{Setup, Build, Services, Test, Lint} {
		if commands[name] != nil {
			s.Checks = append(s.Checks, Check{name, commands[name]})
		}
	}
}

// NeedsNetwork reports whether the suite has a setup, the only step that gets one.
func (s Suite) NeedsNetwork() bool { return s.Checks[0].Name == Setup }
