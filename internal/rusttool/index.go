package rusttool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// defaultSource is cargo's name for its built-in registry.
const defaultSource = "crates-io"

// ErrNotSparse means that cargo's mirror is a git index or a directory.
var ErrNotSparse = errors.New("cargo's source replacement is not a sparse registry; give it a `sparse+https://` URL, or vendor the crates in the repository")

type source struct {
	ReplaceWith string `json:"replace-with"`
	Registry    string `json:"registry"`
}

// Mirror returns the index that replaces cargo's built-in one, without any
// login, or nil if none does.
func Mirror(ctx context.Context) (*url.URL, error) {
	sources, err := setting[map[string]source](ctx, "source")
	name := sources[defaultSource].ReplaceWith
	if err != nil || name == "" {
		return nil, err
	}
	for range sources { // bounds a cycle
		if next := sources[name].ReplaceWith; next != "" {
			name = next
		}
	}
	index := sources[name].Registry
	if _, isSource := sources[name]; !isSource {
		if index, err = setting[string](ctx, "registries."+name+".index"); err != nil {
			return nil, err
		}
	}
	index, isSparse := strings.CutPrefix(index, "sparse+")
	if !isSparse {
		return nil, ErrNotSparse
	}
	u, _, err := secret.SplitURL(index)
	if err != nil {
		return nil, fmt.Errorf("cargo's source replacement is %w", err)
	}
	return u, nil
}

// MirrorSettings returns a cargo configuration file that only selects a mirror.
// No environment variable can.
func MirrorSettings(mirror *url.URL) []byte {
	return fmt.Appendf(nil, "[source.%s]\nreplace-with = \"caulk-mirror\"\n\n[source.caulk-mirror]\nregistry = %q\n", defaultSource, "sparse+"+mirror.String())
}

// setting returns one key of cargo's configuration, or the zero value if it is not set.
func setting[T any](ctx context.Context, key string) (value T, _ error) {
	// A stable cargo has this command too, behind the variable.
	out, err := run(ctx, []string{"RUSTC_BOOTSTRAP=1"}, "cargo", "-Zunstable-options", "config", "get", "--format", "json-value", key)
	if err != nil {
		if strings.Contains(err.Error(), "is not set") {
			return value, nil
		}
		return value, err
	}
	if err := json.Unmarshal(out, &value); err != nil {
		return value, fmt.Errorf("reading cargo's setting %s: %w", key, err)
	}
	return value, nil
}

// Index returns the sparse index that cargo takes crates from.
func Index(ctx context.Context) (*url.URL, error) {
	if mirror, err := Mirror(ctx); mirror != nil || err != nil {
		return mirror, err
	}
	return builtInIndex(ctx)
}

var failedDownload = text.Pattern("`(https://[^`]+/)config\\.json`")

// builtInIndex puts cargo behind a proxy that refuses everything. No command
// prints the built-in index, but the complaint does.
func builtInIndex(ctx context.Context) (*url.URL, error) {
	home, err := os.MkdirTemp("", "caulk-cargo-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	proxy := &http.Server{Handler: http.NotFoundHandler(), ReadHeaderTimeout: time.Minute}
	defer proxy.Close()
	go func() { _ = proxy.Serve(listener) }()
	_, complaint := run(ctx, []string{
		"CARGO_HOME=" + home, "CARGO_HTTP_PROXY=http://" + listener.Addr().String(), "no_proxy=", "NO_PROXY=",
		"CARGO_NET_RETRY=0", "CARGO_NET_OFFLINE=false", "CARGO_REGISTRIES_CRATES_IO_PROTOCOL=sparse",
	}, "cargo", "install", "--registry", defaultSource, "_")
	match := failedDownload().FindStringSubmatch(fmt.Sprint(complaint))
	if match == nil {
		return nil, errors.Join(errors.New("cargo did not say which index it uses; name the hosts with --allow"), complaint)
	}
	return url.Parse(match[1])
}
