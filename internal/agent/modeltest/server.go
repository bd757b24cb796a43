package modeltest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/caulk-project/caulk/internal/agent/model"
)

const maxRequestBytes = 32 << 20

// Server listens on loopback. Its URL serves as an Endpoint's for either provider.
type Server struct {
	URL     string
	options Options
	answer  func(Seen) Answer
	http    *httptest.Server
	stop    context.CancelFunc

	mu             sync.Mutex
	requests       []Seen
	violations     []string
	billed         model.Usage
	cache          promptCache
	replies        int
	inFlight, most int
}

// Start serves answer, which is called for each valid request, from many goroutines at once.
func Start(answer func(Seen) Answer, options Options) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{options: options, answer: answer, stop: stop, cache: promptCache{}}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", s.handler(messagesAPI{}))
	mux.HandleFunc("POST /v1/messages/count_tokens", s.countTokens)
	mux.Handle("POST /v1/chat/completions", s.handler(chatAPI{}))
	mux.Handle("POST /v1/responses", s.handler(responsesAPI{}))
	s.http = httptest.NewUnstartedServer(mux)
	s.http.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	s.http.Start()
	s.URL = s.http.URL
	return s
}

// Close ends hanging requests and waits for the rest.
func (s *Server) Close() {
	s.stop()
	s.http.Close()
}

// Requests lists every request so far, refused ones included.
func (s *Server) Requests() []Seen {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Violations lists the wrong keys and the breaches of protocol. A prompt that is too long is neither.
func (s *Server) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

// Billed adds up all replies, reported or not. One that broke off costs its prompt.
func (s *Server) Billed() model.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.billed
}

// MostInFlight is the most requests that were being served at once.
func (s *Server) MostInFlight() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.most
}

func (s *Server) addInFlight(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight += n
	s.most = max(s.most, s.inFlight)
}

func (s *Server) handler(p protocol) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.addInFlight(1)
		defer s.addInFlight(-1)
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		if err != nil {
			writeJSON(w, http.StatusRequestEntityTooLarge, p.failure(http.StatusRequestEntityTooLarge, err.Error()))
			return
		}
		in, err := p.read(r.Header, body)
		refused := s.judge(p, r.Header, in, err)
		seen := Seen{Provider: p.provider(), Model: in.model, Header: r.Header.Clone(), Body: body, Request: in.request, Refused: refused.reason}
		s.record(seen, refused)
		if refused.status != 0 {
			writeJSON(w, refused.status, refused.body)
			return
		}
		switch answer := s.answer(seen); {
		case answer.Hang:
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		case answer.Status != 0:
			writeFailure(w, p, answer)
		case in.stream:
			writeStream(w, p, s.bill(in, answer), answer)
		default:
			writeWhole(w, p, s.bill(in, answer), answer)
		}
	}
}

type refusal struct {
	status int
	reason string
	body   object
	breach bool
}

func (s *Server) judge(p protocol, header http.Header, in incoming, malformed error) refusal {
	refuse := func(status int, reason string, breach bool) refusal {
		return refusal{status, reason, p.failure(status, reason), breach}
	}
	prompt, output, window := PromptTokens(in.request), in.request.MaxOutput, s.options.Window
	switch malformed = cmp.Or(malformed, checkRequest(in)); {
	case s.options.Key != "" && p.key(header) != s.options.Key:
		return refuse(http.StatusUnauthorized, "Incorrect API key provided: "+p.key(header), true)
	case malformed != nil:
		return refuse(http.StatusBadRequest, malformed.Error(), true)
	case s.options.Model != "" && in.model != s.options.Model:
		return refuse(http.StatusNotFound, "model: "+in.model, false)
	case window > 0 && prompt+output > window:
		return refusal{http.StatusBadRequest, "too long", p.overflow(prompt, output, window), false}
	}
	return refusal{}
}

func (s *Server) record(seen Seen, refused refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, seen)
	if refused.breach {
		s.violations = append(s.violations, fmt.Sprintf("request %d: %s", len(s.requests), refused.reason))
	}
}

func (s *Server) bill(in incoming, answer Answer) outgoing {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies++
	reply := bounded(answer, in.request)
	for i := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(reply.Calls[i].ID, fmt.Sprintf("call_%d_%d", s.replies, i))
	}
	prompt := s.cache.charge(in)
	reply.Usage = reply.Usage.Plus(prompt)
	if answer.Cut || answer.ErrorEvent {
		s.billed = s.billed.Plus(prompt)
	} else {
		s.billed = s.billed.Plus(reply.Usage)
	}
	return outgoing{reply, fmt.Sprint(s.replies), in.model, in.withUsage && !answer.NoUsage}
}

// countTokens serves the coding agents that measure a prompt before they send it.
func (s *Server) countTokens(w http.ResponseWriter, r *http.Request) {
	var p messagesAPI
	if s.options.Key != "" && p.key(r.Header) != s.options.Key {
		writeJSON(w, http.StatusUnauthorized, p.failure(http.StatusUnauthorized, "Incorrect API key provided"))
		return
	}
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxRequestBytes))
	// Such a request lacks max_tokens, and is read in full all the same.
	in, _ := p.read(r.Header, body)
	writeJSON(w, http.StatusOK, object{"input_tokens": PromptTokens(in.request)})
}
