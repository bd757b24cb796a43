package model_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/secret"
)

func TestBaseURL(t *testing.T) {
	for written, want := range map[string][2]string{
		"":                                  {"https://api.anthropic.com", "https://api.openai.com/v1"},
		"http://h:1":                        {"http://h:1", "http://h:1/v1"},
		"http://h/":                         {"http://h", "http://h/v1"},
		"http://h/v1/":                      {"http://h", "http://h/v1"},
		"https://h/gateway#part":            {"https://h/gateway", "https://h/gateway"},
		"https://h/v1/messages":             {"https://h", ""},
		"https://h/v1/chat/completions?v=1": {"", "https://h/v1?v=1"},
		"https://h/chat/completions/":       {"", "https://h"},
	} {
		for i, provider := range []model.Provider{model.Anthropic, model.OpenAI} {
			if got, err := (model.Endpoint{Provider: provider, URL: written}).BaseURL(); want[i] != "" && fmt.Sprint(got) != want[i] {
				t.Errorf("%s %q: got %v, %v, want %s", provider, written, got, err, want[i])
			}
		}
	}
	_, err := model.Endpoint{}.BaseURL()
	wantFailure(t, err, model.Lasting, "models.*.provider")
}

func TestAuthorizeReplacesCredentials(t *testing.T) {
	for provider, want := range map[model.Provider]http.Header{model.Anthropic: {"X-Api-Key": {"k"}}, model.OpenAI: {"Authorization": {"Bearer k"}}} {
		header := http.Header{"X-Api-Key": {"other"}, "Authorization": {"other"}}
		model.Endpoint{Provider: provider, Key: secret.NewToken("k")}.Authorize(header)
		same(t, "header", header, want)
	}
}

func TestProxyIsHonoured(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://proxy.test:3128")
	t.Setenv("NO_PROXY", "other.test")
	proxy, _ := model.NewHTTPClient().Transport.(*http.Transport).Proxy(httptest.NewRequest(http.MethodPost, "https://model.test/", nil))
	same(t, "proxy", fmt.Sprint(proxy), "http://proxy.test:3128")
}

func TestClassify(t *testing.T) {
	e := model.Endpoint{Key: secret.NewToken(testKey), Headers: map[string]secret.Token{"X-Auth": secret.NewToken("Token of-the-gateway")}}
	for _, c := range []struct {
		status  int
		body    string
		trouble model.Trouble
		words   string
	}{
		{429, `{"error":{"message":"You exceeded your current quota.","code":"insufficient_quota"}}`, model.Lasting, "current quota; check the billing"},
		{400, `{"type":"error","error":{"message":"Your credit balance is too low to access the API."}}`, model.Lasting, "no credit"},
		{400, `{"error":{"message":"request (9 tokens) exceeds the available context size (8 tokens)"}}`, model.TooLong, "(9 tokens)"},
		{400, `{"object":"error","message":"The decoder prompt (length 9) is longer than the maximum model length of 8."}`, model.TooLong, ": The decoder"},
		{400, `{"message":"'max_tokens' or 'max_completion_tokens' is too large: 9. This model's maximum context length is 8 tokens"}`, model.TooLong, ""},
		{404, `{"error":"model 'm' not found"}`, model.Lasting, ": model 'm' not found; check models.*.model"},
		{401, `{"detail":"of-the-gateway has expired"}`, model.Lasting, ": [secret] has expired"},
		{502, "<p>\n\x1b[2J", model.Passing, `: <p> \x1b[2J`},
		{400, strings.Repeat("x", 190) + testKey + strings.Repeat("x", 1<<20), model.Rejected, "x[secret]x…"},
	} {
		wantFailure(t, e.Classify(c.status, nil, []byte(c.body)), c.trouble, c.words)
	}
}
