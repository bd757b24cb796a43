package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Agents bound and steer the work of models.
type Agents struct {
	Limits struct {
		Agent AgentLimits `yaml:"agent"`
		Run   AgentLimits `yaml:"run"`
	} `yaml:"limits"`
	Parallel Count           `yaml:"parallel"`
	Roles    map[string]Role `yaml:"roles"`
	// Hook is a shell line on the host, which may refuse any tool call or diff.
	Hook  string `yaml:"hook"`
	Retry Retry  `yaml:"retry"`
	// NewDependencies are patterns for the modules that a repair may bring in.
	NewDependencies []string `yaml:"new_dependencies"`
}

// Role changes what one role works with.
type Role struct {
	Model     string      `yaml:"model"`
	Isolation string      `yaml:"isolation"`
	Allow     []string    `yaml:"allow"`
	Limits    AgentLimits `yaml:"limits"`
}

// AgentLimits bound one agent, or all of a run's together. A zero field sets no bound of its own.
type AgentLimits struct {
	Time            Duration `yaml:"time"`
	Turns           Count    `yaml:"turns"`
	ToolCalls       Count    `yaml:"tool_calls"`
	Repeats         Count    `yaml:"repeats"`
	NetworkRequests Count    `yaml:"network_requests"`
	Tokens          Count    `yaml:"tokens"`
	Cost            Money    `yaml:"cost"`
}

// Or fills the zero fields from other.
func (l AgentLimits) Or(other AgentLimits) AgentLimits {
	return AgentLimits{
		cmp.Or(l.Time, other.Time), cmp.Or(l.Turns, other.Turns), cmp.Or(l.ToolCalls, other.ToolCalls), cmp.Or(l.Repeats, other.Repeats),
		cmp.Or(l.NetworkRequests, other.NetworkRequests), cmp.Or(l.Tokens, other.Tokens), cmp.Or(l.Cost, other.Cost),
	}
}

// Retry says how patient caulk is with a model's server.
type Retry struct {
	Attempts Count    `yaml:"attempts"`
	Backoff  Duration `yaml:"backoff"`
	Resumes  *uint8   `yaml:"resumes"`
}

// Count is a number above zero, written like 40, 200k or 5M. It is also a flag value.
type Count int64

// Set implements pflag.Value.
func (c *Count) Set(value string) error {
	word := strings.NewReplacer("_", "", "k", "e3", "m", "e6").Replace(strings.ToLower(strings.TrimSpace(value)))
	n, err := strconv.ParseFloat(word, 64)
	if err != nil || !(n >= 1 && n <= 1e12) || math.Abs(n-math.Round(n)) > 1e-3 {
		return fmt.Errorf("%q is not a whole number above zero; write it like 40, 200k or 5M", value)
	}
	*c = Count(math.Round(n))
	return nil
}

// Type implements pflag.Value.
func (*Count) Type() string { return "count" }

func (c Count) String() string { return strconv.FormatInt(int64(c), 10) }

// UnmarshalYAML implements yaml.Unmarshaler.
func (c *Count) UnmarshalYAML(node *yaml.Node) error { return atLine(node, c.Set(node.Value)) }

// Money is an amount above zero, in the currency of the prices. It is also a flag value.
type Money float64

// Set implements pflag.Value.
func (m *Money) Set(value string) error {
	n, err := strconv.ParseFloat(strings.TrimLeft(strings.TrimSpace(value), "$€£"), 64)
	if err != nil || !(n > 0 && n <= 1e9) {
		return fmt.Errorf("%q is not an amount above zero; write it like 2.50, or leave it out", value)
	}
	*m = Money(n)
	return nil
}

// Type implements pflag.Value.
func (*Money) Type() string { return "amount" }

func (m Money) String() string { return strconv.FormatFloat(float64(m), 'f', -1, 64) }

// UnmarshalYAML implements yaml.Unmarshaler.
func (m *Money) UnmarshalYAML(node *yaml.Node) error { return atLine(node, m.Set(node.Value)) }

// AllRoles is the key of the instructions that every role gets.
const AllRoles = "all"

const maxInstructionBytes = 16 << 10

// Instructions are added to prompts, by role.
type Instructions map[string]string

// UnmarshalYAML also takes plain text, which is for all roles.
func (i *Instructions) UnmarshalYAML(node *yaml.Node) error {
	written := map[string]string{AllRoles: node.Value}
	if node.Kind != yaml.ScalarNode && node.Decode(&written) != nil {
		return atLine(node, errors.New("instructions are a text, or `ROLE: text` entries"))
	}
	*i = Instructions{}
	for role, words := range written {
		if len(words) > maxInstructionBytes {
			return atLine(node, fmt.Errorf("instructions are longer than the limit of %s; shorten them", Size(maxInstructionBytes)))
		}
		if words = strings.TrimSpace(words); words != "" {
			(*i)[strings.ToLower(role)] = words
		}
	}
	return nil
}

// For returns what a role is told.
func (i Instructions) For(role string) string { return strings.TrimSpace(i[AllRoles] + "\n" + i[role]) }

func (i Instructions) joined(more Instructions) Instructions {
	if len(more) == 0 {
		return i
	}
	all := maps.Clone(more)
	for role, words := range i {
		all[role] = strings.TrimSpace(words + "\n" + more[role])
	}
	return all
}
