package clang

import (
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

const (
	extrasDir     = "/tmp/caulk/extras"
	maxHarnesses  = 500
	maxTokenSeeds = 64
)

// list returns the harnesses in $OUT. Its other instrumented programs count
// where the settings name them, or where there is nothing else.
func list(box *sandbox.Sandbox, t fuzz.Target, log io.Writer) ([]fuzz.Harness, error) {
	listing := text.NewTail(1 << 20)
	command := sandbox.Command{Args: []string{"sh", "-c", `PATH=` + binDir + `:$PATH exec sh -e "$0" "$1"`, fuzz.ToolsDir + "/list.sh", extrasDir}, Env: placesEnv(), Stdout: listing}
	if err := fuzz.Run(box, "listing $OUT", command, log); err != nil {
		return nil, err
	}
	env := slices.Concat(placesEnv(), []string{"ASAN_SYMBOLIZER_PATH=" + binDir + "/llvm-symbolizer"}, t.Env())
	harnessOf := func(name string) fuzz.Harness {
		return fuzz.Harness{Name: fuzz.SafeName(name), Language: Language{}.Name(), Program: path.Join(fuzz.OutDir, name), Dir: path.Join(t.Root(), t.Scope), Env: env}
	}
	var harnesses, programs []fuzz.Harness
	for line := range strings.Lines(string(listing.Bytes())) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) != 3 {
			continue
		}
		h := harnessOf(fields[1])
		if h.Source = t.InTree(fields[2]); fields[0] == "fuzzer" {
			harnesses = append(harnesses, h)
		} else {
			h.Line = "exec " + text.ShellWord(h.Program) + ` "$1"`
			programs = append(programs, h)
		}
	}
	for _, line := range t.Settings.Fuzz.Programs {
		program, arguments, _ := strings.Cut(strings.TrimSpace(line), " ")
		h := harnessOf(path.Base(strings.Trim(program, `"'`)))
		if !slices.ContainsFunc(programs, func(p fuzz.Harness) bool { return p.Program == h.Program }) {
			return nil, sandbox.Failure{What: "fuzz.programs", Output: "the build left no instrumented program " + path.Base(h.Program) + " in $OUT"}
		}
		if !strings.Contains(arguments, "@@") {
			arguments += " <@@"
		}
		h.Line = "exec " + text.ShellWord(h.Program) + " " + strings.ReplaceAll(arguments, "@@", `"$1"`)
		harnesses = append(harnesses, h)
	}
	if len(harnesses) == 0 {
		harnesses = programs
	}
	harnesses = harnesses[:min(len(harnesses), maxHarnesses)]
	return harnesses, equip(box, t, harnesses)
}

var (
	option   = text.Pattern(`(?mi)^\s*(max_len|len_control|only_ascii|detect_leaks|dict)\s*=\s*(\S+)`)
	compared = text.Pattern(`\b(?:mem|str)\w*(?:cmp|str|mem)\s*\([^;"]*("(?:\\.|[^"\\])+")`)
)

// equip gives each harness its seeds, dictionary and options, from $OUT and from the source.
func equip(box *sandbox.Sandbox, t fuzz.Target, harnesses []fuzz.Harness) error {
	extras, err := box.CollectFrom(extrasDir, tree.Tree{})
	if err != nil {
		return err
	}
	names := make([]string, len(harnesses))
	for i, h := range harnesses {
		names[i] = path.Base(h.Program)
	}
	for i, name := range names {
		h := &harnesses[i]
		h.Seeds = fuzz.ReadSeeds(extras, slices.DeleteFunc(extras.Paths(), func(file string) bool { return !strings.HasPrefix(file, name+"_seed_corpus") }))
		h.Seeds = append(h.Seeds, t.Seeds(name, names)...)
		tokens := append(fuzz.ParseDictionary(fuzz.TextOf(extras, name+".dict")), t.Tokens(name, names)...)
		for _, match := range option().FindAllStringSubmatch(fuzz.TextOf(extras, name+".options"), -1) {
			if key := strings.ToLower(match[1]); key == "dict" {
				tokens = append(tokens, fuzz.ParseDictionary(fuzz.TextOf(extras, match[2]))...)
			} else if key == "detect_leaks" {
				h.IgnoreLeaks = match[2] == "0"
			} else {
				h.Options = append(h.Options, "-"+key+"="+match[2])
			}
		}
		for _, option := range h.Options { // libFuzzer would cut them too, and then one that crashes could not be found and removed
			if most, _ := strconv.Atoi(strings.TrimPrefix(option, "-max_len=")); most > 0 {
				for i, seed := range h.Seeds {
					h.Seeds[i] = seed[:min(len(seed), most)]
				}
			}
		}
		if h.Line != "" { // libFuzzer cannot see what another process compares its input with
			for _, file := range t.Paths(isSource) {
				for _, match := range compared().FindAllStringSubmatch(t.Text(file), -1) {
					tokens = append(tokens, fuzz.ParseDictionary(match[1])...)
				}
			}
			h.Seeds = append(h.Seeds, tokens[:min(len(tokens), maxTokenSeeds)]...)
		}
		if slices.Contains(names[:i], name) {
			h.Name += "-" + fuzz.EntryName([]byte(h.Line))[:6]
		}
		if err := libfuzzer.AddDictionary(box, h, tokens); err != nil {
			return err
		}
	}
	return nil
}
