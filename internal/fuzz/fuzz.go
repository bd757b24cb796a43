// Package fuzz is what hunting needs from a language: how to find and build its
// harnesses, and how to fuzz, replay and measure one. Each language is a
// sub-package. Nothing here decides what a crash means.
package fuzz

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Places inside a sandbox. Those in the home directory are part of a snapshot.
const (
	ToolsDir  = "/home/caulk/.caulk"
	OutDir    = "/home/caulk/out"
	CorpusDir = "/tmp/caulk/corpus"
	// FindsDir takes the inputs that a fuzzer got past without dying, each named by where it failed.
	FindsDir  = "/tmp/caulk/finds"
	InputsDir = "/tmp/caulk/inputs"
)

const (
	// HangLimit is how long one input may take before it counts as a hang.
	HangLimit = 5 * time.Second
	// MaxInputBytes bounds seeds and reproducers.
	MaxInputBytes = 4 << 20
	// MaxSourceBytes bounds the files that are read as text.
	MaxSourceBytes = 8 << 20
)

// Target is the code to hunt in.
type Target struct {
	Files tree.Tree
	// Scope is the directory of Files that the user named.
	Scope string
	// Name is that of the workspace.
	Name     string
	Settings config.Project
	// Added are C and C++ harnesses that the project's own build knows nothing of.
	Added []Addition
}

// Addition is a harness's file, and the words that it is compiled with. Its paths start at the root.
type Addition struct {
	File string   `json:"file"`
	Link []string `json:"link,omitempty"`
}

// Root is where Files are in a sandbox.
func (t Target) Root() string { return sandbox.Workspace(t.Name) }

// Paths returns the files in scope that match.
func (t Target) Paths(match func(name string) bool) []string {
	return slices.DeleteFunc(t.Files.Paths(), func(name string) bool { return !tree.Within(name, t.Scope) || !match(name) })
}

// Text returns a source file with plain line ends, or "" if it cannot be read.
func (t Target) Text(name string) string { return TextOf(t.Files, name) }

// TextOf is Target.Text for any tree.
func TextOf(files tree.Tree, name string) string {
	data, _ := files.Read(name, MaxSourceBytes)
	return strings.ReplaceAll(string(text.Decode(data)), "\r\n", "\n")
}

// InTree turns a path in a sandbox into one of Files, or returns "".
func (t Target) InTree(name string) string {
	inside, found := strings.CutPrefix(path.Clean(name), t.Root()+"/")
	if !found || t.Files.File(inside) == nil {
		return ""
	}
	return inside
}

// Harness is one built fuzz target.
type Harness struct {
	// Name is unique in a run, and safe as a file name.
	Name     string `json:"name"`
	Language string `json:"language"`
	// Toolchain is the version of its compiler.
	Toolchain string `json:"toolchain"`
	// Program and Dir are paths in the snapshot.
	Program string   `json:"program"`
	Dir     string   `json:"dir"`
	Env     []string `json:"env,omitempty"`
	// Source is the harness's own file, if it has one.
	Source string `json:"source,omitempty"`
	// Entry is a Go harness's function.
	Entry string `json:"entry,omitempty"`
	// Raw marks a Go harness whose inputs are plain bytes.
	Raw bool `json:"raw,omitempty"`
	// Shape differs between versions of a harness that cannot read each other's corpus.
	Shape string `json:"shape,omitempty"`
	// Line is the shell command of a program that reads a file, which it gets as $1.
	Line        string `json:"line,omitempty"`
	IgnoreLeaks bool   `json:"ignore_leaks,omitempty"`
	// Options are flags for the fuzzer.
	Options []string `json:"options,omitempty"`

	// Seeds are corpus entries that came with the build.
	Seeds [][]byte `json:"-"`
}

var unsafeInName = text.Pattern(`^[.-]|[^A-Za-z0-9_.-]`)

// SafeName makes a harness's name from outside text.
func SafeName(s string) string { return unsafeInName().ReplaceAllString(s[:min(len(s), 200)], "_") }

// Language finds and builds one kind of harness.
type Language interface {
	Engine
	Name() string
	// VersionCommand is a shell line that prints the compiler's version.
	VersionCommand() string
	// Detect reports whether the target has such harnesses.
	Detect(t Target) bool
	// Packages are what a root made of Debian packages needs for Build.
	Packages() []string
	// Open returns a sandbox with the target's files, in which it can be built or tested.
	Open(ctx context.Context, w Workshop, t Target, log io.Writer) (*Box, error)
	// Build leaves harnesses in the sandbox. With measure, Engine.Measure works on them.
	// It may return some together with the Failure of others.
	Build(box *Box, t Target, measure bool, log io.Writer) ([]Harness, error)
	// Tests returns the usual test command for a harness's code and its directory, or "".
	Tests(t Target, h Harness) (dir, line string)
	// Regression returns the files that make the project's own tests try the input.
	Regression(t Target, h Harness, id string, input []byte) tree.Edits
	// Objection says why an edit to a file would blind the harnesses, or returns "".
	Objection(t Target, edit Edit) string
	// Misfit says why an edit that adds a harness could affect more than that harness, or returns "".
	Misfit(edit Edit) string
	// Fixtures returns the files that make up the harnesses and their build, and nothing else.
	Fixtures(t Target) []string
}

// Engine runs harnesses.
type Engine interface {
	// Fuzz runs until the session's end, and goes on after crashes.
	Fuzz(s *Session) error
	// Stage puts inputs in the sandbox, and returns the command that tries them in order.
	Stage(box *sandbox.Sandbox, h Harness, inputs [][]byte) (Trial, error)
	// Measure returns the code that inputs reach. None of them may crash.
	Measure(box *sandbox.Sandbox, t Target, h Harness, inputs [][]byte) (Reach, error)
	// Entry turns an input into an entry of the corpus, and Input does the reverse.
	Entry(h Harness, input []byte) []byte
	Input(h Harness, entry []byte) []byte
	// CutShort spots an entry that a stopped fuzzer had only begun to write, and that the harness would refuse.
	CutShort(entry []byte) bool
	// Parts splits an input into the byte strings that can be changed freely.
	Parts(h Harness, input []byte) (parts [][]byte, join func([][]byte) []byte)
}
