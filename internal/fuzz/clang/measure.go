package clang

import (
	"io"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/fuzz/libfuzzer"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

const measureScript = `program=$1 line=$2
rm -rf /tmp/caulk/profiles
if [ -z "$line" ]; then
	"$program" -close_fd_mask=3 -detect_leaks=0 "$3"/* >&2
else
	for input in "$3"/*; do sh -c "$line" sh "$input" >/dev/null 2>&1 || true; done
fi
` + binDir + `/llvm-profdata merge -sparse /tmp/caulk/profiles/* -o /tmp/caulk/profile
` + binDir + `/llvm-cov export -format=lcov -skip-expansions -instr-profile /tmp/caulk/profile "$program"`

// Measure uses clang's source-based coverage, which optimisation does not change.
func (Language) Measure(box *sandbox.Sandbox, t fuzz.Target, h fuzz.Harness, inputs [][]byte) (fuzz.Reach, error) {
	if err := fuzz.PutInputs(box, fuzz.InputsDir, fuzz.Numbered("", inputs)); err != nil {
		return nil, err
	}
	reach := fuzz.Reach{}
	var file *fuzz.FileReach
	lcov := text.EachLine(func(line string) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		number, rest, _ := strings.Cut(value, ",")
		n, _ := strconv.Atoi(number)
		switch {
		case key == "SF":
			if file = nil; t.InTree(value) != "" {
				file = reach.File(t.InTree(value))
			}
		case file == nil:
		case key == "FN":
			file.Functions[n] = true
		case key == "DA" && rest != "0":
			file.Lines[n] = true
		case key == "DA":
			file.Missed[n] = true
		}
	})
	env := append(libfuzzer.Env(h, "detect_leaks=0"), "LLVM_PROFILE_FILE=/tmp/caulk/profiles/%m")
	command := sandbox.Command{Args: []string{"sh", "-ec", measureScript, "sh", h.Program, h.Line, fuzz.InputsDir}, Dir: h.Dir, Env: env, Stdout: lcov}
	return reach, fuzz.Run(box, "measuring coverage", command, io.Discard)
}
