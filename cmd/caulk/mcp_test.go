package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"
)

// Mcp FILE [FLAG...] has the protocol's own client start `caulk mcp`, and make a file's calls, which must cover every tool.
// Each line is "TOOL ARGUMENTS => PATTERN", and the result of a call that failed begins with "error: ".
func (commands) Mcp(ts *testscript.TestScript, _ bool, args []string) {
	bin, _, _ := strings.Cut(ts.Getenv("PATH"), string(filepath.ListSeparator))
	ctx, cmd := context.Background(), exec.Command(filepath.Join(bin, "caulk"), append([]string{"mcp"}, args[1:]...)...)
	cmd.Env = environ(ts)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	ts.Check(err)
	defer func() { ts.Check(session.Close()) }()
	called := map[string]bool{}
	for line := range strings.Lines(os.Expand(ts.ReadFile(args[0]), ts.Getenv)) {
		call, pattern, _ := strings.Cut(strings.TrimSpace(line), " => ")
		tool, arguments, _ := strings.Cut(call, " ")
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		ts.Check(err)
		answer := fmt.Sprint(map[bool]string{true: "error: "}[result.IsError], result.Content[0].(*mcp.TextContent).Text)
		if called[tool] = true; !regexp.MustCompile(pattern).MatchString(answer) {
			ts.Fatalf("%s gives %s", line, answer)
		}
	}
	for tool, err := range session.Tools(ctx, nil) {
		if ts.Check(err); !called[tool.Name] || !tool.Annotations.ReadOnlyHint {
			ts.Fatalf("%s was not called, or is not marked as read-only", tool.Name)
		}
	}
}
