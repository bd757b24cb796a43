package gotool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/transfer"
)

// ErrNotServed means that no module proxy has the module or version.
var ErrNotServed = errors.New("no module proxy serves it")

// ProxyLoginAdvice says where the login for a module proxy is set.
const ProxyLoginAdvice = "put a valid one into its URL in GOPROXY or, for https, into ~/.netrc"

const (
	maxAnswerBytes = 16 << 20 // the go command's own limit for a go.mod
	requestTimeout = time.Minute
)

// Modules reads version lists and go.mod files. Its answers steer caulk's
// choices; the go command verifies whatever is then built.
type Modules struct {
	Env Env
	// CacheDir keeps go.mod files, which never change.
	CacheDir string
	// Private, if set, answers for the modules that no proxy may be asked about.
	Private Origin
}

// Origin reads modules from their repositories.
type Origin interface {
	// Versions has one on each line.
	Versions(ctx context.Context, path string) ([]byte, error)
	Manifest(ctx context.Context, path, version string) ([]byte, error)
}

// Versions returns the tagged versions of a module, in no order.
func (m Modules) Versions(ctx context.Context, path string) ([]string, error) {
	escaped, err := module.EscapePath(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotServed, err)
	}
	list, err := m.fetch(ctx, path, escaped+"/@v/list", func() ([]byte, error) { return m.Private.Versions(ctx, path) })
	var versions []string
	for line := range strings.Lines(string(list)) {
		if fields := strings.Fields(line); len(fields) > 0 && module.Check(path, fields[0]) == nil {
			versions = append(versions, fields[0])
		}
	}
	return versions, err
}

// Manifest returns the go.mod file of a module version.
func (m Modules) Manifest(ctx context.Context, path, version string) ([]byte, error) {
	escapedPath, pathErr := module.EscapePath(path)
	escapedVersion, versionErr := module.EscapeVersion(version)
	if err := errors.Join(pathErr, versionErr); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotServed, err)
	}
	name := escapedPath + "/@v/" + escapedVersion + ".mod"
	for _, dir := range []string{m.CacheDir, filepath.Join(m.Env.ModCache, "cache", "download")} {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			return data, nil
		}
	}
	data, err := m.fetch(ctx, path, name, func() ([]byte, error) { return m.Private.Manifest(ctx, path, version) })
	if err == nil && modfile.ModulePath(data) != "" { // not a proxy's page that asks for a login
		_ = disk.Write(filepath.Join(m.CacheDir, name), data) // without the cache, the next run asks again
	}
	return data, err
}

// Published returns the time that a proxy gives for a version, or the zero time.
func (m Modules) Published(ctx context.Context, path, version string) (time.Time, error) {
	escapedPath, _ := module.EscapePath(path) // a proxy then knows no such name
	escapedVersion, _ := module.EscapeVersion(version)
	data, err := m.fetch(ctx, path, escapedPath+"/@v/"+escapedVersion+".info", func() ([]byte, error) { return nil, ErrNotServed })
	if err != nil && !errors.Is(err, ErrNotServed) {
		return time.Time{}, err
	}
	var info struct{ Time time.Time }
	_ = json.Unmarshal(data, &info)
	return info.Time, nil
}

func (m Modules) fetch(ctx context.Context, path, name string, fromOrigin func() ([]byte, error)) ([]byte, error) {
	err := ErrNotServed
	switch private := m.Env.IsPrivate(path); {
	case private && m.Private == nil:
		return nil, err
	case private:
		return fromOrigin()
	}
	for _, proxy := range m.Env.Proxies {
		data, proxyErr := proxy.get(ctx, name)
		if proxyErr == nil {
			return data, nil
		}
		if !errors.Is(proxyErr, fs.ErrNotExist) && !fault.IsOffline(proxyErr) {
			if err = proxyErr; !proxy.SkipOnError {
				break
			}
		}
	}
	return nil, err
}

func (p Proxy) get(ctx context.Context, name string) ([]byte, error) {
	if p.URL.Scheme == "file" {
		return os.ReadFile(filepath.Join(p.URL.Path, name))
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(p.URL.String(), "/")+"/"+name, nil)
	if err != nil {
		return nil, err
	}
	if p.Login.IsSet() {
		request.Header.Set("Authorization", p.Login.BasicAuth())
	}
	client := http.Client{CheckRedirect: secret.DropLoginOnRedirect}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the module proxy %s cannot be reached; check the network and GOPROXY: %w", p.URL.Host, secret.WithoutURL(err))
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return io.ReadAll(transfer.Limit(response.Body, maxAnswerBytes))
	case http.StatusNotFound, http.StatusGone:
		return nil, fs.ErrNotExist
	case http.StatusUnauthorized:
		return nil, fmt.Errorf("the module proxy %s wants a login (status 401); %s", p.URL.Host, ProxyLoginAdvice)
	case http.StatusForbidden:
		// Company proxies answer so for versions that their policy withholds.
		return nil, fmt.Errorf("%w: %s answered %s", ErrNotServed, p.URL.Host, response.Status)
	}
	return nil, fmt.Errorf("the module proxy %s answered %s for %s; try again later, or check GOPROXY", p.URL.Host, response.Status, name)
}
