package dialect_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/caulk-project/caulk/internal/agent/external/dialect"
	"github.com/caulk-project/caulk/internal/agent/model"
)

var routes = map[string]model.Route{"messages": model.Messages, "chat": model.Chat, "responses": model.Responses}

// Each file of testdata has what a program asks for, and then what the server gets.
func TestOnlyWhatIsListedGetsThrough(t *testing.T) {
	for name, route := range routes {
		t.Run(name, func(t *testing.T) {
			file, err := os.ReadFile(filepath.Join("testdata", name+".txtar"))
			must(t, err)
			parts := txtar.Parse(file).Files
			request, err := dialect.Read(route, nil, parts[0].Data)
			must(t, err)
			request.Confine(dialect.Terms{
				Endpoint: model.Endpoint{Provider: route.Provider(), Name: "chosen", URL: "http://localhost:1"},
				Offers:   func(tool string) bool { return tool != "builtin" },
				Results:  map[string]model.Result{"withheld": {Text: "refused", Failed: true}}, Closing: "Stop.",
			})
			var got, want any
			must(t, json.Unmarshal(request.Written(4000).Body, &got))
			must(t, json.Unmarshal(parts[1].Data, &want))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheSDKsReadAnAnswerAsItWasGiven(t *testing.T) {
	thoughts := map[model.Route][]model.Thought{
		model.Messages: {{Text: "hm", Signature: "signed"}, {Sealed: "sealed"}}, model.Chat: {{Text: "hm"}}, model.Responses: {{Text: "hm", Sealed: "sealed"}},
	}
	for name, route := range routes {
		t.Run(name, func(t *testing.T) {
			want := model.Reply{Usage: model.Usage{Input: 5, CacheRead: 7, Output: 3}, Message: model.Message{
				FromModel: true, Text: "one\n\ntwo", Thoughts: thoughts[route],
				Calls: []model.Call{{ID: "a", Tool: "read", Input: `{"path": "x"}`}, {ID: "b", Tool: "prove", Input: "{}"}},
			}}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				if request, err := dialect.Read(route, r.Header, body); err == nil && r.URL.Path == string(route) {
					request.Answer(w, "1", want)
				}
			}))
			defer server.Close()
			relay := model.NewRelay(model.Endpoint{Provider: route.Provider(), URL: server.URL})
			defer relay.Close()
			got, err := relay.Send(t.Context(), model.Written{Route: route, Body: []byte(`{"stream": true}`)})
			must(t, err)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAConversationThatIsTooLongIsNamedSo(t *testing.T) {
	answer := httptest.NewRecorder()
	dialect.Refuse(answer, http.StatusBadRequest, model.Error{Trouble: model.TooLong, Message: "no room"})
	if said := answer.Body.String(); !strings.Contains(said, `"context_length_exceeded"`) || !strings.Contains(said, "prompt is too long") {
		t.Error(said)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
