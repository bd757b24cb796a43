package libfuzzer

import (
	"fmt"
	"strings"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// programLoop runs a program on each file, and marks them as libFuzzer does.
const programLoop = `line=$1 limit=$2 crashed=$3; shift 3
for input; do
	echo "Running: $input"
	timeout -s ABRT -k 5 "$limit" sh -c "$line" sh "$input" >/dev/null
	status=$?
	if [ $status -eq "$crashed" ] || { [ $status -ge 124 ] && [ $status -le 160 ]; }; then exit $status; fi
	echo "Executed $input"
done`

// Stage implements fuzz.Engine.
func (Engine) Stage(box *sandbox.Sandbox, h fuzz.Harness, inputs [][]byte) (fuzz.Trial, error) {
	files := fuzz.Numbered("", inputs)
	names := files.Paths()
	for i, name := range names {
		names[i] = fuzz.InputsDir + "/" + name
	}
	seconds := fmt.Sprint(int(fuzz.HangLimit.Seconds()))
	trial := fuzz.Trial{
		Command: sandbox.Command{Dir: h.Dir, Env: Env(h, "")},
		Begins:  func(line string) bool { return strings.Contains(line, "Running: "+fuzz.InputsDir) },
		Passes:  func(line string) bool { return strings.Contains(line, "Executed "+fuzz.InputsDir) },
	}
	if h.Line == "" {
		trial.Command.Args = append([]string{
			h.Program, "-timeout=" + seconds, fmt.Sprint("-rss_limit_mb=", replayMemoryMiB), "-artifact_prefix=/tmp/",
		}, names...)
		trial.Debug = []string{h.Program, names[0]}
	} else {
		const timeoutStatus = 124
		trial.Command.Args, trial.TimedOut = append([]string{"sh", "-c", programLoop, "sh", h.Line, seconds, fmt.Sprint(crashStatus)}, names...), timeoutStatus
		trial.Debug = []string{"sh", "-c", h.Line, "sh", names[0]}
	}
	return trial, fuzz.PutInputs(box, fuzz.InputsDir, files)
}
