package modeltest

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/caulk-project/caulk/internal/agent/model"
)

const messagesPath, chatPath = "/v1/messages?beta=true", "/v1/chat/completions"

func post(t *testing.T, url, body string, dropHeaders ...string) (int, string) {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	request.Header = http.Header{"Authorization": {"Bearer key"}, "Anthropic-Version": {"2023-06-01"}}
	for _, name := range dropHeaders {
		request.Header.Del(name)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer response.Body.Close()
	said, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(said)
}

func body(fields string, messages ...string) string {
	return `{"model":"m","max_tokens":9,` + fields + `"messages":[` + strings.Join(messages, ",") + `]}`
}

const (
	user   = `{"role":"user","content":"Hi."}`
	use    = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"read","input":{}}]}`
	result = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"ok"}]}`
	call   = `{"role":"assistant","content":null,"tool_calls":[{"id":"a","function":{"name":"read","arguments":"{}"}}]}`
	output = `{"role":"tool","tool_call_id":"a","content":"ok"}`
	marked = `{"role":"user","content":[{"type":"text","text":"Hi.","cache_control":{"type":"ephemeral","ttl":"1h"}}]}`
)

func TestBreachesAreRefusedAndRecorded(t *testing.T) {
	for _, c := range []struct{ path, body, drop, want string }{
		{messagesPath, body("", user), "Authorization", "API key"},
		{messagesPath, body("", user), "Anthropic-Version", "anthropic-version"},
		{messagesPath, `{"model":"m","messages":[` + user + `]}`, "", "max_tokens"},
		{messagesPath, body("", use, result), "", "first and the last"},
		{messagesPath, body("", user, use, user), "", "has no result"},
		{messagesPath, body("", user, use, result, result), "", "answers no open call"},
		{messagesPath, body("", user, use, user, result), "", "must come first"},
		{messagesPath, body("", user, use, result, use, result), "", "ids must be unique"},
		{messagesPath, body("", `{"role":"user","content":" "}`), "", "non-whitespace"},
		{messagesPath, body("", `{"role":"user","content":[]}`), "", "non-empty"},
		{messagesPath, body("", marked, marked, marked, marked, marked), "", "maximum of 4"},
		{messagesPath, body(`"tools":[{"name":"a b","input_schema":{"type":"object"}}],`, user), "", "must be unique and match"},
		{messagesPath, body(`"tools":[{"name":"a"}],`, user), "", "schema"},
		{chatPath, body("", user), "Authorization", "API key"},
		{chatPath, body(`"max_completion_tokens":9,`, user), "", "one bound"},
		{chatPath, body(`"tool_choice":"none",`, user), "", "tool_choice"},
		{chatPath, body("", user, call, user), "", "has no result"},
		{chatPath, body("", user, call, user, output), "", "must follow"},
		{chatPath, body("", user, strings.Replace(call, "{}", "{", 1), output), "", "JSON object"},
		{chatPath, body("", user, `{"role":"assistant"}`, user), "", "must not be empty"},
		{chatPath, "{", "", "unexpected end"},
	} {
		server := Start(func(Seen) Answer { return Answer{} }, Options{Key: "key"})
		status, said := post(t, server.URL+c.path, c.body, c.drop)
		server.Close()
		if violations := server.Violations(); status/100 != 4 || !strings.Contains(said, c.want) || len(violations) != 1 {
			t.Errorf("%s: got %d %s and violations %q, want %q", c.body, status, said, violations, c.want)
		}
	}
}

func TestWholeRepliesToCodingAgents(t *testing.T) {
	server := Start(func(Seen) Answer { return Answer{Calls: []model.Call{{Tool: "read", Input: `{"a":1}`}}} }, Options{Key: "key"})
	defer server.Close()
	const extras = `"metadata":{"user_id":"u"},"thinking":{"type":"adaptive"},"tools":[{"type":"web_search_20250305","name":"web_search"}],`
	const image = `{"role":"user","content":[{"type":"image","source":{}}]}`
	for _, c := range []struct{ path, body, want string }{
		{messagesPath, body(extras, marked, image, use, result), `"input":{"a":1}`},
		{chatPath, body(extras, `{"role":"developer","content":"Be brief."}`, marked, image, call, output), `"arguments":"{\"a\":1}"`},
		{"/v1/messages/count_tokens", `{"model":"m","messages":[` + user + `]}`, `{"input_tokens":1}`},
	} {
		if status, said := post(t, server.URL+c.path, c.body); status != http.StatusOK || !strings.Contains(said, c.want) {
			t.Errorf("%s: got %d %s, want %s", c.path, status, said, c.want)
		}
	}
}

func TestMostInFlight(t *testing.T) {
	var arrived, finished sync.WaitGroup
	arrived.Add(3)
	server := Start(func(Seen) Answer {
		arrived.Done()
		arrived.Wait()
		return Answer{}
	}, Options{})
	defer server.Close()
	for range 3 {
		finished.Go(func() { post(t, server.URL+chatPath, body("", user)) })
	}
	if finished.Wait(); server.MostInFlight() != 3 {
		t.Errorf("got %d, want 3", server.MostInFlight())
	}
}
