// Package agent lets a model work on a task. The loop runs on the host and the
// tools in a sandbox, and every rule is enforced outside the model. Pipelines
// hand agents their tools, and decide what a submission is worth.
package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/secret"
)

const (
	defaultModel = "default"
	// NoModel stands in place of a model's name, to go without.
	NoModel = "none"

	defaultContext   = 128_000
	defaultMaxOutput = 8192
	leastContext     = 2048
)

// Choice is what the command line says about models. A run keeps it.
type Choice struct {
	// Model is a name in the settings, PROVIDER/MODEL, or NoModel. It serves every role.
	Model     string       `json:"model,omitempty"`
	MaxCost   config.Money `json:"max_cost,omitempty"`
	MaxTokens config.Count `json:"max_tokens,omitempty"`
}

// Or fills the zero fields from other.
func (c Choice) Or(other Choice) Choice {
	return Choice{cmp.Or(c.Model, other.Model), cmp.Or(c.MaxCost, other.MaxCost), cmp.Or(c.MaxTokens, other.MaxTokens)}
}

// ForLater is what holds for other commands on the same run. To hunt without a model says nothing about patching.
func (c Choice) ForLater() Choice {
	if c.Model == NoModel {
		c.Model = ""
	}
	return c
}

// Agency is the operator's models and rules. The zero Agency has no model.
type Agency struct {
	Hook Hook
	// Settings have the command line's limits in them.
	Settings config.Agents

	posts map[string]post
	keys  []secret.Token
}

// post is a role as the operator has set it up.
type post struct {
	role.Definition
	model  *Model
	policy egress.Policy
}

// Driver takes a session from wherever it is to its end. It begins with Restore.
type Driver interface {
	Drive(ctx context.Context, s *Session) error
}

// Drivers makes the driver for a model whose settings name a coding agent's program.
type Drivers func(setting string, m config.Model) (Driver, error)

// NewAgency checks the settings of all roles, and fetches the keys of those that are wanted. What bounds denies or inspects holds for each.
func NewAgency(ctx context.Context, operator config.Operator, bounds egress.Policy, choice Choice, wanted []role.Definition, drivers Drivers) (Agency, error) {
	a := Agency{Settings: operator.Agents, Hook: newHook(operator), posts: map[string]post{}}
	a.Settings.Limits.Run = config.AgentLimits{Cost: choice.MaxCost, Tokens: choice.MaxTokens}.Or(a.Settings.Limits.Run).Or(defaultRunLimits)
	roles := map[string]config.Role{}
	for name, settings := range operator.Agents.Roles {
		if roles[strings.ToLower(name)] = settings; !role.Exists(strings.ToLower(name)) {
			return a, fault.Input("agents.roles: there is no role %q; the roles are %s", name, strings.Join(role.Names(), ", "))
		}
	}
	opened := map[string]*Model{}
	for _, definition := range wanted {
		own := roles[definition.Name]
		name := cmp.Or(choice.Model, own.Model, usualModel(operator))
		if strings.EqualFold(name, NoModel) || strings.EqualFold(own.Model, NoModel) {
			continue
		}
		var err error
		if opened[name] == nil {
			if opened[name], err = a.open(ctx, operator, name, drivers); err != nil {
				return a, err
			}
		}
		if a.posts[definition.Name], err = a.post(definition, own, opened[name], bounds); err != nil {
			return a, err
		}
	}
	return a, nil
}

// usualModel is the one named default, or the only one unless roles pick their own.
func usualModel(operator config.Operator) string {
	names := slices.Collect(maps.Keys(operator.Models))
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, defaultModel) }); i >= 0 {
		return names[i]
	}
	picks := func(r config.Role) bool { return r.Model != "" && !strings.EqualFold(r.Model, NoModel) }
	if len(names) == 1 && !slices.ContainsFunc(slices.Collect(maps.Values(operator.Agents.Roles)), picks) {
		return names[0]
	}
	return NoModel
}

func (a *Agency) post(definition role.Definition, own config.Role, m *Model, bounds egress.Policy) (post, error) {
	p, setting := post{Definition: definition, model: m}, "agents.roles."+definition.Name
	level, err := sandbox.ParseLevel(own.Isolation)
	if err != nil {
		return p, fault.Input("%s.isolation: %w", setting, err)
	}
	p.Isolation, p.Limits = sandbox.Stronger(level, p.Isolation), own.Limits.Or(a.Settings.Limits.Agent).Or(p.Limits).Or(defaultLimits)
	if (p.Limits.Cost > 0 || a.Settings.Limits.Run.Cost > 0) && (m.Price.Input == 0 || m.Price.Output == 0) {
		return p, fault.Input("a limit on cost needs the price of %s; give the model `price: {input: N, output: N}`, for a million tokens, or limit tokens instead", m)
	}
	p.policy = egress.Policy{Deny: bounds.Deny, Inspect: bounds.Inspect, Advice: "agents work offline; the operator may list hosts under " + setting + ".allow"}
	for _, written := range own.Allow {
		rule, err := egress.ParseAllow(written, setting+".allow")
		if err != nil {
			return p, fault.Input("%s.allow: %w", setting, err)
		}
		p.policy.Allow = append(p.policy.Allow, rule)
	}
	return p, nil
}

// Has reports whether a model serves the role.
func (a Agency) Has(r role.Definition) bool { return a.posts[r.Name].model != nil }

// HasModel reports whether a model serves any role.
func (a Agency) HasModel() bool { return len(a.posts) > 0 }
