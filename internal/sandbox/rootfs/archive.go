package rootfs

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
)

const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// AddLayer lays an uncompressed OCI layer over the root. It reads r to its end,
// where a digest is checked.
func (d *Dir) AddLayer(r io.Reader) error {
	l := layer{Dir: d, own: map[[sha256.Size]byte]bool{}}
	return d.unpackWhole(r, l.add)
}

// AddPackage adds the files of a Debian package. As with dpkg, a symlink to a
// directory stays where the package has a directory.
func (d *Dir) AddPackage(r io.Reader) error {
	return d.unpackWhole(r, func(at string, header *tar.Header, content io.Reader) error {
		if header.Typeflag == tar.TypeDir {
			if info, err := d.Stat(at); err == nil && info.IsDir() {
				return nil
			}
		}
		return d.add(at, header, content)
	})
}

// AddFiles adds what a sandbox wrote, with its permissions. It reads nothing of r beyond the archive.
func (d *Dir) AddFiles(r io.Reader) error {
	return d.unpack(r, func(at string, header *tar.Header, content io.Reader) error {
		mode := header.FileInfo().Mode().Perm()
		switch err := d.add(at, header, content); {
		case err != nil:
			return err
		case header.Typeflag == tar.TypeDir:
			return d.root.Chmod(at, mode|0o700)
		case header.Typeflag == tar.TypeReg:
			return d.root.Chmod(at, mode)
		}
		return nil
	})
}

// metered charges what is read, so that headers and dropped entries count too.
type metered struct {
	io.Reader
	dir *Dir
	// prepaid is how many of the next bytes have been charged.
	prepaid int64
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	covered := min(int64(n), m.prepaid)
	m.prepaid -= covered
	if excess := m.dir.charge(int64(n)-covered, 0); excess != nil {
		return 0, excess
	}
	return n, err
}

type adder func(at string, header *tar.Header, content io.Reader) error

func (d *Dir) unpackWhole(r io.Reader, add adder) error {
	err := d.unpack(r, add)
	if err == nil {
		_, err = io.Copy(io.Discard, &metered{Reader: r, dir: d})
	}
	return err
}

func (d *Dir) unpack(r io.Reader, add adder) error {
	stream := &metered{Reader: r, dir: d}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		at, err := d.locate(header.Name)
		if err != nil {
			return err
		}
		// A sparse file is larger than its bytes in the stream, so its size is charged ahead.
		stream.prepaid = max(header.Size, 0)
		if err := d.charge(stream.prepaid, 0); err != nil {
			return err
		}
		if err := add(at, header, archive); err != nil {
			return err
		}
	}
}

// add drops devices and FIFOs.
func (d *Dir) add(at string, header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return d.mkdir(at)
	case tar.TypeReg, tar.TypeGNUSparse:
		return d.create(at, content, header.Mode&0o111 != 0, header.ModTime)
	case tar.TypeSymlink:
		return d.symlink(at, header.Linkname)
	case tar.TypeLink:
		return d.hardLink(at, header)
	}
	return nil
}

func (d *Dir) hardLink(at string, header *tar.Header) error {
	original, err := d.locate(header.Linkname)
	if err != nil || original == at {
		return err
	}
	if target, err := d.root.Readlink(original); err == nil {
		return d.symlink(at, target)
	}
	if err := d.vacate(at); err != nil {
		return err
	}
	if info, err := d.root.Lstat(original); err != nil || !info.Mode().IsRegular() {
		return refusal(header.Name, "is a hard link to a file that it does not have")
	}
	return d.root.Link(original, at)
}

// layer knows its own paths, since whiteouts hide only those of lower layers.
// They are hashed to bound memory.
type layer struct {
	*Dir
	own map[[sha256.Size]byte]bool
}

func (l layer) add(at string, header *tar.Header, content io.Reader) error {
	dir, base := path.Dir(at), path.Base(at)
	hidden, isWhiteout := strings.CutPrefix(base, whiteoutPrefix)
	if !isWhiteout {
		for name := at; name != "."; name = path.Dir(name) {
			l.own[sha256.Sum256([]byte(name))] = true
		}
		if len(l.own) > l.limits.Entries { // dropped entries are charged nowhere else
			return l.charge(0, len(l.own))
		}
		return l.Dir.add(at, header, content)
	}
	switch {
	case base == opaqueWhiteout:
		return l.hideBelow(dir)
	case hidden == "" || hidden == "." || hidden == "..":
		return refusal(header.Name, "is a whiteout for no file")
	}
	return l.hide(path.Join(dir, hidden))
}

func (l layer) hide(at string) error {
	if _, err := l.root.Lstat(at); err != nil {
		return nil //nolint:nilerr // there is nothing to hide
	}
	if l.own[sha256.Sum256([]byte(at))] {
		return l.hideBelow(at)
	}
	return l.root.RemoveAll(at)
}

func (l layer) hideBelow(dir string) error {
	if info, err := l.root.Lstat(dir); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // there is nothing to hide
	}
	entries, err := fs.ReadDir(l.root.FS(), dir)
	// Looking is charged too, or repeated whiteouts could take for ever.
	if err := errors.Join(err, l.charge(0, len(entries))); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := l.hide(path.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
