package build

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// rewrite is the copy of a Dockerfile that a tool reads. It has the needed
// stages alone, names each image as the host serves it, and says what BuildKit
// added to the language in words that an old buildah or Docker knows.
type rewrite struct {
	*plan
	dialect
	text bytes.Buffer
	// steps has the instruction behind each line of a stage, or nil where caulk added it.
	steps map[*dockerfile.Stage][]*dockerfile.Instruction
	// args are the build arguments that the copy declares.
	args map[string]string
	// scripts go to sharedDir, and inline and downloads to inlineDir.
	scripts, inline tree.Edits
	downloads       []download

	nodes map[int]*parser.Node
}

// dialect is what differs between the tools' copies.
type dialect struct {
	// runWords begin every RUN, after its keyword.
	runWords []string
	// probeOutput is a file that a RUN can write.
	probeOutput string
}

// rewritten gives RUN instructions env as arguments, which unlike ENV stay out of the image.
func rewritten(p *plan, env []string, d dialect) (*rewrite, error) {
	r := &rewrite{
		plan: p, dialect: d, steps: map[*dockerfile.Stage][]*dockerfile.Instruction{}, args: map[string]string{},
		scripts: tree.Edits{}, inline: tree.Edits{}, nodes: map[int]*parser.Node{},
	}
	parsed, err := parser.Parse(bytes.NewReader(p.file.Data))
	if err != nil {
		return nil, err
	}
	for _, node := range parsed.AST.Children {
		r.nodes[node.StartLine] = node
	}
	if p.file.Escape != '\\' {
		fmt.Fprintf(&r.text, "# escape=%c\n", p.file.Escape)
	}
	for _, stage := range p.stages {
		if err := r.addStage(stage, env); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *rewrite) addStage(stage *dockerfile.Stage, env []string) error {
	emit := func(in *dockerfile.Instruction, line string) {
		r.steps[stage] = append(r.steps[stage], in)
		r.text.WriteString(line + "\n")
	}
	from := stage.Instructions[0]
	emit(from, fmt.Sprintf("FROM %s AS %s", r.source(from, dockerfile.Source{Name: stage.Base, Stage: stage.Parent}), stageName(stage)))
	if !r.runs(stage) {
		env = nil
	}
	if declared := declare(slices.Concat(env, inheritedArgs(stage))); declared != "" {
		emit(nil, "ARG "+declared)
	}
	for _, in := range stage.Instructions[1:] {
		line, err := r.instruction(in)
		if err != nil {
			return err
		}
		emit(in, line)
	}
	if stage == r.last && len(r.steps[stage]) == 1 {
		emit(nil, "ARG NOTHING") // buildah cannot write out an image that no step has made
	}
	if stage == r.last && r.probe != "" {
		emit(nil, "USER 0:0")
		emit(nil, strings.Join(slices.Concat([]string{"RUN"}, r.runWords, []string{asJSON("/bin/sh", "-c", ". "+r.addScript(r.probe+"\n")+" >"+r.probeOutput)}), " "))
	}
	return nil
}

func stageName(stage *dockerfile.Stage) string { return fmt.Sprint("stage", stage.Index) }

func (r *rewrite) source(in *dockerfile.Instruction, source dockerfile.Source) string {
	if source.Stage != nil {
		return stageName(source.Stage)
	}
	if base := r.bases.mentions[mention{in, source.Name.String()}]; base != nil {
		return base.local
	}
	return "scratch"
}

func (r *rewrite) instruction(in *dockerfile.Instruction) (string, error) {
	switch node := r.nodes[in.Line]; in.Keyword {
	case "ARG":
		return r.arg(in), nil
	case "RUN":
		return r.run(in, node)
	case "COPY", "ADD":
		return r.copy(in, node)
	case "HEALTHCHECK":
		return startInterval().ReplaceAllString(in.Text, ""), nil
	case "ONBUILD": // it may have a heredoc, and nothing is built on this image but its own stages
		if len(node.Heredocs) > 0 {
			return "", lineError(in, "buildah cannot take a heredoc in ONBUILD; write it as a plain command")
		}
	}
	return in.Text, nil
}

var (
	startInterval = text.Pattern(`\s--start-interval=\S+`)
	platformArg   = text.Pattern(`^(TARGET|BUILD)(PLATFORM|OS|ARCH|VARIANT)$`)
)

// arg gives a bare name its value from before the first FROM, which the copy leaves out.
func (r *rewrite) arg(in *dockerfile.Instruction) string {
	words := []string{"ARG"}
	for i, word := 0, r.nodes[in.Line].Next; word != nil && i < len(in.Args); i, word = i+1, word.Next {
		name, value, _ := strings.Cut(in.Args[i].String(), "=")
		written := word.Value
		if given, isGiven := r.Args[name]; isGiven {
			r.args[name] = given
		} else if written == name && platformArg().MatchString(name) && in.Args[i].Known() {
			r.args[name] = value // buildah would put its own over a default
		} else if written == name && value != "" && in.Args[i].Known() {
			written = declare([]string{in.Args[i].String()})
		}
		words = append(words, written)
	}
	return strings.Join(words, " ")
}

// inheritedArgs are those of the stages that this one continues. BuildKit keeps them, and buildah does not.
func inheritedArgs(stage *dockerfile.Stage) (args []string) {
	if stage.Parent == nil {
		return nil
	}
	for _, in := range stage.Parent.History() {
		for _, arg := range in.Args {
			if in.Keyword == "ARG" && arg.Known() && !strings.HasSuffix(arg.String(), "=") {
				args = append(args, arg.String())
			}
		}
	}
	return args
}

// declare writes entries of NAME=VALUE so that nothing in a value is expanded. No line can hold a line break.
func declare(entries []string) string {
	var words []string
	for _, entry := range entries {
		if name, value, _ := strings.Cut(entry, "="); !strings.ContainsAny(entry, "\r\n") {
			words = append(words, name+"="+literal(value))
		}
	}
	return strings.Join(words, " ")
}

func literal(s string) string { return "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'" }

func asJSON(words ...string) string {
	data, _ := json.Marshal(words) // strings always encode
	return string(data)
}

// variables are an instruction's, over those of its base image.
type variables struct {
	own  *dockerfile.Variables
	base []string
}

func (v variables) Keys() []string { return nil }

func (v variables) Get(name string) (string, bool) {
	if value, set := v.own.Get(name); set {
		return value.String(), true
	}
	return shell.EnvsFromSlice(v.base).Get(name)
}

// expand replaces the variables in a word, or with document in a heredoc.
func (r *rewrite) expand(in *dockerfile.Instruction, word string, document bool) (string, error) {
	const mostVariables = 10_000
	known := variables{own: in.Variables}
	if base := r.bases.under(in.Stage); base != nil {
		known.base = base.settings.Config.Env
	}
	if !strings.ContainsAny(word, `$"'\`+"`") {
		return word, nil
	}
	if strings.Count(word, "$") > mostVariables {
		return "", lineError(in, "it has more than %d variables", mostVariables)
	}
	lexer := shell.NewLex(rune(r.file.Escape))
	lexer.SkipProcessQuotes = document
	expanded, _, err := lexer.ProcessWord(word, known)
	if err != nil {
		return "", lineError(in, "%v", err)
	}
	if strings.Contains(expanded, dockerfile.Unknown) {
		return "", lineError(in, "it uses a variable that is made from one of the base image's, which caulk cannot expand here; write the value out")
	}
	return expanded, nil
}
