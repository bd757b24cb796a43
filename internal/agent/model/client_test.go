package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/modeltest"
	"github.com/caulk-project/caulk/internal/secret"
)

const testKey = "not-a-real-key"

var readTool = model.Tool{Name: "read", Description: "Reads a file.", Schema: json.RawMessage(
	`{"type":"object","properties":{"path":{"type":"string"},"from":{"type":"integer"}},"required":["path"],"additionalProperties":false}`)}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func hello() model.Request {
	return model.Request{System: "Be brief.", Tools: []model.Tool{readTool}, Messages: []model.Message{{Text: "Hello."}}, MaxOutput: 100}
}

// bothProviders runs test for each provider, against a server that always gives answer.
func bothProviders(t *testing.T, name string, answer modeltest.Answer, test func(*testing.T, model.Endpoint, *modeltest.Server)) {
	for _, provider := range []model.Provider{model.Anthropic, model.OpenAI} {
		t.Run(name+"/"+string(provider), func(t *testing.T) {
			server := modeltest.Start(func(modeltest.Seen) modeltest.Answer { return answer }, modeltest.Options{Key: testKey, Model: "m", Window: 1000})
			defer server.Close()
			test(t, model.Endpoint{Provider: provider, URL: server.URL, Name: "m", Key: secret.NewToken(testKey)}, server)
		})
	}
}

func send(t *testing.T, client model.Client, request model.Request) model.Reply {
	t.Helper()
	reply, err := client.Send(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func same[T any](t *testing.T, what string, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantFailure returns the wait that the server asked for.
func wantFailure(t *testing.T, err error, trouble model.Trouble, words string) time.Duration {
	t.Helper()
	failure, _ := errors.AsType[model.Error](err)
	if failure.Trouble != trouble || !strings.Contains(failure.Message, words) || strings.Contains(failure.Message, testKey) {
		t.Errorf("got %s error %v, want %s with %q and no key", failure.Trouble, err, trouble, words)
	}
	return failure.RetryAfter
}

func TestReplies(t *testing.T) {
	calls := []model.Call{{ID: "a", Tool: "read", Input: `{"path":"é}{\".c"}`}, {ID: "b", Tool: "read", Input: `{"path": no`}}
	long := strings.Repeat("word", 99)
	for name, c := range map[string]struct {
		answer  modeltest.Answer
		noCalls bool
		want    model.Message
		cut     bool
	}{
		"text":          {answer: modeltest.Answer{Text: "Grüße, 世界.\n\ndata: [DONE]"}, want: model.Message{Text: "Grüße, 世界.\n\ndata: [DONE]"}},
		"nothing":       {},
		"calls":         {answer: modeltest.Answer{Text: "So.", Calls: calls}, want: model.Message{Text: "So.", Calls: calls}},
		"no calls":      {answer: modeltest.Answer{Text: "So.", Calls: calls}, noCalls: true, want: model.Message{Text: "So."}},
		"no input":      {answer: modeltest.Answer{Calls: []model.Call{{ID: "a", Tool: "read"}}}, want: model.Message{Calls: []model.Call{{ID: "a", Tool: "read", Input: "{}"}}}},
		"cut text":      {answer: modeltest.Answer{Text: long + long}, want: model.Message{Text: long + "word"}, cut: true},
		"cut at a call": {answer: modeltest.Answer{Text: long, Calls: calls}, want: model.Message{Text: long, Calls: []model.Call{{ID: "a", Tool: "read"}}}, cut: true},
		"declined":      {answer: modeltest.Answer{Declined: true}},
		"no usage":      {answer: modeltest.Answer{Text: "Free.", NoUsage: true}, want: model.Message{Text: "Free."}},
	} {
		bothProviders(t, name, c.answer, func(t *testing.T, e model.Endpoint, server *modeltest.Server) {
			request := hello()
			request.NoCalls = c.noCalls
			got := send(t, model.New(e), request)
			want := model.Reply{Message: c.want, Cut: c.cut, Declined: c.answer.Declined}
			if want.FromModel = true; !c.answer.NoUsage {
				want.Usage = server.Billed()
			}
			same(t, "reply", got, want)
			same(t, "request", server.Requests()[0].Request, request)
		})
	}
}

func TestFaults(t *testing.T) {
	type faultCase struct {
		answer  modeltest.Answer
		spoil   func(*model.Endpoint, *model.Request)
		trouble model.Trouble
		words   string
	}
	cases := map[string]faultCase{
		"seconds":      {modeltest.Answer{Status: 429, RetryAfter: 7 * time.Second}, nil, model.Passing, "rate limit"},
		"milliseconds": {modeltest.Answer{Status: 503, RetryAfter: 250 * time.Millisecond}, nil, model.Passing, "503"},
		"cut":          {modeltest.Answer{Text: "A reply of some length.", Cut: true}, nil, model.Passing, "broke off"},
		"error event":  {modeltest.Answer{Text: "A reply of some length.", ErrorEvent: true}, nil, model.Passing, "server failed: "},
		"echoed key":   {modeltest.Answer{Status: 400, Text: "bad\n" + testKey}, nil, model.Rejected, "bad [secret]"},
		"no key":       {spoil: func(e *model.Endpoint, _ *model.Request) { e.Key = secret.Token{} }, trouble: model.Lasting, words: "models.*.key"},
		"wrong model":  {spoil: func(e *model.Endpoint, _ *model.Request) { e.Name = "other" }, trouble: model.Lasting, words: "models.*.model"},
		"wrong path":   {spoil: func(e *model.Endpoint, _ *model.Request) { e.URL += "/other" }, trouble: model.Lasting, words: "models.*.url"},
		"long prompt":  {spoil: func(_ *model.Endpoint, r *model.Request) { r.System = strings.Repeat("word", 1000) }, trouble: model.TooLong},
		"long output":  {spoil: func(_ *model.Endpoint, r *model.Request) { r.MaxOutput = 999 }, trouble: model.TooLong},
	}
	for trouble, statuses := range map[model.Trouble][]int{model.Passing: {408, 409, 500, 529}, model.Lasting: {401, 402, 403, 404}, model.Rejected: {400, 413, 422}} {
		for _, status := range statuses {
			cases[fmt.Sprint(status)] = faultCase{modeltest.Answer{Status: status}, nil, trouble, fmt.Sprint(status)}
		}
	}
	for name, c := range cases {
		bothProviders(t, name, c.answer, func(t *testing.T, e model.Endpoint, server *modeltest.Server) {
			request := hello()
			if c.spoil != nil {
				c.spoil(&e, &request)
			}
			reply, err := model.New(e).Send(t.Context(), request)
			same(t, "wait", wantFailure(t, err, c.trouble, c.words), c.answer.RetryAfter)
			if n := len(server.Requests()); n > 1 {
				t.Errorf("%d attempts, want one", n)
			}
			if e.Provider == model.Anthropic {
				same(t, "usage before the fault", reply.Usage, server.Billed())
			}
		})
	}
}

func TestConversationIsCachedAndThoughtsGoBack(t *testing.T) {
	answer := modeltest.Answer{
		Thoughts: []model.Thought{{Text: "Let me think it over.", Signature: "sig"}, {Sealed: "opaque"}},
		Calls:    []model.Call{{Tool: "read", Input: `{"path":"a.c"}`}},
	}
	bothProviders(t, "three turns", answer, func(t *testing.T, e model.Endpoint, server *modeltest.Server) {
		thoughts := map[model.Provider][]model.Thought{model.Anthropic: answer.Thoughts, model.OpenAI: {{Text: "Let me think it over."}}}
		client, request := model.New(e), hello()
		var previous, total model.Usage
		for i := range 3 {
			reply := send(t, client, request)
			same(t, "request", server.Requests()[i].Request, request)
			same(t, "thoughts", reply.Thoughts, thoughts[e.Provider])
			same(t, "tokens read from the cache", reply.Usage.CacheRead, previous.Prompt())
			previous, total = reply.Usage, total.Plus(reply.Usage)
			request.Messages = append(request.Messages, reply.Message,
				model.Message{Text: "Go on.", Results: []model.Result{{ID: reply.Calls[0].ID, Text: "No such file.", Failed: i == 1}}})
		}
		same(t, "total", total, server.Billed())
		same(t, "most in flight", server.MostInFlight(), 1)
		if send(t, client, model.Request{System: request.System, Tools: request.Tools, Messages: []model.Message{{Text: "Other."}}, MaxOutput: 9}).Usage.CacheRead == 0 {
			t.Error("another conversation does not share the cached system prompt")
		}
	})
}

func TestAnyHistoryMakesAValidRequest(t *testing.T) {
	long := strings.Repeat("x", 90)
	history := func() []model.Message {
		return []model.Message{
			{}, {Text: " "},
			{FromModel: true, Text: "\n", Thoughts: []model.Thought{{Text: "Unsigned."}}},
			{},
			{FromModel: true, Text: " ", Calls: []model.Call{{ID: "functions.read:0", Tool: "a b", Input: "{no"}, {ID: long + "1", Input: "[]"}, {ID: long + "2", Tool: long}}},
			{Text: "Early."}, {Results: []model.Result{{ID: long + "2", Text: "third"}, {ID: "functions.read:0", Failed: true}, {ID: long + "1", Text: "\xff"}}},
			{FromModel: true, Calls: []model.Call{{ID: "functions.read:0", Tool: "read", Input: "null"}}},
			{Results: []model.Result{{ID: "functions.read:0", Text: " "}}},
		}
	}
	bothProviders(t, "mess", modeltest.Answer{}, func(t *testing.T, e model.Endpoint, server *modeltest.Server) {
		request := model.Request{System: " ", Tools: []model.Tool{{Name: "bare"}}, Messages: history(), MaxOutput: 9}
		send(t, model.New(e), request)
		same(t, "the caller's messages", request.Messages, history())
		seen := server.Requests()[0].Request.Messages
		same(t, "the call that the first result answers", seen[4].Results[0].ID, seen[3].Calls[2].ID)
		same(t, "input", seen[3].Calls[0].Input, "{}")
		send(t, model.New(e), model.Request{Messages: []model.Message{{}}, NoCalls: true, MaxOutput: 9})
	})
}

func TestEffortIsSentOnlyWhenSet(t *testing.T) {
	bothProviders(t, "effort", modeltest.Answer{}, func(t *testing.T, e model.Endpoint, server *modeltest.Server) {
		send(t, model.New(e), hello())
		e.Effort = "high"
		send(t, model.New(e), hello())
		want := map[model.Provider]string{model.Anthropic: `"output_config":{"effort":"high"}`, model.OpenAI: `"reasoning_effort":"high"`}[e.Provider]
		without, with := string(server.Requests()[0].Body), string(server.Requests()[1].Body)
		if strings.Contains(without, "effort") || strings.Contains(without, "output_config") || !strings.Contains(with, want) {
			t.Errorf("want %s in the second alone:\n%s\n%s", want, without, with)
		}
	})
}

func TestNothingComesFromTheEnvironment(t *testing.T) {
	bothProviders(t, "planted", modeltest.Answer{}, func(t *testing.T, e model.Endpoint, decoy *modeltest.Server) {
		server := modeltest.Start(func(modeltest.Seen) modeltest.Answer { return modeltest.Answer{} }, modeltest.Options{})
		defer server.Close()
		e.URL, e.Key, e.Headers = server.URL, secret.Token{}, map[string]secret.Token{"x-team": secret.NewToken("blue")}
		send(t, model.New(e), hello())
		for _, prefix := range []string{"ANTHROPIC_", "OPENAI_"} {
			for _, name := range []string{"API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "PROFILE", "WORKSPACE_ID"} {
				t.Setenv(prefix+name, "planted")
			}
			t.Setenv(prefix+"BASE_URL", decoy.URL)
			t.Setenv(prefix+"CONFIG_DIR", t.TempDir())
			t.Setenv(prefix+"CUSTOM_HEADERS", "X-Planted: planted")
		}
		send(t, model.New(e), hello())
		seen := server.Requests()
		same(t, "request", seen[1], seen[0])
		same(t, "credentials", http.Header{"a": seen[1].Header["Authorization"], "k": seen[1].Header["X-Api-Key"], "t": seen[1].Header["X-Team"]},
			http.Header{"a": nil, "k": nil, "t": {"blue"}})
		same(t, "requests to the planted address", decoy.Requests(), nil, cmpopts.EquateEmpty())
	})
}

func TestCancellingReturnsTheCause(t *testing.T) {
	for _, provider := range []model.Provider{model.Anthropic, model.OpenAI} {
		cause := errors.New("out of time")
		ctx, cancel := context.WithCancelCause(t.Context())
		server := modeltest.Start(func(modeltest.Seen) modeltest.Answer {
			cancel(cause)
			return modeltest.Answer{Hang: true}
		}, modeltest.Options{})
		_, err := model.New(model.Endpoint{Provider: provider, URL: server.URL, Name: "m"}).Send(ctx, hello())
		if server.Close(); !errors.Is(err, cause) {
			t.Errorf("%s: got %v, want the cause", provider, err)
		}
	}
}
