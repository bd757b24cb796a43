package config

import "go.yaml.in/yaml/v3"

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
