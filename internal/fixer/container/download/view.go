package download

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fault"
)

const maxFetches = 256

// view is a Dockerfile as the build for one platform sees it.
type view struct {
	Subject
	file *dockerfile.File
	last *dockerfile.Stage
	// instructions and fetches are those of all stages.
	instructions []*dockerfile.Instruction
	commands     map[*dockerfile.Instruction][]*dockerfile.Command
	fetches      []*fetch
}

func open(s Subject) (*view, error) {
	data, err := s.Files.Read(s.Path, dockerfile.MaxBytes)
	if err != nil {
		return nil, err
	}
	s.Platform, s.Context = cmp.Or(s.Platform, "linux/"+runtime.GOARCH), cmp.Or(s.Context, ".")
	return look(s, data)
}

func look(s Subject, data []byte) (*view, error) {
	file, err := dockerfile.Parse(data, s.Args, s.Platform)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	v := &view{Subject: s, file: file, commands: map[*dockerfile.Instruction][]*dockerfile.Command{}}
	if v.last, err = file.Stage(s.Target); err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	for _, stage := range file.Stages {
		for _, in := range stage.Instructions {
			v.instructions = append(v.instructions, in)
			v.commands[in], _ = in.Commands() // a script that cannot be read is left as it is
			v.fetches = append(v.fetches, fetchesOf(in, v.commands[in], dockerfile.Processors(s.Platform)[0])...)
		}
	}
	if len(v.fetches) > maxFetches {
		return nil, fault.Input("%s downloads more than %d files, which is the limit", s.Path, maxFetches)
	}
	return v, nil
}

// everywhere returns v, and then the views of the other platforms.
func (v *view) everywhere() ([]*view, error) {
	views := []*view{v}
	for _, platform := range dockerfile.Platforms() {
		if platform == v.Platform {
			continue
		}
		s := v.Subject
		s.Platform, s.Args = platform, v.argumentsFor(platform)
		other, err := look(s, v.file.Data)
		if err != nil {
			return nil, err
		}
		views = append(views, other)
	}
	return views, nil
}

// argumentsFor returns the build arguments, with those that name the processor, like ARCH=amd64, set for a platform.
func (v *view) argumentsFor(platform string) map[string]string {
	args := map[string]string{}
	maps.Copy(args, v.Args)
	declarations := slices.DeleteFunc(slices.Concat(v.file.Arguments, v.instructions), func(in *dockerfile.Instruction) bool { return in.Keyword != "ARG" })
	for _, in := range declarations {
		for _, arg := range in.Args {
			name, value, _ := strings.Cut(arg.String(), "=")
			from, to := append(dockerfile.Processors(v.Platform), v.Platform), append(dockerfile.Processors(platform), platform)
			if i := slices.Index(from, value); i >= 0 && !strings.HasPrefix(name, "BUILD") {
				args[name] = to[i]
			}
		}
	}
	return args
}

// words returns everything that an instruction says, expanded.
func (v *view) words(in *dockerfile.Instruction) []string {
	var words []string
	if in.Keyword == "ADD" || in.Keyword == "COPY" {
		for _, arg := range in.Args {
			words = append(words, arg.String())
		}
	}
	for _, flag := range in.Flags {
		words = append(words, flag.Value.String())
	}
	for _, c := range v.commands[in] {
		words = append(append(words, c.Words()...), c.Stdin.String(), c.Output)
	}
	return words
}

func (v *view) where(in *dockerfile.Instruction) string { return fmt.Sprintf("%s:%d", v.Path, in.Line) }
