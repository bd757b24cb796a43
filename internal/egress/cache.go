package egress

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/caulk-project/caulk/internal/disk"
)

const (
	cacheFormat   = "v1"
	maxCacheBytes = 2 << 30
)

// cache keeps files that never change, each as its media type, a newline and
// its content. Only the host's own complete downloads fill it. It is a
// courtesy: a file that cannot be kept is fetched again.
type cache struct {
	dir string
	// limit is for all files. None may take more than an eighth of it.
	limit int64
	added atomic.Int64
}

func newCache(dir string) *cache {
	if dir == "" {
		return nil
	}
	return &cache{dir: filepath.Join(dir, cacheFormat), limit: maxCacheBytes}
}

// entry is a file's place in a cache. The zero entry keeps nothing.
type entry struct {
	cache *cache
	path  string
}

func (c *cache) entryFor(rd read) entry {
	if c == nil || rd.Immutable == nil || rd.target.RawQuery != "" {
		return entry{}
	}
	if name, ok := rd.Below(rd.target); !ok || !rd.Immutable(name) {
		return entry{}
	}
	key := rd.target.String()
	if rd.Credential.IsSet() {
		key += "\n" + rd.Credential.Header()
	}
	return entry{c, filepath.Join(c.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))}
}

// serve answers from the cache, if it has the file.
func (e entry) serve(w http.ResponseWriter, r *http.Request) bool {
	if e.cache == nil {
		return false
	}
	f, err := os.Open(e.path)
	if err != nil {
		return false
	}
	defer f.Close()
	content := bufio.NewReader(f)
	info, statErr := f.Stat()
	mediaType, err := content.ReadString('\n')
	if err != nil || statErr != nil {
		return false
	}
	disk.Touch(e.path)
	w.Header().Set("Content-Type", strings.TrimSpace(mediaType))
	w.Header().Set("Content-Length", strconv.FormatInt(info.Size()-int64(len(mediaType)), 10))
	if r.Method == http.MethodGet {
		_, _ = io.Copy(w, content)
	}
	return true
}

// fill has download write the body of a response to w, and keeps a copy.
func (e entry) fill(w http.ResponseWriter, response *http.Response, download func(io.Writer) error) error {
	mediaType := w.Header().Get("Content-Type")
	// A body that ends with its connection may be cut, and a page in place of a file asks for a login.
	delimited := response.ContentLength >= 0 || len(response.TransferEncoding) > 0 || response.ProtoMajor > 1
	if e.cache == nil || response.Request.Method != http.MethodGet || !delimited || strings.HasPrefix(mediaType, "text/html") {
		return download(w)
	}
	f, err := disk.Partial(e.cache.dir)
	if err != nil {
		return download(w)
	}
	defer disk.Discard(f)
	kept := &boundedCopy{to: f, limit: e.cache.limit / 8}
	fmt.Fprintln(kept, mediaType)
	if err := download(io.MultiWriter(w, kept)); err != nil {
		return err
	}
	if !kept.spoilt && disk.Commit(f, e.path) == nil && e.cache.added.Add(kept.size) > e.cache.limit/8 {
		e.cache.trim()
	}
	return nil
}

// boundedCopy never fails the download that it copies.
type boundedCopy struct {
	to          io.Writer
	size, limit int64
	spoilt      bool
}

func (b *boundedCopy) Write(p []byte) (int, error) {
	b.size += int64(len(p))
	if b.spoilt = b.spoilt || b.size > b.limit; !b.spoilt {
		_, err := b.to.Write(p)
		b.spoilt = err != nil
	}
	return len(p), nil
}

// trim removes the files that were used longest ago, if the cache has grown past its limit.
func (c *cache) trim() {
	if c == nil || c.added.Swap(0) == 0 {
		return
	}
	disk.SweepPartials(c.dir)
	disk.Trim(c.dir, c.limit)
}
