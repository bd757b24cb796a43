package fuzz

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

const maxSymbols = 100_000

// Symbols names the addresses in sanitizers' reports, for one build. Left to
// the sanitizer, starting the symbolizer would be two thirds of every replay.
type Symbols struct {
	mu sync.Mutex
	// known maps `"MODULE" OFFSET` to its frames, innermost first.
	known map[string][]string
}

var bareFrame = text.Pattern(`(?m)^ +#(\d+) (0x[0-9a-f]+) +\(([^"\n]+)\+(0x[0-9a-f]+)\).*$`)

func addressOf(match [][]byte) string { return fmt.Sprintf(`"%s" %s`, match[3], match[4]) }

// Name returns output as the sanitizer would have printed it with symbols.
func (s *Symbols) Name(box *sandbox.Sandbox, output []byte) ([]byte, error) {
	if err := s.lookUp(box, s.missing(output)); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	number := 0
	return bareFrame().ReplaceAllFunc(output, func(line []byte) []byte {
		match := bareFrame().FindSubmatch(line)
		if string(match[1]) == "0" {
			number = 0
		}
		frames := s.known[addressOf(match)]
		if len(frames) == 0 {
			frames = []string{""}
		}
		var named [][]byte
		for _, frame := range frames {
			if !strings.Contains(frame, "/") { // it has no file
				frame += fmt.Sprintf(" (%s+%s)", match[3], match[4])
			}
			named, number = append(named, fmt.Appendf(nil, "    #%d %s %s", number, match[2], frame)), number+1
		}
		return bytes.Join(named, []byte("\n"))
	}), nil
}

func (s *Symbols) missing(output []byte) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var addresses []string
	asked := map[string]bool{}
	for _, match := range bareFrame().FindAllSubmatch(output, -1) {
		if address := addressOf(match); s.known[address] == nil && !asked[address] && len(s.known) < maxSymbols {
			addresses, asked[address] = append(addresses, address), true
		}
	}
	return addresses
}

func (s *Symbols) lookUp(box *sandbox.Sandbox, addresses []string) error {
	if len(addresses) == 0 {
		return nil
	}
	answer := text.NewTail(16 << 20)
	status, err := box.Exec(sandbox.Command{
		Args: sandbox.Shell("PATH=" + ToolsDir + "/bin:$PATH exec llvm-symbolizer"), Stdin: strings.NewReader(strings.Join(addresses, "\n") + "\n"), Stdout: answer, Stderr: io.Discard,
	})
	blocks := strings.Split(strings.TrimSpace(string(answer.Bytes())), "\n\n")
	if err != nil || status != 0 || len(blocks) != len(addresses) {
		return err // without symbols, crashes are told apart by their offsets
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string][]string{}
	}
	for i, block := range blocks {
		frames := []string{}
		for lines := strings.Split(block, "\n"); len(lines) >= 2 && lines[0] != "??"; lines = lines[2:] {
			if frame := "in " + lines[0]; strings.HasPrefix(lines[1], "??") || !strings.Contains(lines[1], "/") {
				frames = append(frames, frame)
			} else {
				frames = append(frames, frame+" "+lines[1])
			}
		}
		s.known[addresses[i]] = frames
	}
	return nil
}
