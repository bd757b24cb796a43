package advisory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/gotool"
)

// The Go security team's records, which arrive like any module: through the
// operator's proxy, and checked against the checksum database.
const vulnDBModule = "golang.org/x/vulndb"

type moduleAnswer struct {
	Version string
	Time    time.Time
	Zip     string
	Error   json.RawMessage
}

func fetchVulnDB(ctx context.Context, w io.Writer, have Origin) (Origin, error) {
	// The go command waits for ever on a proxy that stalls.
	ctx, cancel := context.WithTimeoutCause(ctx, 10*time.Minute, errors.New("it took more than ten minutes"))
	defer cancel()
	reach, err := withinPerimeter(ctx)
	if err != nil {
		return Origin{}, fmt.Errorf("fetching %s: %w", vulnDBModule, err)
	}
	cache, err := os.MkdirTemp("", "caulk-vulndb-")
	if err != nil {
		return Origin{}, err
	}
	defer func() { _ = disk.RemoveAll(cache) }()
	env := append(slices.Clip(reach), "GOMODCACHE="+cache)
	latest, err := askGo(ctx, env, "list", "-m", "-json", vulnDBModule+"@latest")
	if err != nil {
		return Origin{}, err
	}
	origin := Origin{Source: SourceVulnDB, Location: vulnDBModule + "@" + latest.Version}
	if have.Location == origin.Location {
		return origin, errUnchanged
	}
	downloaded, err := askGo(ctx, env, "mod", "download", "-json", origin.Location)
	if err != nil {
		return Origin{}, err
	}
	archive, err := os.Open(downloaded.Zip)
	if err != nil {
		return Origin{}, err
	}
	defer archive.Close()
	files, err := recordsInArchive(archive)
	if err != nil {
		return Origin{}, err
	}
	files = slices.DeleteFunc(files, func(f recordFile) bool { return !strings.HasPrefix(f.name, origin.Location+"/data/osv/") })
	for i := range files {
		files[i].modified = latest.Time
	}
	return origin, pack(ctx, w, files)
}

func askGo(ctx context.Context, env []string, args ...string) (moduleAnswer, error) {
	out, err := gotool.Run(ctx, env, args...)
	var answer moduleAnswer
	if err := cmp.Or(context.Cause(ctx), err, json.Unmarshal(out, &answer)); err != nil {
		return answer, fmt.Errorf("fetching %s: %w %s; check the network and GOPROXY, or pass --advisories DIR", vulnDBModule, err, answer.Error)
	}
	return answer, nil
}

// withinPerimeter returns the environment that keeps go, which connects by itself, to what caulk may reach.
// The proxy is then trusted for the checksum, as a mirror of OSV is.
func withinPerimeter(ctx context.Context) ([]string, error) {
	if !egress.HasPerimeter() {
		return nil, nil
	}
	env, err := gotool.ReadEnv(ctx)
	if err != nil {
		return nil, err
	}
	err = errors.New("GOPROXY names no proxy; name a mirror there, or use `caulk db import`")
	for _, proxy := range env.Proxies {
		if err = egress.CheckOwnURL(ctx, proxy.URL); err == nil {
			return []string{"GOPROXY=" + proxy.Written(), "GONOPROXY=none", "GOSUMDB=off"}, nil
		}
	}
	return nil, err
}
