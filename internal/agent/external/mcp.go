package external

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caulk-project/caulk/internal/agent/model"
)

const (
	maxCallBytes  = 4 << 20
	mostOpenCalls = 8
)

// toolServer serves the role's tools. It keeps no state, so a program cannot pile any up.
func (d *desk) toolServer() http.Handler {
	return mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		server := mcp.NewServer(&mcp.Implementation{Name: serverName, Version: "1"}, &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
		for _, tool := range d.session.Tools() {
			server.AddTool(&mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema}, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return d.serveCall(r.Context(), tool.Name, cmp.Or(string(call.Params.Arguments), "{}"))
			})
		}
		return server
	}, &mcp.StreamableHTTPOptions{Stateless: true, MaxRequestBodyBytes: maxCallBytes, StreamKeepAlive: 15 * time.Second})
}

func (d *desk) serveCall(waiting context.Context, tool, input string) (*mcp.CallToolResult, error) {
	result, err := handIn(waiting, d, func(ctx context.Context) (model.Result, error) {
		if d.ownTools {
			return d.callUnasked(ctx, tool, input)
		}
		result, err := d.callExpected(ctx, tool, input)
		if waiting.Err() != nil && result.ID != "" {
			d.corrections[result.ID] = result
		}
		return result, err
	})
	if err != nil {
		return nil, err
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: result.Text}}, IsError: result.Failed}, nil
}
