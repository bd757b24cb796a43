package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// logServer is a CI server outside the forge.
type logServer struct {
	prefix string
	login  secret.Authorization
}

func openLogServers(ctx context.Context, settings []config.LogServer) (servers []logServer, _ error) {
	for _, s := range settings {
		login, err := s.Authorization.Read(ctx, "fleet.ci.logs: authorization")
		if err != nil {
			return nil, err
		}
		servers = append(servers, logServer{strings.TrimRight(s.URL, "/") + "/", secret.NewAuthorization(login.Reveal())})
	}
	return servers, nil
}

// direct follows no redirect, which could lead anywhere.
var direct = &http.Client{Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// logOf returns the end of a check's log, or "" if there is none to be had. Anybody who may
// post a status chooses its link, so that is followed only to a server of the settings.
func (c *Controller) logOf(ctx context.Context, place connect.Place, check forge.Check) (string, error) {
	log, err := place.Read.Log(ctx, place.Path, check)
	if !errors.Is(err, forge.ErrUnsupported) && !errors.Is(err, forge.ErrNotFound) && !errors.Is(err, forge.ErrDenied) {
		return secret.Redact(log), err
	}
	link, err := url.Parse(check.URL)
	for _, server := range c.logServers {
		if err == nil && strings.HasPrefix(check.URL, server.prefix) && !strings.Contains(link.Path, "..") {
			log, err := server.fetch(ctx, check.URL)
			return secret.Redact(log), err
		}
	}
	return "", nil
}

func (s logServer) fetch(ctx context.Context, address string) (string, error) {
	const mostRead = 256 << 20
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	if s.login.IsSet() {
		request.Header.Set("Authorization", s.login.Header())
	}
	response, err := direct.Do(request)
	if err != nil {
		return "", fmt.Errorf("fetching a log from %s: %w", s.prefix, secret.WithoutURL(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return "", fmt.Errorf("fetching a log from %s: status %d", s.prefix, response.StatusCode)
	} else if response.StatusCode != http.StatusOK {
		return "", nil
	}
	end := text.NewTail(2 * forge.MaxLog) // so that the cut comes after the scrubbing
	_, err = io.Copy(end, io.LimitReader(response.Body, mostRead))
	log := s.login.Scrub(string(end.Bytes()))
	return log[max(len(log)-forge.MaxLog, 0):], err
}
