package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/text"
)

const hookTime = time.Minute

// Hook is the operator's command that may refuse a tool call or a diff. The zero Hook refuses nothing.
type Hook struct {
	line string
	// hidden are the variables that hold the models' keys.
	hidden []string
}

// question is what a hook reads on its standard input.
type question struct {
	Schema int             `json:"schema"`
	Event  string          `json:"event"`
	Run    string          `json:"run"`
	Agent  string          `json:"agent,omitempty"`
	Role   string          `json:"role,omitempty"`
	Tool   string          `json:"tool,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	Diff   string          `json:"diff,omitempty"`
}

func newHook(operator config.Operator) Hook {
	h := Hook{line: operator.Agents.Hook, hidden: []string{usualKey(string(model.Anthropic)), usualKey(string(model.OpenAI))}}
	for _, m := range operator.Models {
		h.hidden = append(h.hidden, m.Key.Env)
		for _, header := range m.Headers {
			h.hidden = append(h.hidden, header.Env)
		}
	}
	return h
}

// Objections returns why the hook refuses a diff, whoever wrote it.
func (h Hook) Objections(ctx context.Context, run string, diff []byte) ([]string, error) {
	refusal, err := h.ask(ctx, question{Event: "diff", Run: run, Diff: string(diff)})
	if refusal == "" {
		return nil, err
	}
	return []string{refusal}, err
}

// ask returns "" if the hook agrees. One that fails or hangs refuses.
func (h Hook) ask(ctx context.Context, q question) (string, error) {
	if h.line == "" {
		return "", nil
	}
	q.Schema = 1
	var input bytes.Buffer
	encoder := json.NewEncoder(&input)
	encoder.SetEscapeHTML(false) // a hook may be a plain grep
	if err := encoder.Encode(q); err != nil {
		return "", err
	}
	timed, cancel := context.WithTimeout(ctx, hookTime)
	defer cancel()
	var said text.Excerpt
	command := exec.CommandContext(timed, "sh", "-c", h.line)
	command.Stdin, command.Stdout, command.Stderr = &input, &said, &said
	command.SysProcAttr, command.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(h.hidden, name)
	})
	err := command.Run()
	if err == nil || ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return "the operator's hook refuses it: " + text.Shorten(cmp.Or(strings.TrimSpace(said.String()), cmp.Or(timed.Err(), err).Error()), 500), nil
}
