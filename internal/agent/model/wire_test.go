package model_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/modeltest"
	"github.com/caulk-project/caulk/internal/secret"
)

func serve(t *testing.T, provider model.Provider, handler http.HandlerFunc) model.Endpoint {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return model.Endpoint{Provider: provider, URL: server.URL, Name: "m", Key: secret.NewToken(testKey)}
}

func streaming(events ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// Closing with a request unread would reset the connection.
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			fmt.Fprintf(w, "%s\n\n", event)
		}
	}
}

const done = "data: [DONE]"

func delta(fields string) string { return `data: {"choices":[{"delta":{` + fields + `}}]}` }

func named(name, fields string) string {
	return fmt.Sprintf("event: %s\ndata: {\"type\":%[1]q,%s}", name, fields)
}

func TestCallsAsOtherServersSendThem(t *testing.T) {
	piece := func(head, tool, arguments string) string {
		return delta(fmt.Sprintf(`"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]`, head, tool, arguments))
	}
	const a, b = `{"p":"}{"}`, `{"p":2}`
	const first, second, sameID = `"index":0,"id":"x",`, `"index":1,"id":"y",`, `"index":1,"id":"x",`
	for name, events := range map[string][]string{
		"no index or id":      {piece("", "read", a), piece("", "read", b)},
		"one index":           {piece(first, "read", a), piece(`"index":0,"id":"y",`, "read", b)},
		"one id":              {piece(first, "read", a), piece(sameID, "read", b)},
		"one index and id":    {piece(first, "read", ""), piece(first, "", a), piece(first, "read", ""), piece(first, "", b)},
		"interleaved":         {piece(first, "read", a[:7]), piece(second, "read", b[:3]), piece(`"index":0,`, "", a[7:]), piece(`"index":1,`, "", b[3:])},
		"name in every piece": {piece(first, "read", a[:7]), piece(first, "read", a[7:]), piece(first, "read", ""), piece(second, "read", b)},
		"id for every piece":  {piece(first, "read", a[:7]), piece(`"id":"z",`, "", a[7:]), piece(second, "read", b)},
		"index only at first": {piece(first, "read", a), piece(second, "read", b[:3]), piece("", "", b[3:])},
		"late name":           {piece(first, "", ""), piece(`"index":0,`, "read", a), piece(`"index":-5,`, "read", b)},
		"objects":             {delta(`"tool_calls":[{"function":{"name":"read","arguments":` + a + `}},{"function":{"name":"read","arguments":` + b + `}}]`)},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			ids := map[string]bool{"": true}
			for _, call := range send(t, model.New(serve(t, model.OpenAI, streaming(append(events, done)...))), hello()).Calls {
				got, ids[call.ID] = append(got, call.Tool+call.Input), true
			}
			same(t, "calls", got, []string{"read" + a, "read" + b})
			same(t, "different ids", len(ids)-1, 2)
		})
	}
}

func TestUnwantedCallsAreDropped(t *testing.T) {
	request := hello()
	request.NoCalls = true
	e := serve(t, model.OpenAI, streaming(delta(`"content":"Hi","tool_calls":[{"function":{"name":"read"}}]`), done))
	same(t, "message", send(t, model.New(e), request).Message, model.Message{FromModel: true, Text: "Hi"})
}

func TestOddStreams(t *testing.T) {
	const stop = `data: {"error":null,"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}`
	usage := func(prompt, cached, output int) string {
		return fmt.Sprintf(`data: {"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`, prompt, output, cached)
	}
	start, end := named("message_start", `"message":{"usage":{"input_tokens":5,"cache_read_input_tokens":-1}}`), named("message_stop", `"x":0`)
	mebibyte := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		provider model.Provider
		events   []string
		usage    model.Usage
		trouble  model.Trouble
	}{
		"no [DONE]":        {model.OpenAI, []string{": waiting", stop}, model.Usage{}, ""},
		"negative usage":   {model.OpenAI, []string{stop, usage(-4, -1, 2), done}, model.Usage{Output: 2}, ""},
		"too much cached":  {model.OpenAI, []string{stop, usage(4, 9, -2), done}, model.Usage{CacheRead: 4}, ""},
		"closed early":     {model.OpenAI, []string{delta(`"content":"Hi"`), usage(4, 1, 2)}, model.Usage{Input: 3, CacheRead: 1, Output: 2}, model.Passing},
		"no JSON":          {model.OpenAI, []string{"data: {", done}, model.Usage{}, model.Passing},
		"late overflow":    {model.OpenAI, []string{`data: {"error":{"code":500,"message":"Context size has been exceeded."}}`}, model.Usage{}, model.TooLong},
		"long text":        {model.OpenAI, []string{strings.Repeat(delta(`"content":"`+mebibyte+`"`)+"\n\n", 17), done}, model.Usage{}, model.Rejected},
		"long block":       {model.Anthropic, []string{strings.Repeat(named("content_block_delta", `"delta":{"text":"`+mebibyte+`"}`)+"\n\n", 17), end}, model.Usage{}, model.Rejected},
		"no message_stop":  {model.Anthropic, []string{start}, model.Usage{Input: 5}, model.Passing},
		"usage at the end": {model.Anthropic, []string{start, named("message_delta", `"usage":{"input_tokens":2,"cache_read_input_tokens":3,"output_tokens":1}`), end}, model.Usage{Input: 2, CacheRead: 3, Output: 1}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := model.New(serve(t, c.provider, streaming(c.events...))).Send(t.Context(), hello())
			wantFailure(t, err, c.trouble, "")
			same(t, "usage", reply.Usage, c.usage)
		})
	}
}

func TestOutputBoundSwitchesOnce(t *testing.T) {
	var bounds []bool
	client := model.New(serve(t, model.OpenAI, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		newBound := strings.Contains(string(body), `"max_completion_tokens":100`)
		if bounds = append(bounds, newBound); newBound {
			streaming(done)(w, r)
			return
		}
		http.Error(w, `{"error":{"message":"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."}}`, http.StatusBadRequest)
	}))
	send(t, client, hello())
	send(t, client, hello())
	same(t, "requests with max_completion_tokens", bounds, []bool{false, true, true})
}

func TestServerThatAnswersOncePerConnection(t *testing.T) {
	var answered sync.Map
	client := model.New(serve(t, model.OpenAI, func(w http.ResponseWriter, r *http.Request) {
		if _, again := answered.LoadOrStore(r.RemoteAddr, true); again {
			panic(http.ErrAbortHandler)
		}
		streaming(done)(w, r)
	}))
	for range 5 {
		send(t, client, hello())
	}
}

func TestWrongServers(t *testing.T) {
	bothProviders(t, "wrong", modeltest.Answer{}, func(t *testing.T, e model.Endpoint, elsewhere *modeltest.Server) {
		fails := func(url string, trouble model.Trouble, words string) {
			t.Helper()
			e.URL = url
			_, err := model.New(e).Send(t.Context(), hello())
			wantFailure(t, err, trouble, words)
		}
		fails(serve(t, e.Provider, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
		}).URL, model.Lasting, "redirects")
		fails(serve(t, e.Provider, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }).URL, model.Lasting, "no event stream")
		fails(strings.Replace(elsewhere.URL, "http", "https", 1), model.Lasting, "does not speak HTTPS")
		fails(strings.Replace(elsewhere.URL, "//", "//me:"+testKey+"@", 1), model.Lasting, "holds a login")
		fails(strings.TrimPrefix(elsewhere.URL, "http://"), model.Lasting, "models.*.url")

		selfSigned := httptest.NewUnstartedServer(streaming(done))
		selfSigned.Config.ErrorLog = log.New(io.Discard, "", 0)
		selfSigned.StartTLS()
		fails(selfSigned.URL, model.Lasting, "certificate")
		selfSigned.Close()
		fails(selfSigned.URL, model.Passing, "cannot be reached")

		e.Key = secret.NewToken(testKey + "\n")
		fails(elsewhere.URL, model.Lasting, "models.*.key")
		same(t, "requests that reached the other server", len(elsewhere.Requests()), 0)
	})
}

func TestPathAndQueryReachTheServer(t *testing.T) {
	for provider, path := range map[model.Provider]string{model.Anthropic: "/a%2Fb/v1/messages?v=1", model.OpenAI: "/a%2Fb/chat/completions?v=1"} {
		e := serve(t, provider, func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.RequestURI, http.StatusBadRequest) })
		e.URL += path
		_, err := model.New(e).Send(t.Context(), hello())
		wantFailure(t, err, model.Rejected, ": "+path)
	}
}
