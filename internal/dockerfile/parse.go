package dockerfile

import (
	"bytes"
	"cmp"
	"errors"
	"path"
	"runtime"
	"strings"
	"unicode"

	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

// MaxBytes is the size of the largest Dockerfile that Parse reads.
const MaxBytes = 1 << 20

const (
	maxStages       = 512
	maxInstructions = 4096
)

// Parse reads a Dockerfile for a build with these arguments. The platform is
// like "linux/arm64", or empty for Linux on this machine's processor.
func Parse(data []byte, args map[string]string, platform string) (*File, error) {
	if len(data) > MaxBytes {
		return nil, fault.Input("it has %d bytes; the limit for a Dockerfile is %d", len(data), MaxBytes)
	}
	if i := bytes.IndexByte(data, 0); i >= 0 {
		return nil, lineError(LineAt(data, i), "it holds a NUL byte; save the file as UTF-8")
	}
	parsed, err := parser.Parse(bytes.NewReader(data))
	if err != nil {
		line := 1
		if located := new(parser.LocationError); errors.As(err, &located) && len(located.Locations) > 0 && len(located.Locations[0]) > 0 {
			line = max(1, located.Locations[0][0].Start.Line)
		}
		return nil, lineError(line, "%s", err)
	}
	if nodes := parsed.AST.Children; len(nodes) > maxInstructions {
		return nil, lineError(nodes[maxInstructions].StartLine, "there are more than %d instructions", maxInstructions)
	}
	r := reader{File: &File{Data: data, Escape: string(parsed.EscapeToken)[0]}, args: args, lines: lineStarts(data)}
	r.escape = r.Escape
	r.setPlatform("BUILD", "linux/"+runtime.GOARCH)
	r.setPlatform("TARGET", cmp.Or(platform, "linux/"+runtime.GOARCH))
	for _, node := range parsed.AST.Children {
		if err := r.read(node); err != nil {
			return nil, err
		}
	}
	for _, stage := range r.Stages {
		for _, in := range stage.Instructions {
			in.Sources, in.allowance = r.sources(in), min(maxWork, 16*maxWork/len(parsed.AST.Children))
		}
	}
	return r.File, nil
}

type reader struct {
	*File
	expander
	args    map[string]string
	lines   []int
	globals *Variables
	stage   *Stage
}

func (r *reader) setPlatform(prefix, platform string) {
	parts := append(strings.Split(platform, "/"), "", "")
	for name, value := range map[string]string{"PLATFORM": platform, "OS": parts[0], "ARCH": parts[1], "VARIANT": parts[2]} {
		r.globals = r.globals.with(prefix+name, unwritten(cmp.Or(r.args[prefix+name], value), fromPlatform))
	}
}

func (r *reader) read(node *parser.Node) error {
	in := &Instruction{
		Keyword: strings.ToUpper(node.Value), Line: node.StartLine, EndLine: node.EndLine, Text: strings.TrimSpace(node.Original),
		Start: r.lines[node.StartLine-1], End: r.lines[node.EndLine], JSON: node.Attributes["json"], Dir: "/",
	}
	if isGarbledFrom(node.Original) || r.stage == nil && isGarbledArgument(node) {
		return lineError(in.Line, "it holds an invisible character, such as a no-break space or a lone carriage return; type the line again")
	}
	r.variables, r.open = r.globals, false
	if r.stage != nil && in.Keyword != "FROM" {
		r.variables, r.open, in.Dir = r.stage.variables, true, r.stage.dir
	}
	in.Variables = r.variables
	r.fill(in, node)
	if in.Keyword == "FROM" {
		if err := r.begin(in); err != nil {
			return err
		}
	}
	switch {
	case r.spent():
		return lineError(in.Line, "its variables expand to more than %d bytes", maxWork)
	case r.stage == nil:
		r.globals, r.Arguments = r.variables, append(r.Arguments, in)
		return nil
	case in.Keyword == "WORKDIR" && len(in.Args) > 0:
		r.stage.dir = Within(in.Dir, in.Args[0].text)
	case in.Keyword != "FROM":
		r.stage.variables = r.variables
	}
	in.Stage, r.stage.Instructions = r.stage, append(r.stage.Instructions, in)
	return nil
}

// Within returns the path that name has for a command that runs in dir.
func Within(dir, name string) string {
	const longest = 4096
	if len(dir)+len(name) > longest {
		return "/" + Unknown
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

func (r *reader) begin(from *Instruction) error {
	if len(from.Args) == 0 {
		return lineError(from.Line, "FROM names no image")
	}
	if len(r.Stages) == maxStages {
		return lineError(from.Line, "there are more than %d stages", maxStages)
	}
	platform, _ := from.Flag("platform")
	stage := &Stage{Index: len(r.Stages), Base: from.Args[0], Parent: r.named(from.Args[0].text), Platform: platform.text, dir: "/"}
	if len(from.Args) >= 3 && strings.EqualFold(from.Args[1].text, "as") {
		stage.Name = strings.ToLower(from.Args[2].text)
	}
	if parent := stage.Parent; parent != nil {
		stage.variables, stage.dir, stage.runsOn = parent.variables, parent.dir, parent.runsOn
	} else {
		target, _ := r.globals.Get("TARGETPLATFORM")
		stage.runsOn = cmp.Or(stage.Platform, target.text)
	}
	r.stage, r.Stages = stage, append(r.Stages, stage)
	return nil
}

// declare carries out one word of an ARG.
func (r *reader) declare(raw Value) Value {
	name, fallback, hasDefault := raw.Cut("=")
	var value Value
	set := true
	if given, ok := r.args[name.text]; ok {
		value = unwritten(given, fromArgument)
	} else if hasDefault {
		value = r.word(fallback)
	} else {
		global := expander{variables: r.globals, work: r.work}
		value, set = global.lookup(name.text)
		if r.work = global.work; !set {
			value, set = r.lookup(name.text)
		}
	}
	if !set {
		value = Value{}
	}
	r.variables = &Variables{name.text, value, !set, r.variables}
	return join(name, unwritten("=", computed), value)
}

func (r *reader) sources(in *Instruction) []Source {
	var sources []Source
	for _, flag := range in.Flags {
		var name Value
		if flag.Name == "from" && in.Keyword == "COPY" {
			name = flag.Value
		} else if flag.Name == "mount" && in.Keyword == "RUN" {
			name = flag.option("from")
		}
		if name.Len() > 0 {
			sources = append(sources, Source{name, r.find(name.text)})
		}
	}
	return sources
}

// option returns the value under a key in a flag like --mount=a=1,b=2.
func (f Flag) option(key string) Value {
	for _, option := range f.Value.split(",") {
		if name, value, _ := option.Cut("="); strings.EqualFold(name.text, key) {
			return value
		}
	}
	return Value{}
}

// isGarbledFrom spots a FROM line that was pasted from a page or a terminal.
func isGarbledFrom(line string) bool {
	first, _, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(line, "\t", " ")), " ")
	return strings.Contains(first, "from") && strings.ContainsFunc(line, isInvisible)
}

// isGarbledArgument spots a line before the first FROM that would hide an image's
// tag, or the FROM itself. A default's value may hold any character.
func isGarbledArgument(node *parser.Node) bool {
	return strings.ContainsFunc(node.Value, isInvisible) || strings.Contains(strings.TrimSpace(node.Original), "\r")
}

func isInvisible(r rune) bool { return r != '\t' && !unicode.IsPrint(r) }

// lineStarts returns where each line starts, and then where the file ends.
func lineStarts(data []byte) []int {
	starts, end := []int{0}, 0
	if bytes.HasPrefix(data, []byte(text.BOM)) {
		starts[0] = len(text.BOM)
	}
	for line := range bytes.Lines(data) {
		end += len(line)
		starts = append(starts, end)
	}
	return starts
}
