// Package gotool asks the host's go command how it is set up, and speaks the
// module proxy protocol with the proxies that it names. It also finds how git
// reaches private modules, but fetches none itself.
package gotool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
)

// ErrNoGo means that there is no go command.
var ErrNoGo = errors.New("the go command is not on PATH; install Go 1.22 or newer")

// Env is the operator's Go configuration.
type Env struct {
	Version   string `json:"GOVERSION"`
	ModCache  string `json:"GOMODCACHE"`
	SumDB     string `json:"GOSUMDB"`
	NoSumDB   string `json:"GONOSUMDB"`
	NoProxy   string `json:"GONOPROXY"`
	Insecure  string `json:"GOINSECURE"`
	Toolchain string `json:"GOTOOLCHAIN"`

	Proxies []Proxy `json:"-"`

	logins *logins
}

// Proxy is one entry of GOPROXY.
type Proxy struct {
	URL   *url.URL
	Login secret.Login
	// SkipOnError is set by a following "|": any failure moves on to the next
	// proxy, where a comma does so only for "not found".
	SkipOnError bool

	written secret.Token
}

// Written returns the entry as GOPROXY has it, with any login.
func (p Proxy) Written() string { return p.written.Reveal() }

// Run runs go where no repository's go.mod, go.work or toolchain line can steer it.
func Run(ctx context.Context, env []string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = append(append(os.Environ(), "GOWORK=off", "GO111MODULE=on", "GOFLAGS=-modcacherw"), env...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, ErrNoGo
	}
	if err != nil {
		return out, fmt.Errorf("go %s: %s (%w)", args[0], strings.TrimSpace(stderr.String()), err)
	}
	return out, nil
}

// ReadEnv asks the go command for its configuration.
func ReadEnv(ctx context.Context) (Env, error) {
	out, err := Run(ctx, nil, "env", "-json", "GOVERSION", "GOMODCACHE", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOINSECURE", "GOTOOLCHAIN", "GOPROXY")
	if err != nil {
		return Env{}, err
	}
	var answer struct {
		Env
		Proxy string `json:"GOPROXY"`
	}
	if err := json.Unmarshal(out, &answer); err != nil {
		return Env{}, fmt.Errorf("reading the answer of go env: %w", err)
	}
	answer.Version, answer.logins = releaseIn(answer.Version), &logins{known: map[string]secret.Authorization{}}
	answer.Proxies, err = parseProxies(answer.Proxy)
	return answer.Env, err
}

// releaseIn takes "1.26.8" from "go1.26.8 X:nodwarf5" or "go1.26.8-custom".
func releaseIn(version string) string {
	_, version, _ = strings.Cut(version, "go")
	if end := strings.IndexAny(version, " -\n"); end >= 0 {
		version = version[:end]
	}
	return version
}

func parseProxies(list string) ([]Proxy, error) {
	var proxies []Proxy
	for list != "" {
		entry, separator := list, byte(0)
		if i := strings.IndexAny(list, ",|"); i >= 0 {
			entry, separator, list = list[:i], list[i], list[i+1:]
		} else {
			list = ""
		}
		switch entry = strings.TrimSpace(entry); entry {
		case "":
			continue
		case "off", "direct":
			return proxies, nil
		}
		if !strings.Contains(entry, "://") {
			entry = "https://" + entry
		}
		u, login, err := secret.SplitURL(entry)
		if err != nil {
			return nil, fault.Input("an entry of GOPROXY is %w", err)
		}
		if !login.IsSet() && u.Scheme == "https" {
			login = secret.NetrcLogin(u.Host)
		}
		proxies = append(proxies, Proxy{URL: u, Login: login, SkipOnError: separator == '|', written: secret.NewToken(entry)})
	}
	return proxies, nil
}

// MayDownloadToolchains reports whether GOTOOLCHAIN lets go fetch a newer Go.
func (e Env) MayDownloadToolchains() bool { return strings.HasSuffix(e.Toolchain, "auto") }

// Root returns the directory of the Go installation on PATH, or "". It runs go
// only when that is a version manager's shim, as this is on every sandbox's path.
func Root(ctx context.Context) string {
	program, err := exec.LookPath("go")
	if err != nil {
		return ""
	}
	if program, err = filepath.EvalSymlinks(program); err == nil {
		root := filepath.Dir(filepath.Dir(program))
		if _, err := os.Stat(filepath.Join(root, "pkg", "tool")); err == nil {
			return root
		}
	}
	out, _ := Run(ctx, nil, "env", "GOROOT")
	return strings.TrimSpace(string(out))
}
