package external

import (
	"fmt"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/sandbox"
)

var codex = product{name: "codex", npmPackage: "@openai/codex", native: "vendor/*/*/codex", route: model.Responses, start: startCodex}

func startCodex(m *agent.Model) (args, _ []string) {
	// For a model whose name it knows, Codex hides MCP tools behind a search or a JavaScript tool of its own. The proxy puts the real name in.
	args = []string{"exec", "--skip-git-repo-check", "--ephemeral", "--model", "caulk"}
	for _, setting := range []string{
		`model_provider="caulk"`,
		fmt.Sprintf(`model_providers.caulk={name="caulk", base_url=%q, wire_api="responses", stream_idle_timeout_ms=%s}`, sandbox.HandlerURL+"/v1", patienceMS),
		fmt.Sprintf(`mcp_servers.%s={url=%q, required=true, default_tools_approval_mode="approve", tool_timeout_sec=86400}`, serverName, mcpURL),
		fmt.Sprintf("model_instructions_file=%q", promptPath),
		fmt.Sprint("model_context_window=", int64(m.Context)), fmt.Sprint("model_auto_compact_token_limit=", int64(m.Context-m.MaxOutput)*4/5),
		"tool_output_token_limit=30000", `approval_policy="never"`, "analytics.enabled=false",
		"include_permissions_instructions=false", "include_environment_context=false", "skills.include_instructions=false",
		`web_search="disabled"`, "agents.enabled=false", "tools.experimental_request_user_input.enabled=false",
		"features={shell_tool=false, view_image=false, image_generation=false, goals=false, sleep_tool=false, apps=false, plugins=false, hooks=false}",
	} {
		args = append(args, "-c", setting)
	}
	return append(args, "-"), nil
}
