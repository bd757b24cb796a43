package contents

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxTextBytes     = 256 << 20
	maxLineBytes     = 1 << 20
	maxMetadataBytes = 4 << 20
	maxSpooledBytes  = 2 << 30
	maxInMemoryBytes = 4 << 20
)

// format is a kind of file that its name gives away.
type format struct {
	kind  finding.Kind
	parse func(input) (file, error)
}

func formatOf(name string) (format, bool) {
	dir, base := path.Split(name)
	switch extension := strings.ToLower(path.Ext(base)); {
	case dir == "var/lib/dpkg/info/" && extension == ".list", dir == "var/lib/dpkg/status.d/" && extension == ".md5sums":
		return format{finding.Deb, parseDpkgFiles}, true
	case name == "var/lib/dpkg/status", dir == "var/lib/dpkg/status.d/":
		return format{finding.Deb, parseDpkg}, true
	case unmerged(name) == "lib/apk/db/installed":
		return format{finding.APK, parseAPK}, true
	case slices.Contains([]string{"var/lib/rpm/", "usr/lib/sysimage/rpm/", "usr/share/rpm/"}, dir):
		if base == "rpmdb.sqlite-wal" {
			return format{finding.RPM, refuseJournal}, true
		}
		return format{finding.RPM, parseRPM}, base == "rpmdb.sqlite" || base == "Packages" || base == "Packages.db"
	case isOSRelease(name):
		return format{parse: parseOSRelease}, true
	case base == "package.json":
		return format{finding.Library, parseNodeModule}, isNodeModule(dir)
	case base == "METADATA" && strings.HasSuffix(dir, ".dist-info/"), extension == ".egg-info",
		base == "PKG-INFO" && (strings.HasSuffix(dir, ".egg-info/") || strings.HasSuffix(dir, "/EGG-INFO/")):
		return format{finding.Library, parsePython}, true
	case isJar(base):
		return format{finding.Library, parseJar}, true
	}
	return format{}, false
}

// input is a file that can be read once.
type input struct {
	name    string
	content io.Reader
	size    int64
	spool   *spool
}

func (in input) within(limit int64) error {
	if in.size < 0 || in.size > limit {
		return fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return nil
}

func (in input) readAll() ([]byte, error) {
	if err := in.within(maxMetadataBytes); err != nil {
		return nil, err
	}
	data := make([]byte, in.size)
	_, err := io.ReadFull(in.content, data)
	return data, err
}

// eachLine gives lines without their endings, until read returns false.
func (in input) eachLine(read func(line string) bool) error {
	if err := in.within(maxTextBytes); err != nil {
		return err
	}
	lines := bufio.NewScanner(in.content)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() && read(strings.TrimPrefix(lines.Text(), text.BOM)) { //nolint:revive // the condition does the work
	}
	return lines.Err()
}

// spool gives random access to what is streamed: in memory, or in a file without a name.
type spool struct {
	// failure is the machine's, and must not be kept as a fact about a layer.
	failure error
}

func (in input) seekable(use func(io.ReaderAt) error) error {
	if in.size <= maxInMemoryBytes {
		data, err := in.readAll()
		if err != nil {
			return err
		}
		return use(bytes.NewReader(data))
	}
	if err := in.within(maxSpooledBytes); err != nil {
		return err
	}
	f, err := os.CreateTemp("", "caulk-layer-")
	if err != nil {
		in.spool.failure = err
		return err
	}
	defer f.Close()
	_ = os.Remove(f.Name())
	content := &source{Reader: in.content, cancelled: func() error { return nil }}
	if _, err := io.Copy(f, io.LimitReader(content, in.size)); err != nil {
		if content.failure == nil {
			in.spool.failure = err
		}
		return err
	}
	return use(f)
}
