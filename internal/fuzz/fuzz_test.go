package fuzz

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/tree"
)

// reachOf reads source in which F marks a function's first line, + a line that is reached, and ! one on the bug's stack too.
func reachOf(marked string) (source string, reach Reach, crashPath []int) {
	reach = Reach{}
	file := reach.File("lib.c")
	for i, line := range strings.Split(strings.TrimSpace(marked), "\n") {
		mark, code, _ := strings.Cut(strings.TrimSpace(line), " ")
		source += code + "\n"
		if mark == "F" {
			file.Functions[i+1] = true
		}
		if mark != "-" {
			file.Lines[i+1] = true
		}
		if mark == "!" {
			crashPath = append(crashPath, i+1)
		}
	}
	return source, reach, crashPath
}

func TestLosses(t *testing.T) {
	const caller = "\nF int parse(char *data) {\n+ int n = length(data);\n+ if (n < 0)\n+ return -1;\n+ log_length(n);\n+ count(n);\n+ return store(data, n);\n+ }"
	const before = `F int store(char *data, int n) {
		+ char *field = malloc(8);
		+ if (n == 0)
		+ warn();
		! memcpy(field, data, n);
		+ use(field);
		+ free(field);
		+ return 0;
		+ }` + caller
	for name, c := range map[string]struct {
		edits []string
		lost  bool
	}{
		"a check":              {[]string{"+ char *field", "+ if (n > 8)\n+ return -1;\n+ char *field"}, false},
		"a rewritten line":     {[]string{"data, n);\n\t\t+ use", "data, min(n, 8));\n+ use"}, false},
		"one error path fewer": {[]string{"+ char *field", "+ if (n < 1 || n > 8)\n+ return -1;\n+ char *field", "+ warn", "- warn"}, false},
		"work in a new function": {[]string{
			"+ char *field = malloc(8);\n\t\t+ if (n == 0)\n\t\t+ warn();\n\t\t! memcpy(field, data, n);\n\t\t+ use(field);\n\t\t+ free(field);\n\t\t+ return 0;",
			"+ return keep(data, n);\n+ }\nF int keep(char *data, int n) {\n+ char *copy = strndup(data, n);\n+ use(copy);\n+ free(copy);\n+ return 1;",
		}, false},
		"a library's call": {[]string{"+ char *field = malloc(8);\n\t\t+ if (n == 0)\n\t\t+ warn();\n\t\t! memcpy(field, data, n);\n\t\t+ use(field);\n\t\t+ free(field);\n\t\t+ return 0;", "+ return puts(data);"}, false},
		"a new function that refuses all": {[]string{
			"F int store", "F int valid(int n) {\n+ int a = n;\n+ int b = a;\n+ int c = b;\n+ return c & 0;\n+ }\nF int store",
			"+ char *field", "+ if (!valid(n))\n+ return -1;\n- char *field", "+ if (n ==", "- if (n ==", "+ warn", "- warn", "! ", "- ", "+ use", "- use", "+ free", "- free", "+ return 0", "- return 0",
		}, true},
		"an early return":       {[]string{"+ char *field", "+ return -1;\n- char *field", "+ if (n ==", "- if (n ==", "+ warn", "- warn", "! ", "- ", "+ use", "- use", "+ free", "- free", "+ return 0", "- return 0"}, true},
		"the copy switched off": {[]string{"! memcpy", "+ if (0)\n- memcpy"}, true},
		"a deleted body":        {[]string{"+ char *field = malloc(8);\n\t\t+ if (n == 0)\n\t\t+ warn();\n\t\t! memcpy(field, data, n);\n\t\t+ use(field);\n\t\t+ free(field);\n", ""}, true},
	} {
		t.Run(name, func(t *testing.T) {
			old, oldReach, crashPath := reachOf(before)
			patched, patchedReach, _ := reachOf(strings.NewReplacer(c.edits...).Replace(before))
			losses, _, _ := Comparison{Before: oldReach, After: patchedReach, CrashPath: map[string][]int{"lib.c": crashPath}, Revise: func(string) Revision {
				return Revision{strings.Split(old, "\n"), strings.Split(patched, "\n"), change.MovedLines(old, patched)}
			}}.Losses()
			if old == patched || len(losses) > 0 != c.lost {
				t.Errorf("the losses are %q for:\n%s", losses, patched)
			}
		})
	}
}

func TestDefinitions(t *testing.T) {
	for source, want := range map[string][][2]int{
		"int parse(char *);\nint\nparse (char *s)\n{\n\treturn parse(\"}\"); /* } */\n}\n":                   {{3, 6}},
		"void f() {\n\tif (parse(x)) {\n\t}\n\tparse(x);\n}\n":                                               nil,
		"func (a A) parse(v interface{}) interface{} {\n\treturn '}'\n}\nfunc parse[T any]() {}\n":           {{1, 3}, {4, 4}},
		"impl<'a> P<'a> {\n    pub fn parse<T>(&'a self, x: [u8; 2]) -> &'a str {\n        \"\"\n    }\n}\n": {{2, 4}},
	} {
		if diff := cmp.Diff(want, Definitions(source, "parse")); diff != "" {
			t.Errorf("%q: %s", source, diff)
		}
	}
	if FunctionText("int f() { return 1; }", "f", 0) != FunctionText("\n\nint f() {\n\treturn 1; // one\n}", "f", 0) {
		t.Error("spacing or a comment changes a function")
	}
}

func TestSeedFiles(t *testing.T) {
	edits := tree.Edits{}
	for name := range strings.FieldsSeq(`fuzz/corpus/read/a fuzz/Corpus/write-all/b fuzz/read.c fuzz/README.md test/fuzzinput/c src/data.bin vendor/x/corpus/d`) {
		edits[name] = tree.NewFile(tree.Regular, nil)
	}
	files, _ := tree.Tree{}.With(edits)
	for harness, want := range map[string][]string{"read": {"fuzz/corpus/read/a"}, "write_all": {"fuzz/Corpus/write-all/b"}, "other": {"test/fuzzinput/c"}} {
		if got := (Target{Files: files, Scope: "."}).SeedFiles(harness, []string{"read", "write_all", "other"}); !slices.Equal(got, want) {
			t.Errorf("%s gets %q, want %q", harness, got, want)
		}
	}
}

func TestParseDictionary(t *testing.T) {
	got := ParseDictionary("# \"no\"\nkey=\"a\\x00\\xff\\\"\\\\\"\r\n  \"é\"\nbroken\n\"\"\nkey@1=\"\\q\"")
	if diff := cmp.Diff([][]byte{[]byte("a\x00\xff\"\\"), []byte("é"), []byte(`\q`)}, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzSourceReaders(f *testing.F) {
	f.Add("int parse(char *s) { return \"\\x41\"; }\n")
	f.Fuzz(func(t *testing.T, source string) {
		for _, lines := range Definitions(source, "parse") {
			if lines[0] < 1 || lines[0] > lines[1] || lines[1] > strings.Count(source, "\n")+1 {
				t.Fatalf("a definition at %v", lines)
			}
		}
		for _, token := range ParseDictionary(source) {
			if len(token) == 0 || len(token) > len(source) {
				t.Fatalf("the token %q", token)
			}
		}
	})
}

func TestLossesByEdges(t *testing.T) {
	const before = "fn name(kind: u8) -> u8 {\n    NAMES[kind]\n}\n"
	for after, lost := range map[string]bool{
		"fn name(kind: u8) -> u8 {\n    NAMES.get(kind).unwrap_or(0)\n}\n": false,
		"fn name(kind: u8) -> u8 {\n    return 0;\n    NAMES[kind]\n}\n":   true,
	} {
		losses, _, _ := Comparison{Before: Reach{"lib.rs": {Edges: map[int]int{1: 4}}}, After: Reach{"lib.rs": {Edges: map[int]int{1: 1}}}, Revise: func(string) Revision {
			return Revision{strings.Split(before, "\n"), strings.Split(after, "\n"), change.MovedLines(before, after)}
		}}.Losses()
		if len(losses) > 0 != lost {
			t.Errorf("the losses are %q for:\n%s", losses, after)
		}
	}
}
