// Package role defines what agents are for. A role is a file in prompts/, with
// its tools, isolation and limits above its prompt, and a typed result.
package role

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// Submit is the tool that takes a role's result.
const Submit = "submit"

//go:embed prompts
var files embed.FS

// Definition is a role's file.
type Definition struct {
	Name string `yaml:"-"`
	// Tools is empty for a role that only reads its brief and answers.
	Tools []string `yaml:"tools"`
	// Isolation is the least level of its sandbox.
	Isolation sandbox.Level      `yaml:"isolation"`
	Limits    config.AgentLimits `yaml:"limits"`
	// Submit describes that tool. With Many, the work goes on after a submission is accepted.
	Submit string `yaml:"submit"`
	Many   bool   `yaml:"many"`
	Prompt string `yaml:"-"`
}

// Role is a Definition whose result is a T.
type Role[T any] struct{ Definition }

// The roles. Each is read at its first use, since every start of caulk would pay for it.
var (
	Recon      = lazily[Survey]("recon")
	Harness    = lazily[NewHarness]("harness")
	Seeder     = lazily[Seeds]("seeder")
	Finder     = lazily[Find]("finder")
	Judge      = lazily[Ruling]("judge")
	Reporter   = lazily[Analysis]("reporter")
	Grader     = lazily[Grade]("grader")
	Patcher    = lazily[Change]("patcher")
	Challenger = lazily[Find]("challenger")
	Reviewer   = lazily[Review]("reviewer")
	Repairer   = lazily[Change]("repairer")
	CIRepairer = lazily[Diagnosis]("ci-repairer")
	Teacher    = lazily[Lessons]("teacher")
	Hunter     = lazily[Incident]("hunter")
)

// All returns every role.
func All() []Definition {
	return []Definition{
		Recon().Definition, Harness().Definition, Seeder().Definition, Finder().Definition, Judge().Definition, Reporter().Definition, Grader().Definition,
		Patcher().Definition, Challenger().Definition, Reviewer().Definition, Repairer().Definition, CIRepairer().Definition, Teacher().Definition, Hunter().Definition,
	}
}

// Names returns those of all roles.
func Names() (names []string) {
	for _, d := range All() {
		names = append(names, d.Name)
	}
	return names
}

// Exists reports whether a role has the name.
func Exists(name string) bool { return slices.Contains(Names(), name) }

func lazily[T any](name string) func() Role[T] {
	return sync.OnceValue(func() Role[T] { return load[T](name) })
}

// load panics on a file that is broken, as every test would show.
func load[T any](name string) Role[T] {
	file, err := files.ReadFile("prompts/" + name + ".md")
	rules, _ := files.ReadFile("prompts/common.md")
	head, prompt, _ := strings.Cut(strings.TrimPrefix(string(file), "---\n"), "\n---\n")
	d := Definition{Name: name, Prompt: fmt.Sprintf("Your role: %s.\n\n%s\n%s", name, prompt, strings.TrimSpace(string(rules)))}
	decoder := yaml.NewDecoder(strings.NewReader(head))
	if decoder.KnownFields(true); err == nil {
		err = decoder.Decode(&d)
	}
	if err != nil {
		panic(fmt.Errorf("the role %s: %w", name, err))
	}
	return Role[T]{d}
}
