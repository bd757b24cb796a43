package starter

import (
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/starter/recipe"
)

func TestAHarnessIsAddedToSettings(t *testing.T) {
	const link, added = "$CC fuzz/old.c a.c -o $OUT/old", "$CC fuzz/new.c a.c -o $OUT/new"
	harness, others := recipe.NewHarness("fuzz/new.c", nil), []recipe.Harness{recipe.NewHarness("fuzz/old.c", nil)}
	// What is between « and » is new, and what is between ‹ and › goes.
	for _, edit := range []string{
		"«fuzz:\n  build: |\n    BUILD\n    harness new fuzz/new.c\n»",
		"test: x # mine«\nfuzz:\n  build: |\n    BUILD\n    harness new fuzz/new.c\n»",
		"Fuzz:\n«    build: |\n      BUILD\n      harness new fuzz/new.c\n»    focus: [a]\ntest: x\n",
		"fuzz:\n  build: |\n      harness() { # NAME SOURCE\n\n      # last\n«      harness new fuzz/new.c\n»\n  # next\n  focus: a\n",
		"\xef\xbb\xbffuzz:\r\n  build: |\r\n    " + link + "\r\n«    " + added + "\r\n»test: x\r\n",
		"fuzz:\n  build:\n  - " + link + "\n«  - |\n    " + added + "\n»  focus: a\n",
		"fuzz:\n  build: ‹" + link + " ›«| »# mine\n«    " + link + "\n    " + added + "\n»test: x\n",
		"fuzz:\n  build: |\n    make\n«\n    # A build of its own for the harnesses from `caulk init`.\n    cd \"$SRC\"\n    WORK=$(mktemp -d \"$WORK/init.XXXXXX\")\n    BUILD\n    harness new fuzz/new.c\n»",
		"fuzz: {build: " + strings.ReplaceAll(added, "$", "") + "}\n",
	} {
		before, want := without(edit, "«", "»", "‹", "›"), without(edit, "‹", "›", "«", "»")
		if got, err := withHarness(saved{settingsFile, []byte(before)}, harness, others, []string{"BUILD"}, []string{harness.Line()}); got != want {
			t.Errorf("%q\n got %q, %v\nwant %q", before, got, err, want)
		}
	}
	for _, settings := range []string{"fuzz: {build: make, focus: a}\n", "fuz: 1\n", "fuzz: [\n"} {
		if _, err := withHarness(saved{settingsFile, []byte(settings)}, harness, others, nil, nil); !fault.IsInput(err) {
			t.Errorf("%q: got %v, want a refusal", settings, err)
		}
	}
}

// without drops what one pair of marks encloses, and just the marks of the other.
func without(text, open, closing, keptOpen, keptClosing string) string {
	for strings.Contains(text, open) {
		before, rest, _ := strings.Cut(text, open)
		_, after, _ := strings.Cut(rest, closing)
		text = before + after
	}
	return strings.NewReplacer(keptOpen, "", keptClosing, "").Replace(text)
}
