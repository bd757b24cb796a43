package external

import (
	"fmt"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/sandbox"
)

var claude = product{name: "claude", npmPackage: "@anthropic-ai/claude-code", native: "claude", route: model.Messages, start: startClaude}

func startClaude(m *agent.Model) (args, env []string) {
	args = []string{
		"--print", "--bare", "--no-session-persistence", "--disable-slash-commands",
		"--model", m.Endpoint.Name, "--system-prompt-file", promptPath,
		"--tools", "", "--permission-mode", "dontAsk", "--allowedTools", "mcp__" + serverName,
		"--strict-mcp-config", "--mcp-config", fmt.Sprintf(`{"mcpServers":{%q:{"type":"http","url":%q}}}`, serverName, mcpURL),
	}
	env = []string{
		"ANTHROPIC_BASE_URL=" + sandbox.HandlerURL, "ANTHROPIC_API_KEY=" + standInKey,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS=1",
		fmt.Sprint("CLAUDE_CODE_MAX_CONTEXT_TOKENS=", int64(m.Context)), fmt.Sprint("CLAUDE_CODE_MAX_OUTPUT_TOKENS=", int64(m.MaxOutput)),
		"API_TIMEOUT_MS=" + patienceMS, "API_FORCE_IDLE_TIMEOUT=0", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS=" + patienceMS,
		"MCP_TOOL_TIMEOUT=" + patienceMS, "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT=0",
	}
	return args, env
}
