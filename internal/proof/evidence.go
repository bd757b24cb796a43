package proof

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/run"
)

const (
	evidenceLogBytes   = 6000
	evidenceInputBytes = 600
)

// Evidence says why a proof does not hold, for whoever must mend the change. It names no path of the host's.
func (p Proof) Evidence(dir *run.Dir) string {
	step, found := p.Obstacle()
	if !found {
		return ""
	}
	evidence := fmt.Sprintf("step: %s (%s)\ncommand: %s\n%s\n", step.Title(), step.Status, step.Command, step.Detail)
	log := step.Log
	if input := step.Input; input != "" {
		data := excerptOf(dir, input, evidenceInputBytes, false)
		evidence += fmt.Sprintf("the input, or its first %d bytes\ntext: %s\nhex: %x\n", evidenceInputBytes, strconv.Quote(data), data)
		if dir.Has(input + ".log") {
			log = input + ".log"
		}
	}
	// A test's failure comes last, and a compiler's or a sanitizer's first.
	if excerpt := strings.TrimSpace(excerptOf(dir, log, evidenceLogBytes, step.Name == Test || step.Name == Build)); excerpt != "" && !strings.HasPrefix(excerpt, step.Detail) {
		evidence += "log:\n" + excerpt
	}
	return strings.ReplaceAll(evidence, dir.Path, "RUN")
}

func excerptOf(dir *run.Dir, name string, most int64, fromEnd bool) string {
	f, err := os.OpenInRoot(dir.Path, name)
	if err != nil {
		return ""
	}
	defer f.Close()
	if fromEnd {
		_, _ = f.Seek(-most, io.SeekEnd) // a shorter file is read from its start
	}
	data, _ := io.ReadAll(io.LimitReader(f, most))
	return string(data)
}
