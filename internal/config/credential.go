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

// IsSet reports whether the settings name a secret.
func (c Credential) IsSet() bool { return c != Credential{} }

// Read fetches a secret of one line. Setting is its name, for errors.
func (c Credential) Read(ctx context.Context, setting string) (secret.Token, error) {
	return c.read(ctx, setting, "\r\n\x00")
}

// ReadPEM is Read for a private key.
func (c Credential) ReadPEM(ctx context.Context, setting string) (secret.Token, error) {
	return c.read(ctx, setting, "\x00")
}

func (c Credential) read(ctx context.Context, setting, forbidden string) (secret.Token, error) {
	var data []byte
	var err error
	source := "the variable " + c.Env
	switch {
	case !c.IsSet():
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
	case value == "" || strings.ContainsAny(value, forbidden):
		return secret.Token{}, fault.Input("%s: %s is empty, or has more than one line; put the secret there", setting, secret.Redact(source))
	}
	return secret.NewToken(value), nil
}
