// Package crash reads what sanitizers, libFuzzer, Go and Rust print when a
// program fails, finds where in the target's code that was, and groups the
// reports that show one bug.
package crash

import (
	"fmt"
	"path"
)

// The programs that write reports.
const (
	ASan      = "AddressSanitizer"
	LSan      = "LeakSanitizer"
	TSan      = "ThreadSanitizer"
	UBSan     = "UndefinedBehaviorSanitizer"
	LibFuzzer = "libFuzzer"
	Go        = "Go"
	Rust      = "Rust"
)

// Kinds that several tools share, or that caulk names itself.
const (
	KindTimeout       = "timeout"
	KindOutOfMemory   = "out-of-memory"
	KindLeak          = "memory-leak"
	KindStackOverflow = "stack-overflow"
	KindRace          = "data-race"
	KindPanic         = "panic"
	KindSignal        = "deadly-signal"
	KindExit          = "target-exited"
	KindTestFailure   = "test-failure"
)

// Frame is one call in a stack. Without symbols it has only Module and Offset.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Module   string `json:"module,omitempty"`
	Offset   string `json:"offset,omitempty"`
}

// Name is the function, or the address where there are no symbols.
func (f Frame) Name() string {
	if f.Function != "" || f.Offset == "" {
		return f.Function
	}
	if f.Module == "" {
		return f.Offset
	}
	return path.Base(f.Module) + "+" + f.Offset
}

// Place is FILE:LINE, as far as that is known.
func (f Frame) Place() string {
	if f.Line == 0 {
		return f.File
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

// Report is one failure, as a tool printed it.
type Report struct {
	Tool string `json:"tool"`
	// Kind is the tool's own word, such as heap-buffer-overflow.
	Kind    string `json:"kind"`
	Message string `json:"message,omitempty"`
	// Access is read or write, of Size bytes.
	Access string `json:"access,omitempty"`
	Size   int    `json:"size,omitempty"`
	// Object says where the address lies.
	Object string  `json:"object,omitempty"`
	Stack  []Frame `json:"stack"`
	// Allocated and Freed tell the memory's history, and Previous is the other side of a race.
	Allocated []Frame `json:"allocated,omitempty"`
	Freed     []Frame `json:"freed,omitempty"`
	Previous  []Frame `json:"previous,omitempty"`

	nearNull bool
	// intercepted means that the top frame is the sanitizer's, which shows even without symbols.
	intercepted bool
}

// Log is what a program's output holds.
type Log struct {
	Reports []Report
	// MachineFault is the complaint of a sanitizer that could not do its work.
	MachineFault string
}
