// Package forgetest has loopback stand-ins for GitHub and GitLab, written from the
// documents of their APIs. They hold no files: a commit is only a hash. A request for
// anything that they do not offer, such as a merge or an approval, fails the test.
package forgetest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/secret"
)

// The accounts on every server. The tokens are User's.
const (
	User         = "builder"
	Organisation = "acme"
	Team         = "owners"
)

var users = []string{User, "alice", "bob"}

// Server is a stand-in for one forge. It ends with the test.
type Server struct {
	URL string
	// Token may do what caulk needs, and ReadToken only read.
	Token, ReadToken string

	t     testing.TB
	mux   *http.ServeMux
	mutex sync.Mutex
	// All below is guarded by the mutex, which every request holds.
	repositories []*repository
	lastID       int64
	pageSize     int
	requests     []string
	// limit answers in place of the API once allowed more requests have been served.
	limit   http.HandlerFunc
	allowed int
}

func newServer(t testing.TB) *Server {
	s := &Server{t: t, mux: http.NewServeMux(), Token: rand.Text(), ReadToken: rand.Text(), pageSize: 100}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the forge was asked for %s %s, which caulk has no use for", r.Method, r.URL)
		http.NotFound(w, r)
	})
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	defer s.lock()()
	s.requests = append(s.requests, r.Method+" "+r.URL.Path)
	if s.limit != nil && s.allowed == 0 {
		s.limit(w, r)
		return
	}
	s.allowed = max(0, s.allowed-1)
	s.mux.ServeHTTP(w, r)
}

func (s *Server) lock() (unlock func()) {
	s.mutex.Lock()
	return s.mutex.Unlock
}

func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}

// Options reach the server with Token.
func (s *Server) Options() forge.Options {
	return forge.Options{URL: s.URL, Token: secret.NewToken(s.Token)}
}

// Requests returns the method and path of each request so far.
func (s *Server) Requests() []string {
	defer s.lock()()
	return slices.Clone(s.requests)
}

// ShortenPages lowers the most that a page holds.
func (s *Server) ShortenPages(size int) {
	defer s.lock()()
	s.pageSize = size
}

func (s *Server) limitAfter(requests int, answer http.HandlerFunc) {
	defer s.lock()()
	s.limit, s.allowed = answer, requests
}

// LiftLimit ends a rate limit, as if its time had passed.
func (s *Server) LiftLimit() { s.limitAfter(0, nil) }

// call is a request, with the repository that its path names.
type call struct {
	*http.Request
	w          http.ResponseWriter
	repository *repository
}

// message is the body of a refusal.
type message struct {
	Message string `json:"message"`
}

func (c call) answer(status int, body any) {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	_ = json.NewEncoder(c.w).Encode(body) // the client may have gone
}

func (c call) refuse(status int, text string) { c.answer(status, message{text}) }

func (c call) query(name string) string { return c.URL.Query().Get(name) }

func (c call) number(name string) int64 {
	number, _ := strconv.ParseInt(c.PathValue(name), 10, 64)
	return number
}

// decode answers for itself if it fails.
func (c call) decode(into any) bool {
	err := json.NewDecoder(c.Body).Decode(into)
	if err != nil {
		c.refuse(http.StatusBadRequest, "Problems parsing JSON")
	}
	return err == nil
}

// page returns the part of a list that was asked for, and sets the headers that lead to the next.
func page[Item any](s *Server, c call, usualSize int, items []Item) []Item {
	size, err := strconv.Atoi(c.query("per_page"))
	if err != nil || size < 1 {
		size = usualSize
	}
	number, _ := strconv.Atoi(c.query("page"))
	size, number = min(size, s.pageSize), max(number, 1)
	if number*size < len(items) {
		query := c.URL.Query()
		query.Set("page", strconv.Itoa(number+1))
		c.w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.URL, c.URL.EscapedPath(), query.Encode()))
	}
	return append([]Item{}, items[min((number-1)*size, len(items)):min(number*size, len(items))]...)
}

// show converts the items that are wanted.
func show[Item, Shown any](items []Item, wanted func(Item) bool, convert func(Item) Shown) []Shown {
	shown := []Shown{}
	for _, item := range items {
		if wanted == nil || wanted(item) {
			shown = append(shown, convert(item))
		}
	}
	return shown
}

func reversed[Item any](items []Item) []Item {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

// resetIn returns a limit's end, with the Date header that it is measured from.
func resetIn(w http.ResponseWriter, wait time.Duration) string {
	now := time.Now().UTC()
	w.Header().Set("Date", now.Format(http.TimeFormat))
	return strconv.FormatInt(now.Add(wait).Unix(), 10)
}
