package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
)

// Model is a model that is ready for use.
type Model struct {
	config.Model
	Endpoint model.Endpoint
	client   model.Client
	driver   Driver
}

func (m *Model) String() string { return string(m.Endpoint.Provider) + "/" + m.Endpoint.Name }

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
		return nil, fmt.Errorf("%w, or go without a model with --no-model", err)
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
