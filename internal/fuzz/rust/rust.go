// Package rust builds the targets of a cargo-fuzz crate.
package rust

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/fuzz/libfuzzer"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Language is Rust.
type Language struct{ libfuzzer.Engine }

// Name implements fuzz.Language.
func (Language) Name() string { return "rust" }

// VersionCommand implements fuzz.Language.
func (Language) VersionCommand() string { return "rustc --version" }

// Packages implements fuzz.Language.
func (Language) Packages() []string { return []string{"g++", "llvm", "ca-certificates", "git"} }

var marker = text.Pattern(`(?m)^\s*cargo-fuzz\s*=\s*true`)

// crates returns the directories of the fuzz crates.
func crates(t fuzz.Target) []string {
	dirs := t.Paths(func(name string) bool {
		return path.Base(name) == "Cargo.toml" && !strings.Contains("/"+name, "/vendor/") && marker().MatchString(t.Text(name))
	})
	for i, manifest := range dirs {
		dirs[i] = path.Dir(manifest)
	}
	return dirs
}

// Detect implements fuzz.Language.
func (Language) Detect(t fuzz.Target) bool { return len(crates(t)) > 0 }

// Open implements fuzz.Language.
func (Language) Open(ctx context.Context, w fuzz.Workshop, t fuzz.Target, log io.Writer) (*fuzz.Box, error) {
	if err := w.Access.Add(ctx, "cargo"); err != nil {
		return nil, err
	}
	box, err := w.Open(ctx, t, true)
	if err != nil {
		return nil, err
	}
	dirs := crates(t)
	if len(dirs) == 0 { // where one is about to be written
		dirs = []string{path.Join(t.Scope, "fuzz")}
	}
	for _, crate := range dirs { // tests run offline; building says why a crate does not load
		if _, err := box.Exec(sandbox.Command{Args: []string{"cargo", "fetch"}, Dir: path.Dir(crate), Env: t.Env(), Stdout: log}); err != nil {
			box.Close()
			return nil, err
		}
	}
	return box, nil
}

//go:embed build.sh
var buildScript string

const unoptimisedDir = fuzz.OutDir + "/unoptimised"

// Build implements fuzz.Language.
func (l Language) Build(box *fuzz.Box, t fuzz.Target, measure bool, log io.Writer) ([]fuzz.Harness, error) {
	err := fuzz.Run(box.Sandbox, "checking the tools", sandbox.Command{Args: sandbox.Shell("cargo -V; c++ --version; llvm-symbolizer --version")}, io.Discard)
	if sandbox.IsFailure(err) {
		return nil, errors.New("fuzzing Rust needs cargo, a C++ compiler and llvm-symbolizer; install Rust, and run `caulk doctor --install --with clang`")
	} else if err != nil {
		return nil, err
	}
	var harnesses []fuzz.Harness
	for _, crate := range crates(t) {
		dir, listing := path.Join(t.Root(), crate), text.NewTail(64<<10)
		build := func(profile, into string, listing io.Writer) error {
			command := sandbox.Command{Args: []string{"sh", "-ec", buildScript, "sh", dir, profile, path.Join(into, crate)}, Dir: path.Dir(crate), Env: t.Env(), Stdout: listing}
			return fuzz.Run(box.Sandbox, "cargo fuzz build", command, log)
		}
		if err = build("release", fuzz.OutDir, listing); err == nil && measure {
			err = build("debug", unoptimisedDir, io.Discard)
		}
		if err != nil {
			return nil, err
		}
		names := strings.Fields(string(listing.Bytes()))
		for _, name := range names {
			h := fuzz.Harness{Name: fuzz.SafeName(name), Language: l.Name(), Program: path.Join(fuzz.OutDir, crate, name), Dir: path.Dir(dir), Env: t.Env()}
			if sources := t.Paths(func(file string) bool { return tree.Within(file, crate) && path.Base(file) == name+".rs" }); len(sources) > 0 {
				h.Source = sources[0]
			}
			h.Seeds = t.Seeds(name, names)
			if err := libfuzzer.AddDictionary(box.Sandbox, &h, t.Tokens(name, names)); err != nil {
				return nil, err
			}
			harnesses = append(harnesses, h)
		}
	}
	return harnesses, nil
}

func crateOf(h fuzz.Harness) string { return path.Dir(strings.TrimPrefix(h.Program, fuzz.OutDir+"/")) }

// Tests implements fuzz.Language.
func (Language) Tests(_ fuzz.Target, h fuzz.Harness) (dir, line string) {
	return path.Dir(crateOf(h)), "cargo test --no-fail-fast"
}

// Regression puts the input where `cargo fuzz run` replays it.
func (Language) Regression(_ fuzz.Target, h fuzz.Harness, id string, input []byte) tree.Edits {
	return tree.Edits{path.Join(crateOf(h), "corpus", path.Base(h.Program), "caulk-"+id): tree.NewFile(tree.Regular, input)}
}

// Fixtures implements fuzz.Language.
func (Language) Fixtures(t fuzz.Target) []string {
	dirs := crates(t)
	return t.Paths(func(name string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return tree.Within(name, dir) }) && (path.Ext(name) == ".rs" || path.Base(name) == "Cargo.toml")
	})
}

var (
	blinding = text.Pattern(`cfg\w*!?\s*\([^)]*\b(fuzzing|debug_assertions|sanitize|overflow_checks)|no_sanitize|sanitize\s*\(|__[al]san_\w+|catch_unwind|(set|take)_hook|CAULK_\w+`)
	profile  = text.Pattern(`(?m)^\s*(\[profile.*|(overflow-checks|debug-assertions|opt-level|rustflags|panic)\b.*)|cargo::?rustc-\S+`)
)

// Objection implements fuzz.Language.
func (Language) Objection(_ fuzz.Target, edit fuzz.Edit) string {
	if edit.Fixture {
		return fuzz.EditsHarness
	}
	if word := edit.Adds(blinding()); word != "" && path.Ext(edit.Name) == ".rs" {
		return "it adds " + strconv.Quote(word) + ", which can hide the bug from the fuzzer"
	}
	if base := path.Base(edit.Name); path.Base(path.Dir(edit.Name)) == ".cargo" || (base == "Cargo.toml" || base == "build.rs") && edit.Alters(profile()) != "" {
		return "it changes build flags"
	}
	return ""
}

// A manifest may name the project by its path, and no crate but the fuzzer's own.
var (
	plainManifestLine = text.Pattern(`^(#.*|\[\[?(package(\.metadata)?|dependencies(\.[\w-]+)?|bin|workspace)\]\]?|(name|version|edition|publish|cargo-fuzz|path|test|doc|bench|members|features)\s*=.*|` +
		`(libfuzzer-sys|arbitrary)\s*=\s*"[\d.]+"|[\w-]+\s*=\s*\{\s*path\s*=\s*"[\w./-]+"\s*\})?$`)
	dependencyTable = text.Pattern(`\[dependencies\.[\w-]+\](\s*path\b)?`)
)

// Misfit implements fuzz.Language.
func (Language) Misfit(edit fuzz.Edit) string {
	if word := edit.Adds(blinding()); word != "" {
		return "it has " + strconv.Quote(word) + ", which can hide a bug from the fuzzer"
	}
	if path.Base(edit.Name) != "Cargo.toml" {
		return ""
	}
	added, fits := strings.CutPrefix(edit.After, edit.Before)
	for _, table := range dependencyTable().FindAllStringSubmatch(added, -1) {
		fits = fits && table[1] != ""
	}
	for line := range strings.Lines(added) {
		line = strings.TrimSpace(line)
		fits = fits && plainManifestLine().MatchString(line) && (edit.Before == "" || !strings.HasPrefix(line, "[") || line == "[[bin]]")
	}
	if !fits {
		return `only add a [[bin]] at its end; a new crate may depend on libfuzzer-sys = "0.4" and, by path, on the project`
	}
	return ""
}

var covered = text.Pattern(`^(?:UN)?COVERED_FUNC: hits: \d+ edges: (\d+)/\d+ .* (/.*):(\d+)\s*$`)

// Measure counts each function's edges in a build without inlining. Lines would need the very llvm-cov that rustc was built with.
func (Language) Measure(box *sandbox.Sandbox, t fuzz.Target, h fuzz.Harness, inputs [][]byte) (fuzz.Reach, error) {
	if err := fuzz.PutInputs(box, fuzz.InputsDir, fuzz.Numbered("", inputs)); err != nil {
		return nil, err
	}
	reach := fuzz.Reach{}
	read := text.EachLine(func(line string) {
		if match := covered().FindStringSubmatch(line); match != nil && t.InTree(match[2]) != "" {
			edges, _ := strconv.Atoi(match[1])
			start, _ := strconv.Atoi(match[3])
			if file := reach.File(t.InTree(match[2])); edges == 0 {
				file.Missed[start] = true
			} else {
				file.Edges[start] = max(file.Edges[start], edges)
			}
		}
	})
	// Given a directory, libFuzzer would also try the empty input. Given files, only the second flag makes it take note.
	args := []string{"sh", "-c", `exec "$0" -print_coverage=1 -print_full_coverage=1 -close_fd_mask=3 "$1"/*`, path.Join(unoptimisedDir, crateOf(h), path.Base(h.Program)), fuzz.InputsDir}
	return reach, fuzz.Run(box, "measuring coverage", sandbox.Command{Args: args, Dir: h.Dir, Env: libfuzzer.Env(h, "detect_leaks=0:symbolize=1")}, read)
}
