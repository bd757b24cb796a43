// Package agent lets a model work on a task. The loop runs on the host and the
// tools in a sandbox, and every rule is enforced outside the model. Pipelines
// hand agents their tools, and decide what a submission is worth.
package agent

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/model"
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

// Model is a model that is ready for use.
type Model struct {
	config.Model
	Endpoint model.Endpoint
	client   model.Client
	driver   Driver
}

func (m *Model) String() string { return string(m.Endpoint.Provider) + "/" + m.Endpoint.Name }

// Driver takes a session from wherever it is to its end. It begins with Restore.
type Driver interface {
	Drive(ctx context.Context, s *Session) error
}

// Drivers makes the driver for a model whose settings name a coding agent's program.
type Drivers func(setting string, m config.Model) (Driver, error)

// NewAgency checks the settings of all roles, and fetches the keys of those that are wanted.
func NewAgency(ctx context.Context, operator config.Operator, choice Choice, wanted []role.Definition, drivers Drivers) (Agency, error) {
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
		if a.posts[definition.Name], err = a.post(definition, own, opened[name], operator.Egress.Deny); err != nil {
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

func (a *Agency) post(definition role.Definition, own config.Role, m *Model, deny []string) (post, error) {
	p, setting := post{Definition: definition, model: m}, "agents.roles."+definition.Name
	level, err := sandbox.ParseLevel(own.Isolation)
	if err != nil {
		return p, fault.Input("%s.isolation: %w", setting, err)
	}
	p.Isolation, p.Limits = sandbox.Stronger(level, p.Isolation), own.Limits.Or(a.Settings.Limits.Agent).Or(p.Limits).Or(defaultLimits)
	if (p.Limits.Cost > 0 || a.Settings.Limits.Run.Cost > 0) && (m.Price.Input == 0 || m.Price.Output == 0) {
		return p, fault.Input("a limit on cost needs the price of %s; give the model `price: {input: N, output: N}`, for a million tokens, or limit tokens instead", m)
	}
	p.policy.Advice = "agents work offline; the operator may list hosts under " + setting + ".allow"
	for _, written := range slices.Concat(p.Egress, own.Allow) {
		rule, err := egress.ParseAllow(written, setting+".allow")
		if err != nil {
			return p, fault.Input("%s.allow: %w", setting, err)
		}
		p.policy.Allow = append(p.policy.Allow, rule)
	}
	for _, written := range deny {
		rule, err := egress.ParseDeny(written, "egress.deny")
		if err != nil {
			return p, fault.Input("egress.deny: %w", err)
		}
		p.policy.Deny = append(p.policy.Deny, rule)
	}
	return p, nil
}

// settingsOf also takes PROVIDER/MODEL, with the address that the provider's own tools would use.
func settingsOf(operator config.Operator, name string) (settings config.Model, setting string, _ error) {
	for key, settings := range operator.Models {
		if strings.EqualFold(key, name) {
			return settings, "models." + key, nil
		}
	}
	provider, modelName, inline := strings.Cut(name, "/")
	if !inline {
		return settings, "", fault.Input("there is no model %q under models in the settings; add it there, or name one as anthropic/MODEL or openai/MODEL", name)
	}
	settings = config.Model{Provider: provider, Model: modelName, URL: os.Getenv(strings.ToUpper(provider) + "_BASE_URL")}
	if os.Getenv(usualKey(provider)) != "" {
		settings.Key.Env = usualKey(provider)
	}
	return settings, "--model " + name, nil
}

func usualKey(provider string) string { return strings.ToUpper(provider) + "_API_KEY" }

func (a *Agency) open(ctx context.Context, operator config.Operator, name string, drivers Drivers) (*Model, error) {
	settings, setting, err := settingsOf(operator, name)
	if err != nil {
		return nil, err
	}
	m := &Model{Model: settings, driver: loop{}}
	m.Endpoint = model.Endpoint{Provider: model.Provider(strings.ToLower(m.Provider)), URL: m.URL, Name: m.Model.Model, Effort: m.Effort, Headers: map[string]secret.Token{}}
	m.Context = cmp.Or(m.Context, defaultContext)
	m.MaxOutput = cmp.Or(m.MaxOutput, min(defaultMaxOutput, m.Context/4))
	if problem := m.problem(); problem != "" {
		return nil, fault.Input("%s: %s", setting, problem)
	}
	if m.URL == "" { // the provider's usual key goes to its own service only
		m.Key = cmp.Or(m.Key, config.Credential{Env: usualKey(m.Provider)})
	}
	if m.Endpoint.Key, err = m.Key.Read(ctx, setting+": key"); err != nil {
		return nil, err
	}
	for header, credential := range m.Headers {
		if m.Endpoint.Headers[header], err = credential.Read(ctx, setting+": headers: "+header); err != nil {
			return nil, err
		}
	}
	a.keys = slices.AppendSeq(append(a.keys, m.Endpoint.Key), maps.Values(m.Endpoint.Headers))
	if m.client = model.New(m.Endpoint); m.CLI.Kind != "" || m.CLI.Run != "" || m.CLI.Program != "" {
		m.driver, err = drivers(setting, m.Model)
	}
	return m, err
}

func (m *Model) problem() string {
	address, err := url.Parse(m.URL)
	switch {
	case m.Endpoint.Provider != model.Anthropic && m.Endpoint.Provider != model.OpenAI:
		return "provider is anthropic, or openai for any server that speaks that protocol, such as Ollama, vLLM or llama.cpp"
	case m.Endpoint.Name == "":
		return "name the model with `model:`, as its server does; caulk has none built in"
	case m.URL != "" && (err != nil || address.Host == "" || address.User != nil || address.Scheme != "http" && address.Scheme != "https"):
		return "url is not an address without a login; write it like http://localhost:11434/v1, and put a secret under key or headers"
	case m.Context < leastContext || m.MaxOutput > m.Context/2:
		return "context must be at least 2048 tokens, and twice max_output; correct them"
	}
	return ""
}

// Has reports whether a model serves the role.
func (a Agency) Has(r role.Definition) bool { return a.posts[r.Name].model != nil }

// HasModel reports whether a model serves any role.
func (a Agency) HasModel() bool { return len(a.posts) > 0 }
