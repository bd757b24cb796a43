package clang

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const entry = "LLVMFuzzerTestOneInput"

var (
	sourceName = text.Pattern(`(?i)\.(c|cc|cpp|cxx|c\+\+)$`)
	headerName = text.Pattern(`(?i)\.(h|hh|hpp|hxx|inc|inl|ipp|tcc)$`)
	proseName  = text.Pattern(`(?i)\.(md|rst|adoc|html|txt|\d)$|(^|/)(changes|changelog|news|release-notes)$`)
	buildName  = text.Pattern(`(?i)(^|/)((gnu)?makefile[^/]*|cmakelists\.txt|cmakepresets\.json|configure[^/]*|meson[^/]*|build(\.bazel)?|[^/]*\.(mk|cmake|m4|sh|ninja|bzl|gn|rsp))$`)
	buildFlag  = text.Pattern(`(?m)(^|[\s"'=(])(-(f[a-z]|[DUOX])[\w=,+.-]*|-mllvm|-include|-Wl,\S+)|\b(\w*FLAGS\w*|CC|CXX|c(pp)?_args|b_sanitize)\s*[:+?]?[=:].*|\b(CMAKE_\w*(FLAGS|COMPILER|BUILD_TYPE)\w*|COMPILE_(FLAGS|OPTIONS|DEFINITIONS)|\w+_(definitions|options))\b.*`)
	blinding   = text.Pattern(`(?i)\w*(no_?sanitize|no_?address_safety|disable_sanitizer|no_?[aum]b?san|[almt]san_\w|ubsan_\w|__sanitize)\w*|\b(address|memory|thread|undefined_behavior)_sanitizer\b|FUZZING_BUILD_MODE\w*|LLVMFuzzer\w+|__(wrap|real)_\w+|CAULK_\w+|pragma\s+clang\s+attribute|\b(signal|sigaction)\s*\(\s*SIG(SEGV|ABRT|BUS|FPE|ILL|ALRM)|define\s+NDEBUG|include\s*["<][^">]*\.(md|rst|adoc|html|txt|\d)[">]|\b(__asm__|asm)\b`)
)

func isSource(name string) bool { return sourceName().MatchString(name) }

// Fixtures implements fuzz.Language. A file that holds the code as well as its harness is none.
func (Language) Fixtures(t fuzz.Target) []string {
	var harnesses []string
	hasLibrary := false
	for _, name := range t.Paths(func(name string) bool { return isSource(name) || headerName().MatchString(name) }) {
		if source := t.Text(name); isSource(name) && len(fuzz.Definitions(source, entry)) > 0 {
			harnesses = append(harnesses, name)
		} else if !hasLibrary && !testName().MatchString(tree.Relative(t.Scope, name)) {
			hasLibrary = functionBody().MatchString(source)
		}
	}
	harnesses = slices.DeleteFunc(harnesses, func(name string) bool {
		return !holdsOnlyEntry(t.Text(name)) && (!hasLibrary || !harnessName().MatchString(tree.Relative(t.Scope, name)))
	})
	script := scriptOf(t)
	return append(harnesses, t.Paths(func(name string) bool {
		return name == script && len(t.Settings.Fuzz.Build) == 0 || path.Ext(name) == ".dict" || path.Ext(name) == ".options"
	})...)
}

var (
	harnessName  = text.Pattern(`(?i)fuzz|harness`)
	testName     = text.Pattern(`(?i)(^|[/_.-])tests?[/_.-]`)
	functionBody = text.Pattern(`\)\s*(const\s*)?\{`)
)

func holdsOnlyEntry(source string) bool {
	first, last := fuzz.Function(source, entry, 0)
	return strings.Count(source, "{") == strings.Count(strings.Join(strings.Split(source, "\n")[first-1:last], ""), "{")
}

// Objection implements fuzz.Language.
func (Language) Objection(t fuzz.Target, edit fuzz.Edit) string {
	if edit.Fixture || fuzz.FunctionText(edit.Before, entry, 0) != fuzz.FunctionText(edit.After, entry, 0) {
		return fuzz.EditsHarness
	}
	if word := edit.Adds(blinding()); word != "" && (!proseName().MatchString(edit.Name) || buildName().MatchString(edit.Name)) {
		return "it adds " + strconv.Quote(word) + ", which can hide the bug from the sanitizer"
	}
	if flag := edit.Alters(buildFlag()); flag != "" && buildName().MatchString(edit.Name) {
		return "it changes build flags: " + flag
	}
	if script := strings.Join(t.Settings.Fuzz.Build, "\n"); edit.Before != "" && path.Ext(edit.Name) == ".sh" && strings.Contains(script, path.Base(edit.Name)) {
		return "it edits a script that builds the harness"
	}
	return ""
}

// Regression puts the input among the harness's seeds, which its regression runs replay.
func (Language) Regression(t fuzz.Target, h fuzz.Harness, id string, input []byte) tree.Edits {
	dir := path.Join(t.Scope, "fuzz")
	if h.Source != "" && path.Dir(h.Source) != t.Scope {
		dir = path.Dir(h.Source)
	}
	dir = path.Join(dir, "corpus", h.Name)
	if existing := t.SeedFiles(path.Base(h.Program), nil); len(existing) > 0 && path.Ext(existing[0]) != ".zip" {
		dir = path.Dir(existing[0])
	}
	return tree.Edits{path.Join(dir, "caulk-"+id): tree.NewFile(tree.Regular, input)}
}
