package config

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// Model is a language model that the operator has access to.
type Model struct {
	// Provider is anthropic, or openai for any server that speaks its protocol.
	Provider string                `yaml:"provider"`
	Model    string                `yaml:"model"`
	URL      string                `yaml:"url"`
	Key      Credential            `yaml:"key"`
	Headers  map[string]Credential `yaml:"headers"`
	Effort   string                `yaml:"effort"`
	// Context and MaxOutput are in tokens.
	Context   Count `yaml:"context"`
	MaxOutput Count `yaml:"max_output"`
	Price     Price `yaml:"price"`
	CLI       CLI   `yaml:"cli"`
}

// Price is what a million tokens cost. A cache price that is left out is taken to be that of input.
type Price struct {
	Input      Money `yaml:"input"`
	Output     Money `yaml:"output"`
	CacheRead  Money `yaml:"cache_read"`
	CacheWrite Money `yaml:"cache_write"`
}

// CLI is a coding agent's program, which works in place of caulk's own loop.
type CLI struct {
	// Kind is claude, codex or command; empty for none.
	Kind string `yaml:"kind"`
	// Program is where it is installed on the host.
	Program string `yaml:"program"`
	// Run is the shell line of the kind command.
	Run string            `yaml:"run"`
	Env map[string]string `yaml:"env"`
}

// UnmarshalYAML also takes a bare kind.
func (c *CLI) UnmarshalYAML(node *yaml.Node) error {
	type fields CLI
	if node.Kind == yaml.ScalarNode {
		c.Kind = node.Value
		return nil
	}
	return node.Decode((*fields)(c))
}

// Credential says where a secret is kept. Settings never hold one themselves.
type Credential struct {
	Env     string `yaml:"env"`
	File    string `yaml:"file"`
	Command string `yaml:"command"`
}

// UnmarshalYAML never quotes a value, which may be a pasted key.
func (c *Credential) UnmarshalYAML(node *yaml.Node) error {
	type fields Credential
	if node.Kind != yaml.MappingNode || len(node.Content) != 2 || node.Decode((*fields)(c)) != nil {
		return atLine(node, errors.New("say where the secret is kept, with one of {env: NAME}, {file: PATH} or {command: LINE}"))
	}
	return nil
}

// Read fetches the secret. Setting is its name, for errors.
func (c Credential) Read(ctx context.Context, setting string) (secret.Token, error) {
	var data []byte
	var err error
	source := "the variable " + c.Env
	switch {
	case c == Credential{}:
		return secret.Token{}, nil
	case c.File != "":
		source = c.File
		data, err = ReadFile(c.File, 64<<10)
	case c.Command != "":
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		command := exec.CommandContext(ctx, "sh", "-c", c.Command)
		source, command.WaitDelay = "the command's output", time.Second
		if data, err = command.Output(); err != nil {
			err = fmt.Errorf("its command failed: %w; try it by hand", err)
		}
	default:
		data = []byte(os.Getenv(c.Env))
	}
	value := strings.TrimSpace(string(text.Decode(data)))
	switch {
	case err != nil:
		return secret.Token{}, fault.Input("%s: %w", setting, err)
	case value == "" || strings.ContainsAny(value, "\r\n\x00"):
		return secret.Token{}, fault.Input("%s: %s is empty, or has more than one line; put the secret there, or go without a model with --no-model", setting, secret.Redact(source))
	}
	return secret.NewToken(value), nil
}
