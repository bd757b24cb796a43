// Package external has a coding agent's own program do an agent's work. The
// program runs in a sandbox and is not trusted: it gets its model through a
// proxy that holds the key and the limits, and the role's tools over MCP.
package external

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// What a program finds in its sandbox.
const (
	filesDir   = "/tmp/caulk-agent"
	promptFile = "prompt.md"
	mcpPath    = "/mcp"
	mcpURL     = sandbox.HandlerURL + mcpPath
	// standInKey is for programs that will not start without a key. Nothing checks it.
	standInKey = "caulk-adds-the-key"
	// patienceMS outlasts any reply and any proof; the agent's own limit on time is what ends a wait.
	patienceMS = "86400000"
)

// New is agent.Drivers.
func New(setting string, m config.Model) (agent.Driver, error) {
	driver, err := newDriver(m)
	if err != nil {
		return nil, fault.Input("%s.cli: %w", setting, err)
	}
	return driver, nil
}

func newDriver(m config.Model) (agent.Driver, error) {
	cli := m.CLI
	var env []string
	for _, name := range slices.Sorted(maps.Keys(cli.Env)) {
		if name == "" || strings.Contains(name, "=") {
			return nil, fmt.Errorf("%q is no name for a variable; correct it under env", name)
		}
		env = append(env, name+"="+cli.Env[name])
	}
	if strings.EqualFold(cli.Kind, "command") {
		return newCommand(cli, env)
	}
	kind, known := map[string]product{"claude": claude, "codex": codex}[strings.ToLower(cli.Kind)]
	switch {
	case !known:
		return nil, fmt.Errorf("the kind %q is not known; write claude, codex or {kind: command, run: LINE}", cli.Kind)
	case cli.Run != "":
		return nil, fmt.Errorf("caulk writes the command line of %s itself; remove run, or use the kind command", kind.name)
	case model.Provider(strings.ToLower(m.Provider)) != kind.route.Provider():
		return nil, fmt.Errorf("%s speaks one protocol; set provider to %s, or remove cli", kind.name, kind.route.Provider())
	}
	program, err := kind.find(cli.Program)
	return lodgedApart{kind, program, env}, err
}

func newCommand(cli config.CLI, env []string) (agent.Driver, error) {
	if strings.TrimSpace(cli.Run) == "" {
		return nil, errors.New("the kind command needs a shell line; give it as run")
	}
	c := command{line: cli.Run, env: env}
	if cli.Program == "" {
		return c, nil
	}
	var err error
	if c.program, err = locate(cli.Program); err != nil {
		return nil, fmt.Errorf("%w; set program to a file or directory of this machine", err)
	}
	return c, nil
}
