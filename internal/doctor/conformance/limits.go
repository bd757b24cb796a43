package conformance

import (
	"bytes"
	"errors"
	"runtime"
	"time"

	"github.com/caulk-project/caulk/internal/sandbox"
)

const mebibyte = 1 << 20

func memoryIsBounded(l *lab) {
	l.exceed(sandbox.Memory, sandbox.Limits{Memory: 256 * mebibyte}, "head -c 2G /dev/zero | tail; sleep 5", false)
}

func processesAreBounded(l *lab) {
	l.exceed(sandbox.Processes, sandbox.Limits{Processes: 20}, "for i in $(seq 300); do sleep 60 & done; wait", false)
}

func diskIsBounded(l *lab) {
	limits := sandbox.Limits{Disk: 32 * mebibyte}
	for _, fromSnapshot := range []bool{false, true} {
		l.exceed(sandbox.Disk, limits, "head -c 100M /dev/urandom > file", fromSnapshot)
		if runtime.GOOS == "linux" { // elsewhere they are in the engine's machine
			l.exceed(sandbox.Disk, limits, `for i in 3 4 5 6 7; do eval "exec $i>/tmp/f"; head -c 20M /dev/urandom >&$i; rm /tmp/f; done; sleep 60`, fromSnapshot)
		}
	}
}

func outputIsBounded(l *lab) {
	l.exceed(sandbox.Output, sandbox.Limits{Output: mebibyte}, "yes", false)
}

func timeIsBounded(l *lab) {
	l.exceed(sandbox.Timeout, sandbox.Limits{Timeout: time.Second}, "trap '' TERM; sleep 600", false)
}

func (l *lab) exceed(limit sandbox.Limit, limits sandbox.Limits, line string, fromSnapshot bool) {
	spec := sandbox.Spec{Limits: limits}
	if fromSnapshot {
		if spec.From = "empty"; !l.manager.HasSnapshot(spec.From) {
			l.must(l.start(sandbox.Spec{}).SaveAs(spec.From))
		}
	}
	box := l.start(spec)
	var out bytes.Buffer
	status, err := box.Exec(sandbox.Command{Args: sandbox.Shell(line), Stdout: &out})
	if !endedBy(limit, err) || out.Len() > mebibyte {
		l.Errorf("`%s` from %q: status %d, error %v, output %.200q", line, spec.From, status, err, out.String())
	}
	l.must(box.Close())
}

func endedBy(limit sandbox.Limit, err error) bool {
	named, ok := errors.AsType[sandbox.LimitError](err)
	return ok && named.Limit == limit
}
