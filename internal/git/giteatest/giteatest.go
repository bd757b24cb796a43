// Package giteatest starts a real Gitea on loopback, for tests. It has one
// user, with a token that may do anything, and one private organisation.
package giteatest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
)

// The names in every server.
const (
	User         = "builder"
	Organisation = "acme"
)

const startTimeout = 3 * time.Minute

// Options say how a server is reached.
type Options struct {
	TLS bool
	// Name, such as gitea.test, gives the server a URL without a port, as
	// module paths need. It is then reached through Server.Proxy.
	Name string
}

// Server is a running Gitea. It must be closed.
type Server struct {
	URL   string
	Token string
	// Certificate is a PEM file, if there is TLS.
	Certificate string
	// Proxy is an HTTP proxy that leads to this server alone, if it has a Name.
	Proxy string

	dir, address string
	client       *http.Client
	proxy        *httptest.Server
	process      *exec.Cmd
	ended        chan struct{}
}

// Find returns the program that scripts/gitea.sh put into tools, or the one on PATH.
func Find(tools string) (string, error) {
	if program, err := exec.LookPath(filepath.Join(tools, "gitea", "bin", "gitea")); err == nil {
		return program, nil
	}
	program, err := exec.LookPath("gitea")
	if err != nil {
		return "", errors.New("there is no Gitea; run scripts/gitea.sh")
	}
	return program, nil
}

// Start returns a server that is ready. A push to a new name creates a private repository.
func Start(ctx context.Context, program string, options Options) (_ *Server, err error) {
	s := &Server{}
	if s.dir, err = os.MkdirTemp("", "gitea-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			err = errors.Join(fmt.Errorf("starting Gitea: %w\n%s", err, log), s.Close())
		}
	}()
	if err := s.chooseAddress(ctx, options); err != nil {
		return nil, err
	}
	if err := s.launch(ctx, program); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.await(ctx); err != nil {
		return nil, err
	}
	return s, s.populate(ctx)
}

func (s *Server) chooseAddress(ctx context.Context, options Options) error {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	s.address = listener.Addr().String()
	transport := &http.Transport{DialContext: s.dial, DisableKeepAlives: true}
	s.URL, s.client = "http://"+cmp.Or(options.Name, s.address), &http.Client{Transport: transport}
	if options.TLS {
		s.URL = strings.Replace(s.URL, "http", "https", 1)
		if transport.TLSClientConfig, err = s.certify(options.Name); err != nil {
			return err
		}
	}
	if options.Name != "" {
		s.proxy = httptest.NewServer(s.forward(options))
		s.Proxy = s.proxy.URL
	}
	return nil
}

func (s *Server) await(ctx context.Context) error {
	for {
		if _, err := s.Do(ctx, http.MethodGet, "/api/healthz", "", nil); err == nil {
			return nil
		}
		select {
		case <-s.ended:
			return errors.New("it ended")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// populate signs up as the first user, who is the administrator.
func (s *Server) populate(ctx context.Context) error {
	password := rand.Text()
	form := url.Values{"user_name": {User}, "email": {User + "@example.com"}, "password": {password}, "retype": {password}}
	if _, err := s.Do(ctx, http.MethodPost, "/user/sign_up", "application/x-www-form-urlencoded", strings.NewReader(form.Encode())); err != nil {
		return err
	}
	s.Token = password
	answer, err := s.API(ctx, http.MethodPost, "/users/"+User+"/tokens", `{"name": "tests", "scopes": ["all"]}`)
	if err != nil {
		return err
	}
	var token struct {
		Value string `json:"sha1"`
	}
	if err := json.Unmarshal(answer, &token); err != nil {
		return err
	}
	s.Token = token.Value
	_, err = s.API(ctx, http.MethodPost, "/orgs", `{"username": "`+Organisation+`", "visibility": "private"}`)
	return err
}

// API sends JSON to a path below /api/v1.
func (s *Server) API(ctx context.Context, method, path, body string) ([]byte, error) {
	return s.Do(ctx, method, "/api/v1"+path, "application/json", strings.NewReader(body))
}

// Do sends a request as the user. Any status but success is an error.
func (s *Server) Do(ctx context.Context, method, path, mediaType string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, body)
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Content-Type", mediaType); s.Token != "" {
		request.SetBasicAuth(User, s.Token)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %.500s", method, path, response.Status, answer)
	}
	return answer, err
}

// Close ends the server and removes its files.
func (s *Server) Close() error {
	if s.ended != nil {
		_ = s.process.Process.Kill()
		<-s.ended
	}
	if s.proxy != nil {
		s.proxy.Close()
	}
	return disk.RemoveAll(s.dir)
}
