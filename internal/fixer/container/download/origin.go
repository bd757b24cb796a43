package download

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/finding"
)

// Way is how a binary got into an image.
type Way string

// The ways. Untraced covers the base image, a package manager, make and scripts.
const (
	Untraced Way = ""
	// Fetched is by URL, and Installed by go install PACKAGE@VERSION.
	Fetched   Way = "fetched"
	Installed Way = "installed"
	// Built is by the go command, from source that the stage has.
	Built Way = "built"
	// FromImage is by COPY --from an image, and FromContext by COPY from the repository.
	FromImage   Way = "from-image"
	FromContext Way = "from-context"
)

// Origin is where a binary comes from.
type Origin struct {
	Way Way
	// Instruction brought it. It has the Stage and the Line, and is nil if Way is Untraced.
	Instruction *dockerfile.Instruction
	// Stage is the last one that the file could be followed to.
	Stage *dockerfile.Stage

	// suspects are the fetches that it may have come from, the likeliest first.
	suspects []*fetch
}

// Trace follows a Go binary back through the Dockerfile's copies and moves. It
// uses no network, so for a binary out of an archive it goes by names.
func Trace(s Subject, binary finding.InImage) (Origin, error) {
	v, err := open(s)
	if err != nil {
		return Origin{}, err
	}
	return v.trace(binary), nil
}

func (v *view) trace(binary finding.InImage) Origin {
	if binary.FromBase != nil && *binary.FromBase {
		return Origin{Stage: v.last.Lineage()[0]}
	}
	t := &tracer{view: v, binary: binary, seen: map[*dockerfile.Instruction]bool{}}
	return t.follow(v.last, []string{path.Join("/", binary.File)})
}

type tracer struct {
	*view
	binary finding.InImage
	seen   map[*dockerfile.Instruction]bool
}

// follow goes backwards through a stage. Paths are patterns of where the file may be at that point.
func (t *tracer) follow(stage *dockerfile.Stage, paths []string) Origin {
	fallback := Origin{Stage: stage}
	var archives []suspect
	for _, in := range slices.Backward(stage.History()) {
		if t.seen[in] && len(in.Sources) > 0 { // stages may name each other
			continue
		}
		t.seen[in] = true
		origin, sure := t.step(in, &paths)
		archives = append(archives, t.archivesOf(in, paths)...)
		if sure {
			return likeliest(archives, origin, true)
		}
		if fallback.Way == Untraced && origin.Stage != nil {
			fallback = origin
		}
	}
	return likeliest(archives, fallback, false)
}

// step says what an instruction has to do with the file, and whether that is sure.
func (t *tracer) step(in *dockerfile.Instruction, paths *[]string) (Origin, bool) {
	for _, c := range slices.Backward(t.commands[in]) {
		if f := t.fetchInto(in, c, *paths); f != nil {
			return originOf(f), true
		}
		switch c.Name() {
		case "go", "xx-go":
			if origin, sure := t.builds(in, c, *paths); sure {
				return origin, true
			}
		case "mv", "cp", "install", "ln":
			*paths = movedFrom(c, *paths)
		case "gunzip", "unxz", "bunzip2", "gzip", "xz":
			for _, word := range c.Words() {
				if packed := dockerfile.Within(c.Dir, word); matchesAny(*paths, cmp.Or(c.Output, strings.TrimSuffix(packed, path.Ext(packed)))) {
					*paths = append(*paths, packed)
				}
			}
		}
	}
	if f := t.fetchInto(in, nil, *paths); f != nil {
		return originOf(f), true
	}
	if (in.Keyword == "COPY" || in.Keyword == "ADD") && len(in.Args) > 1 && len(in.Heredocs) == 0 {
		return t.copies(in, *paths)
	}
	return Origin{}, false
}

func originOf(f *fetch) Origin {
	if f.isInstall() {
		return Origin{Installed, f.in, f.in.Stage, []*fetch{f}}
	}
	return Origin{Fetched, f.in, f.in.Stage, []*fetch{f}}
}

func (t *tracer) fetchInto(in *dockerfile.Instruction, c *dockerfile.Command, paths []string) *fetch {
	for _, f := range t.fetches {
		if f.in != in || f.command != c {
			continue
		}
		program, _, _ := strings.Cut(f.word.String(), "@")
		if root, all := strings.CutSuffix(program, "/..."); f.isInstall() && (program == t.binary.ProgramPath || all && strings.HasPrefix(t.binary.ProgramPath+"/", root+"/")) {
			return f
		}
		// ADD takes a destination that exists for a directory.
		if f.output != "" && (matchesAny(paths, f.output) || c == nil && matchesAny(paths, path.Join(f.output, f.file()))) {
			return f
		}
	}
	return nil
}

func (t *tracer) builds(in *dockerfile.Instruction, c *dockerfile.Command, paths []string) (Origin, bool) {
	words := c.Words()
	if len(words) == 0 || words[0] != "build" && words[0] != "install" || slices.ContainsFunc(t.fetches, func(f *fetch) bool { return f.command == c }) {
		return Origin{}, false
	}
	output := c.Dir
	if words[0] == "install" {
		output = "/go/bin"
	}
	for i, word := range words {
		if value, joined := strings.CutPrefix(word, "-o="); joined {
			output = dockerfile.Within(c.Dir, value)
		} else if word == "-o" && i+1 < len(words) {
			output = dockerfile.Within(c.Dir, words[i+1])
		}
	}
	return Origin{Way: Built, Instruction: in, Stage: in.Stage}, matchesAny(paths, output) || matchesAny(paths, path.Join(output, programName(t.binary.ProgramPath)))
}

func (t *tracer) copies(in *dockerfile.Instruction, paths []string) (Origin, bool) {
	var sources []string
	for _, arg := range in.Args[:len(in.Args)-1] {
		if !strings.Contains(arg.String(), "://") {
			sources = append(sources, path.Join("/", arg.String()))
		}
	}
	files, inDirectories := sourcesOf(paths, sources, dockerfile.Within(in.Dir, in.Args[len(in.Args)-1].String()))
	if len(files)+len(inDirectories) == 0 {
		return Origin{}, false
	}
	all := slices.Concat(files, inDirectories)
	switch {
	case len(in.Sources) == 0:
		has := slices.ContainsFunc(all, func(name string) bool { return t.Files.File(path.Join(t.Context, name)) != nil })
		if !has && len(files) == 0 {
			return Origin{}, false
		}
		return Origin{Way: FromContext, Instruction: in, Stage: in.Stage}, has
	case in.Sources[0].Stage == nil:
		return Origin{Way: FromImage, Instruction: in, Stage: in.Stage}, len(files) > 0
	}
	origin := t.follow(in.Sources[0].Stage, all)
	return origin, len(files) > 0 || origin.Way != Untraced && origin.Way != FromImage
}

// programName returns the name that the go command gives a package's binary.
func programName(importPath string) string {
	name := path.Base(importPath)
	if len(name) > 1 && name[0] == 'v' && strings.Trim(name[1:], "0123456789") == "" {
		return path.Base(path.Dir(importPath))
	}
	return name
}
