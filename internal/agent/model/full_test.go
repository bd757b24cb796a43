//go:build full

package model_test

import (
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/modeltest"
)

// llama.cpp speaks both protocols, so it checks both clients against a server that is not ours.
func TestRealLocalModel(t *testing.T) {
	url := modeltest.StartLocal(t, 1024)
	for _, provider := range []model.Provider{model.OpenAI, model.Anthropic} {
		client := model.New(model.Endpoint{Provider: provider, URL: url, Name: "local"})
		ask := func(question string, maxOutput int64) model.Request {
			return model.Request{System: "You are a helpful assistant.", Messages: []model.Message{{Text: question}}, MaxOutput: maxOutput}
		}
		t.Run(string(provider)+"/reply", func(t *testing.T) {
			request := ask("What is the capital of France?", 60)
			first, second := send(t, client, request), send(t, client, request)
			if !strings.Contains(first.Text, "Paris") || first.Usage.Prompt() == 0 || first.Usage.Output == 0 {
				t.Errorf("got %+v, want Paris and usage", first)
			}
			if second.Usage.CacheRead == 0 || second.Usage.Prompt() != first.Usage.Prompt() {
				t.Errorf("got %+v after %+v, want the same prompt from the cache", second.Usage, first.Usage)
			}
		})
		t.Run(string(provider)+"/bound", func(t *testing.T) {
			if reply := send(t, client, ask("Tell me a long story.", 5)); !reply.Cut || reply.Usage.Output != 5 {
				t.Errorf("got %+v, want a reply cut at 5 tokens", reply)
			}
		})
		t.Run(string(provider)+"/call", func(t *testing.T) {
			// So small a model calls a tool only by copying what it seems to have done before.
			request := ask("Read a.c", 60)
			request.Tools = []model.Tool{readTool}
			for _, step := range [][2]string{{"a.c", "b.c"}, {"b.c", "c.c"}, {"c.c", "main.c"}} {
				request.Messages = append(request.Messages,
					model.Message{FromModel: true, Calls: []model.Call{{ID: step[0], Tool: "read", Input: `{"path":"` + step[0] + `"}`}}},
					model.Message{Results: []model.Result{{ID: step[0], Text: "Read " + step[1]}}})
			}
			reply := send(t, client, request)
			if len(reply.Calls) != 1 || reply.Calls[0].Tool != "read" || !strings.Contains(reply.Calls[0].Input, `"main.c"`) {
				t.Fatalf("got %+v, want a call to read main.c", reply)
			}
			request.MaxOutput = reply.Usage.Output - 8
			if reply := send(t, client, request); !reply.Cut {
				t.Errorf("got %+v, want a cut call", reply)
			}
			request.NoCalls = true
			if reply := send(t, client, request); len(reply.Calls) > 0 {
				t.Errorf("got %+v, want no call", reply)
			}
		})
		t.Run(string(provider)+"/too long", func(t *testing.T) {
			_, err := client.Send(t.Context(), ask(strings.Repeat("word ", 2000), 5))
			wantFailure(t, err, model.TooLong, "context size")
		})
	}
}
