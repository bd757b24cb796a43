package agent

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
)

func agencyOf(t *testing.T, settings string, choice Choice) (Agency, error) {
	for _, provider := range []string{"ANTHROPIC", "OPENAI"} {
		t.Setenv(provider+"_API_KEY", "")
		t.Setenv(provider+"_BASE_URL", "http://127.0.0.1:9")
	}
	t.Setenv("OPENAI_API_KEY", "the-usual-key")
	operator, err := loadSettings(t, settings)
	if err != nil {
		return Agency{}, err
	}
	return NewAgency(t.Context(), operator, egress.Policy{}, choice, role.All(), nil)
}

const local = "provider: openai, url: 'http://127.0.0.1:9', "

func TestWhichModelServesARole(t *testing.T) {
	const two = "models: {Default: {" + local + "model: big}, cheap: {" + local + "model: small}}\nagents: {roles: {Judge: {model: CHEAP}, finder: {model: none}}}"
	for _, c := range []struct{ settings, flag, want string }{
		{"", "", "<nil> <nil> <nil>"},
		{"", "openai/org/name", "openai/org/name openai/org/name openai/org/name"},
		{two, "", "openai/big openai/small <nil>"},
		{two, "cheap", "openai/small openai/small <nil>"},
		{two, NoModel, "<nil> <nil> <nil>"},
		{"models: {only: {" + local + "model: m}}", "", "openai/m openai/m openai/m"},
		{"models: {only: {" + local + "model: m}}\nagents: {roles: {judge: {model: only}}}", "", "<nil> openai/m <nil>"},
	} {
		a, err := agencyOf(t, c.settings, Choice{Model: c.flag})
		if got := fmt.Sprint(a.posts["patcher"].model, a.posts["judge"].model, a.posts["finder"].model); err != nil || got != c.want {
			t.Errorf("%s with %q: %s, %v; want %s", c.settings, c.flag, got, err, c.want)
		}
	}
}

func TestTheUsualKeyGoesToNoOtherServer(t *testing.T) {
	for url, want := range map[string]bool{"": true, "http://127.0.0.1:9": false} {
		a, err := agencyOf(t, "models: {m: {provider: openai, model: m, url: '"+url+"'}}", Choice{})
		if err != nil || a.posts["judge"].model.Endpoint.Key.IsSet() != want {
			t.Errorf("%q: %v", url, err)
		}
	}
}

func TestBadSettingsNameTheNextStep(t *testing.T) {
	const m = "models: {m: {" + local + "model: m}}\n"
	for settings, want := range map[string]string{
		"models: {m: {provider: gemini, model: m}}":                     "models.m: provider is anthropic, or openai",
		"models: {m: {provider: openai}}":                               "caulk has none built in",
		"models: {m: {provider: anthropic, model: m}}":                  "the variable ANTHROPIC_API_KEY is empty",
		"models: {m: {provider: openai, model: m, url: 'localhost:9'}}": "write it like http://",
		"models: {m: {" + local + "model: m, key: pasted-secret}}":      "say where the secret is kept",
		"models: {m: {" + local + "model: m, key: {command: exit 1}}}":  "its command failed",
		"models: {m: {" + local + "model: m, context: 100}}":            "at least 2048",
		m + "agents: {limits: {run: {cost: $5}}}":                       "needs the price of openai/m",
		m + "agents: {limits: {run: {turns: 0}}}":                       "above zero",
		m + "agents: {limits: {run: {tokens: '1,5M'}}}":                 "write it like 40",
		m + "agents: {limits: {run: {token: 1M}}}":                      `did you mean "tokens"`,
		m + "agents: {roles: {poacher: {}}}":                            "the roles are recon",
		m + "agents: {roles: {judge: {model: other}}}":                  `there is no model "other"`,
		m + "agents: {roles: {finder: {allow: 'a b'}}}":                 "agents.roles.finder.allow",
	} {
		if _, err := agencyOf(t, settings, Choice{}); !fault.IsInput(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "pasted-secret") {
			t.Errorf("%s: %v; want %q", settings, err, want)
		}
	}
}

func TestAShellIsNeverBelowGVisorAndNoRoleHasANetwork(t *testing.T) {
	settings := "models: {m: {" + local + "model: m}}\nagents:\n  roles:\n"
	for _, name := range role.Names() {
		settings += "    " + name + ": {isolation: container}\n"
	}
	a, err := agencyOf(t, settings, Choice{})
	if err != nil || len(a.posts) != len(role.All()) {
		t.Fatal(err)
	}
	for name, p := range a.posts {
		runsCode := strings.Contains(fmt.Sprint(p.Tools), "shell") || strings.Contains(fmt.Sprint(p.Tools), "analyse")
		if runsCode != (p.Isolation == sandbox.GVisor) || len(p.policy.Allow) > 0 || !strings.Contains(p.Prompt, "untrusted") {
			t.Errorf("%s has %v at %s, and may reach %v", name, p.Tools, p.Isolation, p.policy.Allow)
		}
	}
}

func TestWhatIsDeniedToTheRunIsDeniedToEachRole(t *testing.T) {
	operator, err := loadSettings(t, "models: {m: {"+local+"model: m}}\nagents: {roles: {finder: {allow: docs.test}}}")
	rule, ruleErr := egress.ParseDeny("docs.test", "--deny")
	a, agencyErr := NewAgency(t.Context(), operator, egress.Policy{Deny: []egress.Rule{rule}}, Choice{}, role.All(), nil)
	d, _ := egress.ParseDestination("docs.test", 443)
	if err := errors.Join(err, ruleErr, agencyErr); err != nil || a.posts["finder"].policy.Decide(d).Allowed {
		t.Errorf("the finder may reach it: %v", err)
	}
}
