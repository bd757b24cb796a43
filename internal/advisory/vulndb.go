package advisory

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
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
	cache, err := os.MkdirTemp("", "caulk-vulndb-")
	if err != nil {
		return Origin{}, err
	}
	defer func() { _ = disk.RemoveAll(cache) }()
	latest, err := askGo(ctx, cache, "list", "-m", "-json", vulnDBModule+"@latest")
	if err != nil {
		return Origin{}, err
	}
	origin := Origin{Source: SourceVulnDB, Location: vulnDBModule + "@" + latest.Version}
	if have.Location == origin.Location {
		return origin, errUnchanged
	}
	downloaded, err := askGo(ctx, cache, "mod", "download", "-json", origin.Location)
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

func askGo(ctx context.Context, cache string, args ...string) (moduleAnswer, error) {
	out, err := gotool.Run(ctx, []string{"GOMODCACHE=" + cache}, args...)
	var answer moduleAnswer
	if err := cmp.Or(err, json.Unmarshal(out, &answer)); err != nil {
		return answer, fmt.Errorf("fetching %s: %w %s; check the network and GOPROXY, or pass --advisories DIR", vulnDBModule, err, answer.Error)
	}
	return answer, nil
}
