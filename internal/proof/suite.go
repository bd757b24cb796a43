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
	Dir         string
	Build, Test string
	Env         []string
}

// Suites decides what checks each project. A command in the settings replaces
// the usual one for every project at or below its directory, and runs once, there.
func Suites(projects []Project, settings config.Repository) []Suite {
	type draft struct {
		lines  map[string][]string
		covers []string
		env    []string
	}
	drafts := map[string]*draft{}
	for _, project := range projects {
		layers := append([]config.Layer{{Dir: project.Dir, Project: config.Project{Build: []string{project.Build}, Test: []string{project.Test}}}}, settings.Layers(project.Dir)...)
		for _, name := range []string{Build, Test, Lint} {
			dir, lines := innermost(layers, name)
			if lines == nil {
				continue
			}
			if drafts[dir] == nil {
				drafts[dir] = &draft{lines: map[string][]string{}}
			}
			d := drafts[dir]
			if d.lines[name] = lines; !slices.Contains(d.covers, project.Dir) {
				d.covers = append(d.covers, project.Dir)
			}
			if dir == project.Dir {
				d.env = project.Env
			}
		}
	}
	var suites []Suite
	for _, dir := range slices.Sorted(maps.Keys(drafts)) {
		suite := Suite{Dir: dir, Covers: drafts[dir].covers, Env: slices.Clone(drafts[dir].env)}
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
