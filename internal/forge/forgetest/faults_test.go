package forgetest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/gitea"
	"github.com/caulk-project/caulk/internal/forge/github"
	"github.com/caulk-project/caulk/internal/forge/gitlab"
	"github.com/caulk-project/caulk/internal/secret"
)

const token = "a-token-long-enough-to-tell"

var (
	kinds = map[string]func(forge.Options) (forge.Forge, error){"GitHub": github.New, "GitLab": gitlab.New, "Gitea": gitea.New}
	// anyJob has an ID that all three read as a job's.
	anyJob = forge.Check{ID: "job/1/1/1", Name: "test"}
)

// against runs a test for each kind of client, on a server that has only one answer.
func against(t *testing.T, answer http.HandlerFunc, test func(t *testing.T, client forge.Forge, requests *atomic.Int64)) {
	for name, newForge := range kinds {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				answer(w, r)
			}))
			defer server.Close()
			test(t, connect(t, newForge, forge.Options{URL: server.URL, Token: secret.NewToken(token)}), &requests)
		})
	}
}

// mustPass wants a failure that may pass by itself.
func mustPass(t *testing.T, err error) {
	t.Helper()
	for _, kind := range []error{nil, forge.ErrNotFound, forge.ErrExists, forge.ErrDenied, forge.ErrInvalid, forge.ErrUnsupported} {
		if errors.Is(err, kind) {
			t.Errorf("got %v, want a failure that may pass", err)
		}
	}
}

func TestAWriteIsSentOnce(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"502":     func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"cut off": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"moved":   func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/new", http.StatusMovedPermanently) },
		"send again": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/new", http.StatusTemporaryRedirect)
		},
	} {
		t.Run(name, func(t *testing.T) {
			against(t, answer, func(t *testing.T, client forge.Forge, requests *atomic.Int64) {
				for _, err := range []error{client.Comment(t.Context(), api, 1, "text"), client.Close(t.Context(), api, 1)} {
					if name == "moved" || name == "send again" {
						mustBe(t, err, forge.ErrInvalid)
					} else {
						mustPass(t, err)
					}
				}
				same(t, requests.Load(), 2)
			})
		})
	}
}

func TestAnEchoedTokenGoesNoFurther(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"refusal": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"message": "bad `+token+`"}`, http.StatusUnauthorized)
		},
		"content": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `[{"body": %q}]`, token) },
		"not HTTP": func(w http.ResponseWriter, _ *http.Request) {
			connection, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(connection, "%s\r\n\r\n", token)
			connection.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			against(t, answer, func(t *testing.T, client forge.Forge, _ *atomic.Int64) {
				for _, said := range []string{fmt.Sprint(client.Comments(t.Context(), api, 1)), fmt.Sprint(client.Log(t.Context(), api, anyJob))} {
					if strings.Contains(said, token) || !strings.Contains(said, secret.Placeholder) {
						t.Errorf("it said %s", said)
					}
				}
			})
		})
	}
}

func TestALogOnAnotherHost(t *testing.T) {
	var expired atomic.Bool
	long := strings.Repeat("é", 3*forge.MaxLog) + "the end"
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if headers := fmt.Sprint(r.Header); strings.Contains(headers, token) {
			t.Errorf("the other host got %s", headers)
		}
		if expired.Load() {
			http.Error(w, `{"message": "`+r.URL.RawQuery+`"}`, http.StatusForbidden)
			return
		}
		_, _ = io.WriteString(w, long)
	}))
	defer storage.Close()
	against(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, storage.URL+"/log?signature=hidden", http.StatusFound)
	}, func(t *testing.T, client forge.Forge, _ *atomic.Int64) {
		expired.Store(false)
		log, err := client.Log(t.Context(), api, anyJob)
		if err != nil || len(log) != forge.MaxLog-1 || !strings.HasSuffix(long, log) || !utf8.ValidString(log) {
			t.Errorf("got %d bytes, %v", len(log), err)
		}
		expired.Store(true)
		_, err = client.Log(t.Context(), api, anyJob)
		if mustPass(t, err); strings.Contains(fmt.Sprint(err), "hidden") {
			t.Errorf("the error holds the signed address: %v", err)
		}
	})
}

func TestAnAnswerWithNoEnd(t *testing.T) {
	spaces := []byte(strings.Repeat(" ", 1<<20))
	for want, answer := range map[string]http.HandlerFunc{
		"larger than": func(w http.ResponseWriter, _ *http.Request) {
			for errOf(w.Write(spaces)) == nil {
				continue
			}
		},
		"pages": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", `</more?page=2>; rel="next"`)
			_, _ = io.WriteString(w, "[null]")
		},
	} {
		t.Run(want, func(t *testing.T) {
			against(t, answer, func(t *testing.T, client forge.Forge, _ *atomic.Int64) {
				if _, err := client.Comments(t.Context(), api, 1); !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestAnAnswerThatHangsEndsWithTheContext(t *testing.T) {
	arrived := make(chan struct{})
	against(t, func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-r.Context().Done()
	}, func(t *testing.T, client forge.Forge, _ *atomic.Int64) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-arrived
			cancel()
		}()
		mustBe(t, errOf(client.Repository(ctx, api)), context.Canceled)
	})
}

// recorder is a transport that sends nothing.
type recorder struct{ urls []string }

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.urls = append(r.urls, request.URL.String())
	return nil, errors.New("recorded")
}

func TestWhereTheAPIIs(t *testing.T) {
	for _, c := range []struct{ kind, url, api, want string }{
		{"GitHub", "", "", "https://api.github.com/repos/acme/api"},
		{"GitHub", "https://github.com/", "", "https://api.github.com/repos/acme/api"},
		{"GitHub", "https://acme.ghe.com", "", "https://api.acme.ghe.com/repos/acme/api"},
		{"GitHub", "https://git.test", "", "https://git.test/api/v3/repos/acme/api"},
		{"GitHub", "https://git.test", "https://api.test/v3/", "https://api.test/v3/repos/acme/api"},
		{"GitLab", "", "", "https://gitlab.com/api/v4/projects/acme%2Fapi"},
		{"GitLab", "https://git.test/lab/", "", "https://git.test/lab/api/v4/projects/acme%2Fapi"},
		{"GitLab", "https://git.test", "https://api.test/api/v4", "https://api.test/api/v4/projects/acme%2Fapi"},
		{"Gitea", "https://git.test/tea", "", "https://git.test/tea/api/v1/repos/acme/api"},
		{"Gitea", "https://git.test", "https://api.test/api/v1/", "https://api.test/api/v1/repos/acme/api"},
	} {
		transport := &recorder{}
		client := connect(t, kinds[c.kind], forge.Options{URL: c.url, API: c.api, Token: secret.NewToken(token), ReadOnly: true, Transport: transport})
		mustBe(t, client.Close(t.Context(), api, 1), forge.ErrDenied)
		mustPass(t, errOf(client.Repository(t.Context(), api)))
		same(t, transport.urls, []string{c.want})
	}
}

func TestOptionsThatCannotWork(t *testing.T) {
	const url = "https://git.test"
	key := secret.NewToken(token)
	for kind, newForge := range kinds {
		for name, options := range map[string]forge.Options{
			"no credential":      {URL: url},
			"no scheme":          {URL: "git.test", Token: key},
			"a login in the URL": {URL: "https://user:" + token + "@git.test", Token: key},
			"a line break":       {URL: url, Token: secret.NewToken(token + "\n")},
			"a key that is none": {URL: url, App: forge.App{ID: 1, Key: key}},
			"an app with no id":  {URL: url, App: forge.App{Key: key}},
			"a token and an app": {URL: url, Token: key, App: forge.App{ID: 1, Key: key}},
		} {
			if _, err := newForge(options); !fault.IsInput(err) || strings.Contains(err.Error(), token) {
				t.Errorf("%s with %s: %v", kind, name, err)
			}
		}
	}
}
