package crash

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/caulk-project/caulk/internal/crash/specimen"
	"github.com/caulk-project/caulk/internal/finding"
)

var (
	scratch string
	made    = sync.OnceValues(func() ([]specimen.Specimen, error) { return specimen.Make(context.Background(), scratch, "") })
)

func TestMain(m *testing.M) {
	scratch, _ = os.MkdirTemp("", "specimens-")
	defer os.RemoveAll(scratch)
	m.Run()
}

func specimens(t testing.TB) []specimen.Specimen {
	t.Helper()
	all, err := made()
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func named(t *testing.T, name string) specimen.Specimen {
	t.Helper()
	return specimens(t)[slices.IndexFunc(specimens(t), func(s specimen.Specimen) bool { return s.Name == name })]
}

func crashesIn(log []byte) []Crash { return Code{}.JudgeAll(Parse(log).Reports) }

func only(t *testing.T, log []byte) Crash {
	t.Helper()
	crashes := crashesIn(log)
	if len(crashes) != 1 {
		t.Fatalf("%d crashes in:\n%s", len(crashes), log)
	}
	return crashes[0]
}

func TestKindAndFunction(t *testing.T) {
	for _, s := range specimens(t) {
		t.Run(s.Name, func(t *testing.T) {
			kind := s.Kind
			if s.Name == "ubsan-second_fault" { // the fault that UBSan foretold follows
				kind = "SEGV"
			}
			if c := only(t, s.Log); c.Kind != kind || c.Function != s.Function || c.Line == 0 || (c.Fault == HarnessFault) != (s.Bug == "harness") {
				t.Errorf("got %s in %s at %s, the %s's fault; want %s in %s\n%s", c.Kind, c.Function, c.Site().Place(), c.Fault, kind, s.Function, s.Log)
			}
		})
	}
}

func checkGroups(t *testing.T, all []specimen.Specimen) {
	t.Helper()
	var g Grouper
	want := map[string][]string{}
	for _, s := range all {
		want[s.Bug] = append(want[s.Bug], s.Name)
		for _, c := range crashesIn(s.Log) {
			g.Add(c, s.Name)
		}
	}
	var got, wanted []string
	for _, group := range g.Groups() {
		got = append(got, strings.Join(group.Sources, " "))
	}
	for _, names := range want {
		wanted = append(wanted, strings.Join(slices.Sorted(slices.Values(names)), " "))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(wanted)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("groups (-want +got):\n%s", diff)
	}
}

func TestGroupsAreTheBugsInAnyOrder(t *testing.T) {
	all := slices.Clone(specimens(t))
	for seed := range uint64(5) {
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		checkGroups(t, all)
	}
}

func eachLine(log []byte, change func(i int, line string) string) []byte {
	var out bytes.Buffer
	for i, line := range strings.Split(strings.TrimSuffix(string(log), "\n"), "\n") {
		out.WriteString(change(i, line) + "\n")
	}
	return out.Bytes()
}

func TestLogsAsTheyArrive(t *testing.T) {
	prefixed := func(format string) func([]byte) []byte {
		return func(log []byte) []byte {
			return eachLine(log, func(i int, line string) string { return fmt.Sprintf(format, i%60) + line })
		}
	}
	for name, change := range map[string]func([]byte) []byte{
		"CRLF":            func(log []byte) []byte { return bytes.ReplaceAll(log, []byte("\n"), []byte("\r\n")) },
		"byte-order mark": func(log []byte) []byte { return append([]byte("\xef\xbb\xbf"), log...) },
		"UTF-16": func(log []byte) []byte {
			out := []byte{0xff, 0xfe}
			for _, unit := range utf16.Encode([]rune(string(log))) {
				out = append(out, byte(unit), byte(unit>>8))
			}
			return out
		},
		"colours": func(log []byte) []byte {
			return eachLine(log, func(_ int, line string) string { return "\x1b[1m\x1b[31m" + line + "\x1b[0m\x1b[K" })
		},
		"no-break spaces": func(log []byte) []byte { return bytes.ReplaceAll(log, []byte(" "), []byte("\u00a0")) },
		"GitHub Actions":  prefixed("2026-03-01T10:20:%02d.1234567Z "),
		"gh run view":     prefixed("fuzz\tRun the fuzzer\t2026-03-01T10:20:%02d.1234567Z "),
		"Jenkins":         prefixed("[2026-03-01T10:20:%02d.123Z] "),
		"syslog":          prefixed("Mar  1 10:20:%02d host app[71]: "),
		"docker build":    prefixed("#12 3.%02d "),
		"ctest":           prefixed("%[1]d: "),
		"go test -json": func(log []byte) []byte {
			return eachLine(log, func(_ int, line string) string {
				wrapped, _ := json.Marshal(struct{ Action, Output string }{"output", line + "\n"})
				return string(wrapped)
			})
		},
		"among other output": func(log []byte) []byte {
			return slices.Concat([]byte("x.c:1:2: fatal error: y.h: No such file\ndon't panic: all is well\n#1 INITED cov: 2\n"), log, []byte("make: *** [all] Error 1\n"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, s := range specimens(t) {
				if want, got := only(t, s.Log), only(t, change(s.Log)); got.ID() != want.ID() || got.Kind != want.Kind || got.Site() != want.Site() {
					t.Errorf("%s: got %s at %s, want %s at %s", s.Name, got.Title(), got.Site().Place(), want.Title(), want.Site().Place())
				}
			}
		})
	}
}

func TestSeveralReportsInOneFile(t *testing.T) {
	var joined []byte
	var want, got []string
	for _, s := range specimens(t) {
		joined, want = append(joined, s.Log...), append(want, only(t, s.Log).Title())
	}
	for _, c := range crashesIn(joined) {
		got = append(got, c.Title())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLogCutShortNamesTheRightFunctionOrNone(t *testing.T) {
	for _, name := range []string{"asan-copy_title", "asan-gcc-poke_heap", "go-ints", "tsan-race"} {
		s := named(t, name)
		for end := range min(len(s.Log), 1500) {
			for _, c := range crashesIn(s.Log[:end]) {
				if c.Function != "" && c.Function != s.Function {
					t.Fatalf("%s cut at %d gives %q:\n%s", name, end, c.Function, s.Log[:end])
				}
			}
		}
	}
	log := named(t, "asan-poke_heap").Log
	head, _, _ := bytes.Cut(log, []byte("    #1 "))
	if c := only(t, head); c.Title() != "heap-buffer-overflow in poke" {
		t.Errorf("the first frame alone gives %s", c.Title())
	}
	if c := only(t, []byte(from(string(log), "SUMMARY"))); c.Title() != "heap-buffer-overflow in poke" {
		t.Errorf("the summary alone gives %s", c.Title())
	}
}

func TestWithoutSymbols(t *testing.T) {
	var bare []specimen.Specimen
	for _, way := range []string{"poke_heap", "poke_stack", "name_from_file", "name_from_socket", "copy_title", "close_twice", "drop_twice", "check_header", "check_footer"} {
		s := named(t, "asan-"+way)
		s.Log = s.Run(t.Context(), "ASAN_OPTIONS=handle_abort=1:symbolize=0")
		bare = append(bare, s)
	}
	checkGroups(t, bare)
	if c := only(t, bare[0].Log); !strings.HasPrefix(c.Function, "asan+0x") {
		t.Errorf("the function is %q", c.Function)
	}
	ub := named(t, "ubsan-add_up")
	if c := only(t, ub.Run(t.Context(), "UBSAN_OPTIONS=")); c.Title() != "signed-integer-overflow in bugs.c" {
		t.Errorf("UBSan with no stack gives %s", c.Title())
	}
	if c := only(t, named(t, "rust-first").Run(t.Context(), "RUST_BACKTRACE=0")); c.Title() != "unwrap-failed in bugs.rs" {
		t.Errorf("Rust with no backtrace gives %s", c.Title())
	}
}

func TestSanitizerThatCannotStartIsNoFinding(t *testing.T) {
	for _, name := range []string{"asan-poke_heap", "asan-gcc-poke_heap", "msan-branch_on_junk"} {
		s := named(t, name)
		s.Command = append([]string{"/bin/sh", "-c", `ulimit -v 1000000; exec "$@"`, "sh"}, s.Command...)
		output := s.Run(t.Context())
		if log := Parse(output); log.MachineFault == "" || len(log.Reports) > 0 {
			t.Errorf("%s: %+v from:\n%s", name, log, output)
		}
	}
}

func TestClassAndSeverity(t *testing.T) {
	for name, want := range map[string]struct {
		Class
		finding.Severity
	}{
		"asan-poke_heap": {Corruption, finding.High}, "asan-first_fault": {Corruption, finding.Medium}, "asan-close_twice": {Corruption, finding.High},
		"asan-second_fault": {Stop, finding.Medium}, "asan-lose_key": {Leak, finding.Low}, "libfuzzer-spin": {Timeout, finding.Low},
		"libfuzzer-hog": {OutOfMemory, finding.Low}, "libfuzzer-harness": {Corruption, finding.Low}, "ubsan-add_up": {Undefined, finding.Low},
		"tsan-race": {Race, finding.Medium}, "go-ints": {Stop, finding.Medium}, "rust-small": {Stop, finding.Medium},
	} {
		if c := only(t, named(t, name).Log); c.Class != want.Class || c.Severity != want.Severity || c.Reason == "" {
			t.Errorf("%s is %s, %s, because %q", name, c.Class, c.Severity, c.Reason)
		}
	}
	c := Code{Root: scratch}.Judge(Parse(named(t, "asan-poke_freed").Log).Reports[0])
	if c.File != "bugs.c" || c.Allocated[1].Function != "poke_freed" || c.Freed[1].Function != "poke_freed" || c.Access != "write" || c.Size != 1 {
		t.Errorf("the history of the memory is %+v", c)
	}
}

func TestFloodKeepsOneCrash(t *testing.T) {
	var g Grouper
	c := only(t, named(t, "asan-poke_heap").Log)
	for range 10_000 {
		g.Add(c, "flood.log")
	}
	if groups := g.Groups(); len(g.all) != 1 || groups[0].Count != 10_000 || len(groups[0].Sources) != 1 {
		t.Errorf("%d members, and the first group is %+v", len(g.all), groups[0])
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range specimens(f) {
		f.Add(s.Log[:min(len(s.Log), 2000)])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var g Grouper
		crashes := crashesIn(data)
		for _, c := range crashes {
			if g.Add(c, "log"); !Same(c, c) || c.Severity == finding.Unknown {
				t.Fatalf("%+v", c)
			}
		}
		total := 0
		for _, group := range g.Groups() {
			total += group.Count
		}
		if total != len(crashes) {
			t.Fatalf("%d crashes are grouped, of %d", total, len(crashes))
		}
	})
}
