package fuzz

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // libFuzzer names its files by it
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Find is an input that failed while fuzzing. It is only a candidate.
type Find struct {
	Entry []byte
	// Sign is the same for inputs that failed in the same place.
	Sign string
	// Output is what the fuzzer printed as it died; empty if it went on.
	Output []byte
}

// History is what earlier sessions learnt about a harness. It picks the
// fuzzer's tactics, so that a bug that is met at every turn does not hide others.
type History struct {
	Sessions int
	// Deaths counts the crashes that ended the fuzzer's process.
	Deaths       int
	Hangs, Leaks int
	// Least is the size of the shortest input worth trying, where ShortSign has ended the process on the empty one.
	Least     int
	ShortSign string
	// Unguarded is set when going on after a crash has led to false ones.
	Unguarded bool
}

// Hurried reports whether to give up on slow inputs at once. Every third
// session is patient, and may find another hang.
func (h History) Hurried() bool { return h.Hangs > 0 && h.Sessions%3 != 2 }

// Learn adds what a session learnt, which began with the history before and ended with after.
func (h *History) Learn(before, after History) {
	h.Sessions++
	h.Deaths += after.Deaths - before.Deaths
	h.Hangs += after.Hangs - before.Hangs
	h.Leaks += after.Leaks - before.Leaks
	h.Least, h.ShortSign = max(h.Least, after.Least), cmp.Or(h.ShortSign, after.ShortSign)
}

// Session is one turn of one harness in one sandbox.
type Session struct {
	Box     *sandbox.Sandbox
	Harness Harness
	History History
	Symbols *Symbols
	// MemoryBytes is the most that one process may use.
	MemoryBytes int64
	Length      time.Duration
	Log         io.Writer
	// Found and Progress may be called from any goroutine. Progress gets the
	// executions since its last call, and the coverage so far.
	Found    func(Find)
	Progress func(executions int64, coverage int)

	ends time.Time
	over context.Context //nolint:containedctx // ends the fuzzer, but not its sandbox
}

const (
	pollInterval = 500 * time.Millisecond
	// grace lets a fuzzer end by itself, and so give its last figures.
	grace      = 1500 * time.Millisecond
	shortBytes = 32
)

// EntryName names an entry of a corpus by its content, as libFuzzer does.
func EntryName(entry []byte) string {
	sum := sha1.Sum(entry) //nolint:gosec // see the import
	return hex.EncodeToString(sum[:])
}

// Run fuzzes for the session's length or until stop ends, and returns the corpus as it then is.
func (s *Session) Run(stop context.Context, engine Engine, corpus tree.Tree) (tree.Tree, error) {
	dir := CorpusDir + "/" + s.Harness.Entry
	if err := Run(s.Box, "preparing to fuzz", sandbox.Command{Args: []string{"mkdir", "-p", dir, FindsDir}}, io.Discard); err != nil {
		return corpus, err
	}
	if err := s.Box.PutIn(dir, corpus.Edits()); err != nil {
		return corpus, err
	}
	s.ends = time.Now().Add(s.Length)
	over, end := context.WithDeadline(stop, s.ends.Add(grace))
	defer end()
	s.over = over
	var polling sync.WaitGroup
	polling.Go(s.pollFinds)
	err := engine.Fuzz(s)
	end()
	if polling.Wait(); err != nil {
		return corpus, err
	}
	return s.Box.CollectFrom(dir, corpus)
}

func (s *Session) pollFinds() {
	var seen tree.Tree
	for last := false; !last; {
		select {
		case <-s.over.Done():
			last = true
		case <-time.After(pollInterval):
		}
		now, err := s.Box.CollectFrom(FindsDir, seen)
		if err != nil {
			return // the fuzzer reports a sandbox that has ended
		}
		for _, name := range now.Paths() {
			if input, err := now.Read(name, MaxInputBytes); err == nil && seen.File(name) == nil {
				s.Found(Find{Entry: input, Sign: name})
			}
		}
		seen = now
	}
}

// Left is the time that remains, or zero.
func (s *Session) Left() time.Duration {
	if s.over.Err() != nil {
		return 0
	}
	return max(time.Until(s.ends), 0)
}

// Exec runs the fuzzer once and hands each line to read. It returns the end of
// the output if the fuzzer died, and nil if it ended in order or was ended.
func (s *Session) Exec(command sandbox.Command, read func(line string)) ([]byte, error) {
	tail := text.NewTail(128 << 10)
	command.Stdout, command.Kill, command.Service = io.MultiWriter(tail, text.EachLine(read)), s.over.Done(), true
	status, err := s.Box.Exec(command)
	_, _ = s.Log.Write(tail.Bytes())
	if err != nil || status == 0 || s.over.Err() != nil {
		return nil, err
	}
	s.History.Deaths++
	return fmt.Appendf(tail.Bytes(), "exit status %d\n", status), nil
}

// Died reports the input that ended the fuzzer. It returns an error if the fault was the machine's.
func (s *Session) Died(input, output []byte) error {
	output, err := s.Symbols.Name(s.Box, output)
	if err != nil {
		return err
	}
	log := crash.Parse(output)
	sign := "silent"
	if len(log.Reports) == 0 && log.MachineFault != "" {
		return MachineFault(log.MachineFault)
	}
	if len(log.Reports) > 0 {
		c := crash.Code{}.Judge(log.Reports[len(log.Reports)-1])
		sign = signOf(c)
		switch c.Class {
		case crash.Timeout:
			s.History.Hangs++
		case crash.Leak:
			s.History.Leaks++
		default:
		}
	}
	if len(input) == 0 {
		s.History.ShortSign = sign
	}
	if sign == s.History.ShortSign && len(input) < shortBytes {
		s.History.Least = max(s.History.Least, len(input)+1)
	}
	s.Found(Find{Entry: input, Sign: sign, Output: output})
	return nil
}

func signOf(c crash.Crash) string {
	frames := c.Path[:min(len(c.Path), 3)]
	if c.Class == crash.Timeout || c.Class == crash.OutOfMemory || c.Kind == crash.KindStackOverflow {
		frames = nil // these strike anywhere
	}
	sign := []string{c.Kind}
	for _, f := range frames {
		sign = append(sign, f.Name(), f.Place())
	}
	return strings.Join(sign, " ")
}

// MachineFault is a sanitizer that cannot work here. It is no finding.
type MachineFault string

func (m MachineFault) Error() string {
	return fmt.Sprintf("the harness cannot run on this machine, which is no bug in the target: %s\nrun `caulk doctor --with clang`, and check the sanitizer's options in env", string(m))
}

// CannotStart is the error for a fuzzer that dies with no input to blame.
func CannotStart(output []byte) error {
	if fault := crash.Parse(output).MachineFault; fault != "" {
		return MachineFault(fault)
	}
	return sandbox.Failure{What: "starting the fuzzer", Output: complaint(string(output), 1)}
}
