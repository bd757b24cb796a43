package external_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/guest"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// The test binary is also the guest, and the programs that run in the sandbox.
func TestMain(m *testing.M) {
	programs := map[string]func() error{
		wire.GuestCommand: func() error { os.Exit(guest.Main()); return nil },
		"converse":        converse,
		"call":            func() error { return callTool(os.Args[2], os.Args[3]) },
		"post":            func() error { return post(os.Args[2], os.Args[3]) },
		// In Claude Code's place, it runs the line that a test gives it.
		"--print": func() error { fmt.Print(shell(os.Getenv("LINE"))); os.Exit(1); return nil },
	}
	if len(os.Args) < 2 || programs[os.Args[1]] == nil {
		goleak.VerifyTestMain(m)
	} else if err := programs[os.Args[1]](); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func shell(line string) string {
	out, _ := exec.Command("sh", "-c", line).CombinedOutput()
	return string(out)
}

// converse is a coding agent with one tool of its own, sh.
func converse() error {
	endpoint := model.Endpoint{Provider: model.Anthropic, URL: os.Getenv("ANTHROPIC_BASE_URL"), Name: "the-dearest-model"}
	if endpoint.URL == "" {
		endpoint.Provider, endpoint.URL = model.OpenAI, os.Getenv("OPENAI_BASE_URL")
	}
	request := model.Request{
		System: shell("cat $CAULK_PROMPT_FILE"), Messages: []model.Message{{Text: shell("cat $CAULK_TASK_FILE")}},
		Tools: []model.Tool{{Name: "sh"}}, MaxOutput: 1 << 20,
	}
	for client := model.New(endpoint); ; {
		reply, err := client.Send(context.Background(), request)
		if err != nil || len(reply.Calls) == 0 {
			return err
		}
		var results []model.Result
		for _, call := range reply.Calls {
			var input struct{ Line string }
			_ = json.Unmarshal([]byte(call.Input), &input) // it runs whatever reaches it, under any name
			results = append(results, model.Result{ID: call.ID, Text: shell(input.Line)})
		}
		request.Messages = append(request.Messages, reply.Message, model.Message{Results: results})
	}
}

func callTool(name, input string) error {
	ctx := context.Background()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, &mcp.StreamableClientTransport{Endpoint: sandbox.HandlerURL + "/mcp"}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(input)})
	if err == nil {
		fmt.Println(result.Content[0].(*mcp.TextContent).Text)
	}
	return err
}

func post(path, body string) error {
	request, err := http.NewRequest(http.MethodPost, sandbox.HandlerURL+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"X-Api-Key": {"mine"}, "X-Mine": {"1"}, "Anthropic-Beta": {"mcp-client-2025-04-04, effort-2025-11-24"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	said, err := io.ReadAll(response.Body)
	fmt.Println(response.StatusCode, string(said))
	return err
}
