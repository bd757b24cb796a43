// Package rpmdb reads the installed packages from rpm's three kinds of database.
// It only walks their pages, which costs far less than a database engine would.
package rpmdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"strconv"
	"strings"
)

const (
	maxHeaderBytes = 64 << 20
	maxPathBytes   = 4096
)

// The tags of a package's header.
const (
	tagName       = 1000
	tagVersion    = 1001
	tagRelease    = 1002
	tagEpoch      = 1003
	tagSourceRPM  = 1044
	tagDirIndexes = 1116
	tagBaseNames  = 1117
	tagDirNames   = 1118
)

var errDamaged = errors.New("the rpm database is damaged")

// Package is an installed package.
type Package struct {
	Name  string
	Epoch int
	// Version is VERSION-RELEASE.
	Version   string
	SourceRPM string
	Files     iter.Seq[string]
}

// Source splits SourceRPM into a name and VERSION-RELEASE. Both are empty if it has no such form.
func (p Package) Source() (name, version string) {
	whole := strings.TrimSuffix(strings.TrimSuffix(p.SourceRPM, ".src.rpm"), ".nosrc.rpm")
	dash := strings.LastIndexByte(whole[:max(strings.LastIndexByte(whole, '-'), 0)], '-')
	if dash <= 0 {
		return "", ""
	}
	return whole[:dash], whole[dash+1:]
}

// WithEpoch writes a version as rpm does.
func WithEpoch(epoch int, version string) string {
	if epoch == 0 {
		return version
	}
	return strconv.Itoa(epoch) + ":" + version
}

// database reads a file, but no more in all than three times its size. That ends
// every loop of pages, and keeps the work linear.
type database struct {
	content io.ReaderAt
	left    int64
	header  func([]byte) error
}

func (d *database) spend(size int64) error {
	if d.left -= size; size < 0 || size > maxHeaderBytes || d.left < 0 {
		return errDamaged
	}
	return nil
}

func (d *database) read(offset, size int64) ([]byte, error) {
	if err := d.spend(size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if n, _ := d.content.ReadAt(data, offset); n < len(data) {
		return nil, errDamaged
	}
	return data, nil
}

// Read calls visit for each package of an SQLite, Berkeley DB or NDB database.
func Read(content io.ReaderAt, size int64, visit func(Package) error) error {
	d := &database{content: content, left: 3 * size, header: func(data []byte) error {
		p, err := parseHeader(data)
		if err != nil {
			return err
		}
		return visit(p)
	}}
	start, err := d.read(0, 100)
	switch {
	case err != nil:
		return err
	case bytes.HasPrefix(start, []byte("SQLite format 3\x00")):
		return d.readSQLite(start)
	case bytes.HasPrefix(start, []byte("RpmP")):
		return d.readNDB(start)
	case binary.LittleEndian.Uint32(start[12:]) == hashMagic:
		return d.readBerkeley(start, binary.LittleEndian)
	case binary.BigEndian.Uint32(start[12:]) == hashMagic:
		return d.readBerkeley(start, binary.BigEndian)
	}
	return errors.New("it is not an rpm database of a known kind")
}

// field is the data from a tag's value on, and the number of its elements.
type field struct {
	data  []byte
	count uint32
}

func (f field) text() string {
	value, _, _ := bytes.Cut(f.data, []byte{0})
	return string(value)
}

func (f field) texts() []string {
	var values []string
	for rest := f.data; len(rest) > 0 && int64(len(values)) < int64(f.count); {
		var value []byte
		value, rest, _ = bytes.Cut(rest, []byte{0})
		values = append(values, string(value[:min(len(value), maxPathBytes)]))
	}
	return values
}

func (f field) number(i int) int {
	if len(f.data) < 4*i+4 {
		return 0
	}
	return int(binary.BigEndian.Uint32(f.data[4*i:]))
}

func parseHeader(data []byte) (Package, error) {
	const entryBytes = 16
	if len(data) < 8 || int64(binary.BigEndian.Uint32(data))*entryBytes > int64(len(data)-8) {
		return Package{}, errDamaged
	}
	end := 8 + int(binary.BigEndian.Uint32(data))*entryBytes
	fields, values := map[uint32]field{}, data[end:]
	for entries := data[8:end]; len(entries) > 0; entries = entries[entryBytes:] {
		tag, offset := binary.BigEndian.Uint32(entries), int64(binary.BigEndian.Uint32(entries[8:]))
		if tag >= tagName && tag <= tagDirNames && offset < int64(len(values)) {
			fields[tag] = field{values[offset:], binary.BigEndian.Uint32(entries[12:])}
		}
	}
	p := Package{
		Name: fields[tagName].text(), Epoch: fields[tagEpoch].number(0), SourceRPM: fields[tagSourceRPM].text(),
		Version: fields[tagVersion].text() + "-" + fields[tagRelease].text(),
	}
	if p.Name == "" {
		return Package{}, errDamaged
	}
	p.Files = func(yield func(string) bool) {
		dirs := fields[tagDirNames].texts()
		for i, base := range fields[tagBaseNames].texts() {
			if dir := fields[tagDirIndexes].number(i); dir < len(dirs) && !yield(dirs[dir]+base) {
				return
			}
		}
	}
	return p, nil
}
