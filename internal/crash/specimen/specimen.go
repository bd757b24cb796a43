// Package specimen makes crash logs whose truth is known by construction, with
// the real compilers and sanitizers. Only tests and benchmarks use it.
package specimen

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed programs
var programs embed.FS

// Specimen is one run of a program with a bug.
type Specimen struct {
	// Name is the build and the way. Specimens of one Bug belong in one group.
	Name, Bug      string
	Kind, Function string
	Command, Env   []string
	Log            []byte
}

type build struct {
	name, command string
	// env and args go before each way.
	env, args string
	// ways has lines of WAY BUG KIND FUNCTION.
	ways string
}

const addressWays = `poke_heap poke heap-buffer-overflow poke
	poke_stack poke stack-buffer-overflow poke
	poke_global poke global-buffer-overflow poke
	poke_far poke SEGV poke
	poke_freed poke heap-use-after-free poke
	name_from_file name heap-buffer-overflow copy_name
	name_from_socket name heap-buffer-overflow copy_name
	copy_title title heap-buffer-overflow copy_title
	lookalike_a lookalike-a heap-buffer-overflow asan_memcpy_checked
	lookalike_b lookalike-b heap-buffer-overflow fuzzer_read
	first_fault overflow heap-buffer-overflow two_faults
	second_fault null SEGV two_faults
	close_twice close double-free close_twice
	drop_twice drop double-free drop_twice
	check_header header ABRT check_header
	check_footer footer ABRT check_footer
	lose_key key memory-leak xmalloc
	lose_value value memory-leak xmalloc
	recurse_a recursion stack-overflow descend_a
	recurse_b recursion stack-overflow descend_a`

const rustWays = `small rust-pick index-out-of-bounds bugs::Table::pick
	large rust-pick index-out-of-bounds bugs::Table::pick
	first rust-first unwrap-failed bugs::first
	last rust-last unwrap-failed bugs::last`

func builds() []build {
	const abort, stack = "ASAN_OPTIONS=handle_abort=1", "UBSAN_OPTIONS=print_stacktrace=1"
	return []build{
		{"asan", "clang -g -fsanitize=address bugs.c -o asan", abort, "", addressWays},
		{"asan-shifted", "clang -g -fsanitize=address -DSHIFT bugs.c -o asan-shifted", abort, "", addressWays},
		{"asan-gcc", "gcc -w -g -fno-builtin -fsanitize=address bugs.c -o asan-gcc", abort, "", addressWays},
		{"ubsan", "clang -g -fsanitize=undefined bugs.c -o ubsan", stack, "", "add_up sum signed-integer-overflow add_up\nsecond_fault null null-pointer-use two_faults"},
		{"msan", "clang -g -fsanitize=memory -fsanitize-memory-track-origins bugs.c -o msan", "", "", "branch_on_junk junk use-of-uninitialized-value branch_on_junk"},
		{"tsan", "clang -g -fsanitize=thread bugs.c -o tsan", "", "", "race counter data-race bump"},
		{"libfuzzer", "clang -g -fsanitize=address,fuzzer -DHARNESS bugs.c -o libfuzzer", "", "-timeout=1 -malloc_limit_mb=32 bugs.c", `spin spin timeout spin
			hog hog out-of-memory hog
			check_header header deadly-signal check_header
			copy_title title heap-buffer-overflow copy_title
			harness harness heap-buffer-overflow LLVMFuzzerTestOneInput`},
		{"cxx", "clang++ -g -fsanitize=address bugs.cc -o cxx", abort, "", `ints shelf heap-buffer-overflow shop::Shelf::operator()
			longs shelf heap-buffer-overflow shop::Shelf::operator()
			thrown find ABRT shop::Shelf::find`},
		{"go", "cp bugs.go.txt bugs.go && CGO_ENABLED=1 go build -race -o go bugs.go", "", "", `ints go-pick index-out-of-range main.(*table).pick
			words go-pick index-out-of-range main.(*table).pick
			again go-pick index-out-of-range main.(*table).pick
			repeat go-repeat panic main.runtimeError
			complain go-complain panic main.complain
			down go-down stack-overflow main.down
			race go-race data-race main.race.func1`},
		{"rust", "rustc -g bugs.rs -o rust", "RUST_BACKTRACE=1", "", rustWays},
		{"rust-full", "cp rust rust-full", "RUST_BACKTRACE=full", "", rustWays},
	}
}

// Make builds and runs the programs whose names start with prefix, in an empty directory.
func Make(ctx context.Context, dir, prefix string) ([]Specimen, error) {
	sources, _ := fs.Sub(programs, "programs")
	if err := os.CopyFS(dir, sources); err != nil {
		return nil, err
	}
	var specimens []Specimen
	for _, b := range builds() {
		if !strings.HasPrefix(b.name, prefix) {
			continue
		}
		compile := exec.CommandContext(ctx, "sh", "-c", b.command)
		compile.Dir = dir
		if out, err := compile.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", b.command, err, out)
		}
		for line := range strings.Lines(b.ways) {
			truth := strings.Fields(line)
			s := Specimen{Name: b.name + "-" + truth[0], Bug: truth[1], Kind: truth[2], Function: truth[3], Env: append(strings.Fields(b.env), "WAY="+truth[0])}
			if s.Command = []string{filepath.Join(dir, b.name), truth[0]}; b.args != "" {
				s.Command = append(s.Command[:1], strings.Fields(b.args)...)
			}
			s.Log = s.Run(ctx)
			specimens = append(specimens, s)
		}
	}
	return specimens, nil
}

// Run returns the log of another run, with more variables.
func (s Specimen) Run(ctx context.Context, env ...string) []byte {
	// Some sanitizers cannot start under a kernel's widest randomisation.
	cmd := exec.CommandContext(ctx, "setarch", append([]string{"-R"}, s.Command...)...)
	cmd.Dir, cmd.Env = filepath.Dir(s.Command[0]), append(append(os.Environ(), s.Env...), env...)
	log, _ := cmd.CombinedOutput() // it is meant to fail
	return log
}
