package model

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"1.5": 1500 * time.Millisecond, "-1": 0, "soon": 0, "NaN": 0, "1e300": maxRetryAfter,
		now.Add(time.Minute).Format(http.TimeFormat):  time.Minute,
		now.Add(-time.Minute).Format(http.TimeFormat): 0,
	} {
		if got := retryAfter(http.Header{"Retry-After": {value}}, now); got != want {
			t.Errorf("%s: got %v, want %v", value, got, want)
		}
	}
}

func TestOnlyOpenAIStartsWithItsNewBound(t *testing.T) {
	for url, want := range map[string]bool{"": true, "https://eu.api.openai.com/v1": true, "https://api.openai.com.test": false} {
		if got := New(Endpoint{Provider: OpenAI, URL: url}).(*client).protocol.(*chatAPI).newBound.Load(); got != want {
			t.Errorf("%q: got %v, want %v", url, got, want)
		}
	}
}

// fading answers with a comment every nine minutes, three times, and then with nothing.
type fading struct{}

func (fading) RoundTrip(request *http.Request) (*http.Response, error) {
	body, w := io.Pipe()
	context.AfterFunc(request.Context(), func() { w.CloseWithError(context.Canceled) })
	go func() {
		for range 3 {
			time.Sleep(9 * time.Minute)
			_, _ = io.WriteString(w, ": working\n\n")
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: body}, nil
}

func TestSilenceEndsAStream(t *testing.T) {
	for _, provider := range []Provider{Anthropic, OpenAI} {
		synctest.Test(t, func(t *testing.T) {
			c := New(Endpoint{Provider: provider, URL: "http://127.0.0.1", Name: "m"}).(*client)
			c.http.Transport = fading{}
			start := time.Now()
			_, err := c.Send(t.Context(), Request{Messages: []Message{{Text: "Hello."}}})
			if waited := time.Since(start); !errors.Is(err, errSilent) || waited != 37*time.Minute {
				t.Errorf("%s: got %v after %v of simulated time", provider, err, waited)
			}
		})
	}
}

// FuzzCallJoiner sends two calls that nothing but their JSON tells apart, split anywhere.
func FuzzCallJoiner(f *testing.F) {
	f.Add(`{"a":"}{\"\\"}`, `{"b":[{},{}]}`, uint8(0))
	f.Fuzz(func(t *testing.T, first, second string, size uint8) {
		var d draft
		joiner := callJoiner{draft: &d, open: map[int64]*openCall{}}
		var got, want []string
		for _, input := range []string{first, second} {
			if !json.Valid([]byte(input)) || input[0] != '{' {
				quoted, _ := json.Marshal(input)
				input = `{"text":` + string(quoted) + `}`
			}
			want = append(want, input)
			for piece := range slices.Chunk([]byte(input), int(size)+1) {
				joiner.add(callPiece{id: "same", tool: "same", input: string(piece)})
			}
		}
		for _, call := range d.reply().Calls {
			got = append(got, call.Input)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
