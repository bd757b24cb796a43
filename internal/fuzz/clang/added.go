package clang

import (
	"cmp"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// linkWord lets through nothing that could switch a sanitizer off, or run or overwrite a program.
var linkWord = text.Pattern(`^(-[IL][\w./+-]+|-D\w+(=[\w.]*)?|-l[\w.+-]+|-std=[\w+]+|-pthread|[\w./][\w./+-]*\.(c|cc|cpp|cxx|a|o))$`)

// buildAdded compiles harnesses after the project's own build, so they can link what that made.
func buildAdded(box *sandbox.Sandbox, t fuzz.Target, env []string, log io.Writer) error {
	for _, added := range t.Added {
		if !isSource(added.File) {
			continue
		}
		words := append([]string{"./" + added.File}, added.Link...)
		if i := slices.IndexFunc(added.Link, func(word string) bool { return !linkWord().MatchString(word) }); i >= 0 {
			return sandbox.Failure{What: "linking " + added.File, Output: added.Link[i] + " is no source, archive, or -I, -D, -L, -l or -std flag; give one word for each"}
		}
		var arguments []string
		for _, word := range words { // C stays C, and the C++ driver links either
			if path.Ext(word) == ".c" {
				arguments = append(arguments, "-x", "c", word, "-x", "none")
			} else {
				arguments = append(arguments, word)
			}
		}
		name := fuzz.SafeName(strings.TrimSuffix(path.Base(added.File), path.Ext(added.File)))
		script := `[ ! -e "$OUT/$0" ] || { echo "error: the name $0 is taken"; exit 1; }; exec $CXX $CXXFLAGS $LIB_FUZZING_ENGINE -I. -I"$SRC" "$@" -o "$OUT/$0"`
		if err := fuzz.Run(box, "building "+added.File, sandbox.Command{Args: append([]string{"sh", "-c", script, name}, arguments...), Env: env}, log); err != nil {
			return err
		}
	}
	return nil
}

// lineDirective would give a crash in the harness the name of another file.
var lineDirective = text.Pattern(`(?m)^\s*#\s*(line\b|\d)`)

// Misfit implements fuzz.Language.
func (Language) Misfit(edit fuzz.Edit) string {
	edit.After = strings.NewReplacer(entry, "", "LLVMFuzzerInitialize", "").Replace(edit.After)
	if word := cmp.Or(edit.Adds(blinding()), lineDirective().FindString(edit.After)); word != "" {
		return "it has " + strconv.Quote(word) + ", which can mislead the sanitizer"
	}
	if !isSource(edit.Name) {
		return "it is no C or C++ source file"
	}
	return ""
}
