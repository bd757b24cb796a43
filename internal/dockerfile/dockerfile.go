// Package dockerfile reads a Dockerfile so that it can be edited: every
// expanded word knows where each of its bytes is written.
package dockerfile

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

// IsName reports whether a file of this name is a Dockerfile.
func IsName(base string) bool {
	base = strings.ToLower(base)
	if slices.Contains([]string{".dockerignore", ".go", ".md", ".txt", ".tmpl", ".tpl", ".template", ".j2", ".in", ".orig", ".bak"}, path.Ext(base)) {
		return false
	}
	return slices.ContainsFunc([]string{"dockerfile", "containerfile"}, func(word string) bool {
		return base == word || strings.HasPrefix(base, word+".") || strings.HasPrefix(base, word+"-") || strings.HasSuffix(base, "."+word)
	})
}

// File is a Dockerfile as one build, with its arguments and platform, sees it.
type File struct {
	Data   []byte
	Stages []*Stage
	// Arguments are the instructions before the first FROM.
	Arguments []*Instruction
	// Escape is the character that continues a line.
	Escape byte
}

// Stage is a FROM and what follows it.
type Stage struct {
	// Name is in lower case, and empty if the stage has none.
	Name  string
	Index int
	// Base is the expanded word after FROM: an image, scratch, or the name of Parent.
	Base   Value
	Parent *Stage
	// Platform is the expanded --platform, or empty.
	Platform string
	// Instructions begin with the FROM.
	Instructions []*Instruction

	// variables and dir are those that the last instruction leaves.
	variables *Variables
	dir       string
	// runsOn is the platform of its commands.
	runsOn string
}

// Instruction is one instruction, with its continuation lines and heredocs.
type Instruction struct {
	// Keyword is in upper case.
	Keyword       string
	Stage         *Stage
	Line, EndLine int
	// Start and End bound its lines in the file, the last line's ending included.
	Start, End int
	// Text is the instruction on one line, unexpanded, without its heredocs.
	Text  string
	Flags []Flag
	// Args are expanded, but for those that a shell will read. An ARG or ENV has one NAME=VALUE for each variable.
	Args []Value
	// JSON means that Args were written as an array.
	JSON     bool
	Heredocs []Heredoc
	// Variables and Dir are in effect as it starts. Dir is "/" until a WORKDIR.
	Variables *Variables
	Dir       string
	// Sources are what it copies or mounts from.
	Sources []Source

	// allowance is its share of the work that reading the file's scripts may take.
	allowance int
}

// Flag is an instruction's --name=value, expanded.
type Flag struct {
	Name  string
	Value Value
}

// Heredoc is an inline document, unexpanded.
type Heredoc struct {
	Name string
	Body Value
}

// Source is a --from. If Stage is nil, Name is an image.
type Source struct {
	Name  Value
	Stage *Stage
}

// Flag returns the value of the first flag of this name, given without dashes.
func (in *Instruction) Flag(name string) (Value, bool) {
	for _, flag := range in.Flags {
		if flag.Name == name {
			return flag.Value, true
		}
	}
	return Value{}, false
}

func (s *Stage) String() string {
	if s.Name != "" {
		return s.Name
	}
	return strconv.Itoa(s.Index)
}

// Lineage returns the stages whose layers s holds: the one that starts from an image first, s last.
func (s *Stage) Lineage() []*Stage {
	var stages []*Stage
	for ; s != nil; s = s.Parent {
		stages = append(stages, s)
	}
	slices.Reverse(stages)
	return stages
}

// History returns the instructions of the Lineage, in order.
func (s *Stage) History() []*Instruction {
	var all []*Instruction
	for _, stage := range s.Lineage() {
		all = append(all, stage.Instructions...)
	}
	return all
}

// IsScratch reports whether the stage starts from nothing.
func (s *Stage) IsScratch() bool { return s.Parent == nil && s.Base.String() == "scratch" }

// Stage returns the stage that a build of target ends with: the last, if target is empty.
func (f *File) Stage(target string) (*Stage, error) {
	if len(f.Stages) == 0 {
		return nil, fault.Input("it has no FROM instruction")
	}
	if target == "" {
		return f.Stages[len(f.Stages)-1], nil
	}
	if stage := f.find(target); stage != nil {
		return stage, nil
	}
	var names []string
	for _, stage := range f.Stages {
		names = append(names, stage.String())
	}
	return nil, fault.Input("it has no stage %q; choose one of %s", target, text.List(names, 10))
}

func (f *File) named(name string) *Stage {
	for _, stage := range slices.Backward(f.Stages) {
		if stage.Name != "" && strings.EqualFold(stage.Name, name) {
			return stage
		}
	}
	return nil
}

func (f *File) find(nameOrIndex string) *Stage {
	if i, err := strconv.Atoi(nameOrIndex); err == nil && i >= 0 && i < len(f.Stages) {
		return f.Stages[i]
	}
	return f.named(nameOrIndex)
}

// Needed returns the stages that a build of target runs, in the file's order.
func (f *File) Needed(target string) ([]*Stage, error) {
	last, err := f.Stage(target)
	if err != nil {
		return nil, err
	}
	needed := map[*Stage]bool{}
	var need func(*Stage)
	need = func(stage *Stage) {
		if stage == nil || needed[stage] {
			return
		}
		needed[stage] = true
		need(stage.Parent)
		for _, in := range stage.Instructions {
			for _, source := range in.Sources {
				need(source.Stage)
			}
		}
	}
	need(last)
	return slices.DeleteFunc(slices.Clone(f.Stages), func(s *Stage) bool { return !needed[s] }), nil
}

// Image is a reference to an image outside the file.
type Image struct {
	Ref Value
	// Platform is that of a FROM's --platform, or empty for the build's own.
	Platform string
	// Instruction is the FROM, COPY or RUN that names it. It has the Stage and the Line.
	*Instruction
}

func (s *Stage) images() (images []Image) {
	if s.Parent == nil && !s.IsScratch() {
		images = append(images, Image{s.Base, s.Platform, s.Instructions[0]})
	}
	for _, in := range s.Instructions {
		for _, source := range in.Sources {
			if source.Stage == nil && source.Name.String() != "scratch" {
				images = append(images, Image{source.Name, "", in})
			}
		}
	}
	return images
}

// Images returns every image that a build of target reads, once for each mention.
func (f *File) Images(target string) ([]Image, error) {
	stages, err := f.Needed(target)
	if err != nil {
		return nil, err
	}
	var images []Image
	for _, stage := range stages {
		images = append(images, stage.images()...)
	}
	for _, image := range images {
		if ref := image.Ref.String(); ref == "" || !image.Ref.Known() || strings.HasSuffix(ref, ":") || strings.HasPrefix(ref, "/") {
			return nil, lineError(image.Line, "%q needs a build argument that has no value; give it one", text.Shorten(image.Text, 80))
		}
	}
	return images, nil
}

func lineError(line int, format string, args ...any) error {
	return fault.Input("line %d: %s", line, fmt.Sprintf(format, args...))
}
