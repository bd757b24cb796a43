package tree

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits bound a tree that comes from outside.
type Limits struct {
	Files int
	Bytes int64
}

// SourceLimits bound a project, and EditLimits what a sandbox or a diff may
// change in it. Edits are held in memory.
var (
	SourceLimits = Limits{Files: 500_000, Bytes: 8 << 30}
	EditLimits   = Limits{Files: 100_000, Bytes: 512 << 20}
)

// Take counts one file against what is left of the limits.
func (l *Limits) Take(size int64) bool {
	l.Files--
	l.Bytes -= size
	return l.Files >= 0 && l.Bytes >= 0 && size >= 0
}

func (l Limits) String() string {
	return fmt.Sprintf("%s files and %s", humanize.Comma(int64(l.Files)), humanize.IBytes(uint64(max(l.Bytes, 0))))
}

// deletionRecord marks a tar entry that stands for a deleted path.
const deletionRecord = "CAULK.deleted"

// Edits returns the edits that create t from nothing.
func (t Tree) Edits() Edits {
	edits := make(Edits, len(t.files))
	for name, f := range t.files {
		edits[name] = f
	}
	return edits
}

// WriteTar writes the edits as a tar stream, deletions first so that a file
// can take the place of a directory.
func (e Edits) WriteTar(w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	archive := tar.NewWriter(buffered)
	paths := e.Paths()
	for _, deletions := range []bool{true, false} {
		for _, name := range paths {
			if (e[name] == nil) != deletions {
				continue
			}
			if err := writeEntry(archive, name, e[name]); err != nil {
				return fmt.Errorf("copying %s: %w", name, err)
			}
		}
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

func writeEntry(archive *tar.Writer, name string, f *File) error {
	if f == nil {
		return archive.WriteHeader(&tar.Header{Name: name, PAXRecords: map[string]string{deletionRecord: "1"}})
	}
	header := &tar.Header{Name: name, Mode: int64(f.Mode & 0o777), ModTime: f.modified.Truncate(time.Second)}
	if f.Mode == Symlink {
		target, err := f.Bytes()
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
		return archive.WriteHeader(header)
	}
	header.Size = f.Size
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	return f.copyTo(archive)
}

// eachEntry checks every entry of an untrusted tar stream and hands it to
// visit, as nil for a deletion. A regular file can be read only until visit returns.
func eachEntry(r io.Reader, limits Limits, visit func(name string, f *File) error) error {
	archive := tar.NewReader(r)
	left := limits
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if !left.Take(header.Size + int64(len(header.Name)+len(header.Linkname))) {
			return fmt.Errorf("more than the limit of %s", limits)
		}
		f, err := entryFile(header, archive)
		if err != nil {
			return err
		}
		if err := visit(header.Name, f); err != nil {
			return err
		}
	}
}

func entryFile(header *tar.Header, content io.Reader) (*File, error) {
	const setID = 0o6000
	if err := CheckPath(header.Name); err != nil {
		return nil, err
	}
	switch {
	case header.PAXRecords[deletionRecord] != "":
		return nil, nil
	case header.Mode&setID != 0:
		return nil, fmt.Errorf("%q is a set-id file", header.Name)
	case header.Typeflag == tar.TypeSymlink:
		return NewFile(Symlink, []byte(header.Linkname)), nil
	case header.Typeflag != tar.TypeReg:
		return nil, fmt.Errorf("%q is neither a regular file nor a symlink", header.Name)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(content), nil }
	return newFile(modeOf(header.FileInfo().Mode()), header.Size, header.ModTime, open), nil
}

// ReadEdits reads an untrusted stream from WriteTar into memory.
func ReadEdits(r io.Reader, limits Limits) (Edits, error) {
	edits := Edits{}
	err := eachEntry(r, limits, func(name string, f *File) error {
		if f != nil {
			data, err := f.Bytes()
			if err != nil {
				return err
			}
			f = NewFile(f.Mode, data)
		}
		edits[name] = f
		return nil
	})
	return edits, err
}

// Extract carries out a stream from WriteTar below root.
func Extract(r io.Reader, root *os.Root) error {
	writer := dirWriter{root: root}
	defer writer.close()
	return eachEntry(r, SourceLimits, writer.put)
}

// FromArchive indexes a file that WriteTar wrote. The tree reads from it for
// as long as it stays open.
func FromArchive(archive *os.File) (Tree, error) {
	edits := Edits{}
	err := eachEntry(archive, SourceLimits, func(name string, f *File) error {
		edits[name] = f
		if f == nil || f.Mode == Symlink {
			return nil
		}
		offset, err := archive.Seek(0, io.SeekCurrent)
		f.open = func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(archive, offset, f.Size)), nil
		}
		return err
	})
	if err != nil {
		return Tree{}, fmt.Errorf("%s is damaged: %w", archive.Name(), err)
	}
	return Tree{}.With(edits)
}
