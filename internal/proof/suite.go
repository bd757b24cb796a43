package proof

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
)

// Suite is the checks that run in one directory, in one sandbox.
type Suite struct {
	// Tool is empty for Go's suite, and for one with commands from the settings, which all tools share.
	ProjectKey
	Env    []string
	Checks []Check
	Covers []ProjectKey
}

// ProjectKey tells projects, and suites, apart.
type ProjectKey struct{ Dir, Tool string }

// Compare orders keys by directory, and then by tool.
func (k ProjectKey) Compare(other ProjectKey) int {
	return cmp.Or(strings.Compare(k.Dir, other.Dir), strings.Compare(k.Tool, other.Tool))
}

// LogDir is where the suite's logs go, below those of a proof.
func (s Suite) LogDir() string {
	return path.Join(SuiteDir(s.Dir), strings.NewReplacer(" ", "-", "/", "-").Replace(s.Tool))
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

// Key returns the project's key.
func (p Project) Key() ProjectKey { return ProjectKey{p.Dir, p.Tool} }

// Suites decides what checks each project. A command in the settings runs once,
// in its directory, for every project at or below it. It replaces their usual
// commands, unless it is another project's own: `go test ./...` enters no inner module.
func Suites(projects []Project, settings config.Repository) []Suite {
	drafts := drafts{}
	for _, project := range projects {
		layers := settings.Layers(project.Dir)
		own := project.Key()
		if slices.ContainsFunc([]string{Build, Test, Lint}, func(name string) bool { dir, _ := innermost(layers, name); return dir == project.Dir }) {
			own.Tool = ""
		}
		for _, step := range [][2]string{{Build, project.Build}, {Test, project.Test}, {Lint, ""}} {
			name, usual := step[0], step[1]
			dir, lines := innermost(layers, name)
			if lines != nil {
				drafts.covering(ProjectKey{Dir: dir}, project, settings).lines[name] = lines
			}
			isInner := dir != project.Dir && slices.ContainsFunc(projects, func(other Project) bool { return other.Dir == dir })
			if usual != "" && (lines == nil || isInner) {
				d := drafts.covering(own, project, settings)
				d.lines[name] = append(d.lines[name], usual)
			}
		}
		if project.Install != "" && project.Build+project.Test == "" {
			drafts.covering(own, project, settings)
		}
	}
	var suites []Suite
	for _, d := range drafts {
		commands := map[string][]Command{Install: d.installs}
		for name, lines := range d.lines {
			commands[name] = commandsIn(d.Dir, lines)
		}
		d.compose(commands, settings.Layers(d.Dir), commands[Test] != nil)
		suites = append(suites, d.Suite)
	}
	slices.SortFunc(suites, func(a, b Suite) int { return a.Compare(b.ProjectKey) })
	return suites
}

type draft struct {
	Suite
	lines    map[string][]string
	installs []Command
}

type drafts map[ProjectKey]*draft

// covering returns a suite's draft, having made it cover the project.
func (all drafts) covering(key ProjectKey, project Project, settings config.Repository) *draft {
	if all[key] == nil {
		all[key] = &draft{Suite: Suite{ProjectKey: key}, lines: map[string][]string{}}
	}
	d := all[key]
	if slices.Contains(d.Covers, project.Key()) {
		return d
	}
	d.Covers = append(d.Covers, project.Key())
	if project.Dir == key.Dir || project.Tool != "" {
		d.Env = append(d.Env, project.Env...)
	}
	if project.Install == "" {
		return d
	}
	lines := []string{project.Install}
	if own := settings.Layers(project.Dir); own[len(own)-1].Dir == project.Dir && len(own[len(own)-1].Install) > 0 {
		lines = own[len(own)-1].Install
	}
	for _, line := range lines {
		if command := (Command{Dir: project.Dir, Line: line}); !slices.Contains(d.installs, command) {
			d.installs = append(d.installs, command)
		}
	}
	return d
}

func innermost(layers []config.Layer, name string) (dir string, lines []string) {
	for _, layer := range slices.Backward(layers) {
		if lines := map[string][]string{Install: layer.Install, Build: layer.Build, Test: layer.Test, Lint: layer.Lint}[name]; len(lines) > 0 {
			return layer.Dir, lines
		}
	}
	return "", nil
}

// OwnSuite returns the commands that the settings give a directory, without any ecosystem's usual ones.
func OwnSuite(settings config.Repository, dir string) Suite {
	s, layers, commands := Suite{ProjectKey: ProjectKey{Dir: dir}}, settings.Layers(dir), map[string][]Command{}
	for _, name := range []string{Install, Build, Test} {
		in, lines := innermost(layers, name)
		commands[name] = commandsIn(in, lines)
	}
	s.compose(commands, layers, true)
	return s
}

func commandsIn(dir string, lines []string) (commands []Command) {
	for _, line := range lines {
		commands = append(commands, Command{Dir: dir, Line: line})
	}
	return commands
}

// compose adds the environment and setup of all layers to commands, and their services if those are needed.
func (s *Suite) compose(commands map[string][]Command, layers []config.Layer, withServices bool) {
	for _, layer := range layers {
		for _, name := range slices.Sorted(maps.Keys(layer.Env)) {
			s.Env = append(s.Env, name+"="+layer.Env[name])
		}
		commands[Setup] = append(commands[Setup], commandsIn(layer.Dir, layer.Setup)...)
		for _, service := range layer.Services {
			if withServices {
				commands[Services] = append(commands[Services], Command{layer.Dir, service.Run, service.Ready})
			}
		}
	}
	for _, name := range []string{Install, Setup, Build, Services, Test, Lint} {
		if commands[name] != nil {
			s.Checks = append(s.Checks, Check{name, commands[name]})
		}
	}
}

// NeedsNetwork reports whether the suite has a step that gets one.
func (s Suite) NeedsNetwork() bool { return s.Checks[0].isOnline() }

func (c Check) isOnline() bool { return c.Name == Install || c.Name == Setup }

// step returns a check of the suite as a step that has not been reached.
func (s Suite) step(check Check) Step {
	step := NotReached(check.Name, s.Dir, check.String())
	step.Tool = s.Tool
	return step
}
