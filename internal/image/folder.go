package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
)

const (
	maxArchiveBytes   = 64 << 30
	maxArchiveEntries = 100_000
)

// folder is the files of a directory, or of a tar archive that is read in place.
type folder struct {
	open  func(name string) (content io.ReadCloser, size int64, err error)
	close func()
}

func (f folder) has(name string) bool {
	content, _, err := f.open(name)
	return err == nil && content.Close() == nil
}

func (f folder) read(name string) ([]byte, error) {
	content, size, err := f.open(name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if size > maxJSONBytes {
		return nil, fmt.Errorf("%.100q exceeds the limit of %d MiB", name, maxJSONBytes>>20)
	}
	return io.ReadAll(io.LimitReader(content, size))
}

func openFolder(name string) (folder, error) {
	info, err := os.Stat(name)
	if err != nil {
		return folder{}, err
	}
	if info.IsDir() {
		return openDirectory(name)
	}
	file, err := openSeekable(name, info)
	if err != nil {
		return folder{}, err
	}
	archive, err := openArchive(file)
	if err != nil {
		_ = file.Close()
		return folder{}, fmt.Errorf("it is not a whole tar archive: %w", err)
	}
	return archive, nil
}

func openDirectory(dir string) (folder, error) {
	root, err := os.OpenRoot(dir)
	return folder{close: func() { _ = root.Close() }, open: func(name string) (io.ReadCloser, int64, error) {
		info, err := root.Stat(name)
		if err != nil {
			return nil, 0, err
		}
		if !info.Mode().IsRegular() {
			return nil, 0, fmt.Errorf("%.100q is not a plain file", name)
		}
		file, err := root.Open(name)
		return file, info.Size(), err
	}}, err
}

// openSeekable copies a pipe or a compressed archive into a file without a name.
func openSeekable(name string, info fs.FileInfo) (*os.File, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	start := make([]byte, len(zstdMagic))
	if n, _ := file.ReadAt(start, 0); info.Mode().IsRegular() && !isCompressed(start[:n]) {
		return file, nil
	}
	defer file.Close()
	content, err := Decompress(file)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	plain, err := os.CreateTemp("", "caulk-image-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(plain.Name())
	size, err := io.Copy(plain, io.LimitReader(content, maxArchiveBytes+1))
	if size > maxArchiveBytes {
		err = fmt.Errorf("it exceeds the limit of %d GiB", maxArchiveBytes>>30)
	}
	if _, seekErr := plain.Seek(0, io.SeekStart); err != nil || seekErr != nil {
		return nil, errors.Join(err, seekErr, plain.Close())
	}
	return plain, nil
}

func openArchive(file *os.File) (folder, error) {
	type extent struct{ offset, size int64 }
	extents, links := map[string]extent{}, map[string]string{}
	for archive, entries := tar.NewReader(file), 0; ; entries++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return folder{}, err
		}
		if entries > maxArchiveEntries {
			return folder{}, fmt.Errorf("it has more than %d entries", maxArchiveEntries)
		}
		switch name := path.Clean("/" + header.Name); header.Typeflag {
		case tar.TypeSymlink: // Docker saves a repeated layer so
			links[name] = path.Clean(path.Dir(name) + "/" + header.Linkname)
		case tar.TypeLink:
			links[name] = path.Clean("/" + header.Linkname)
		case tar.TypeReg:
			offset, err := file.Seek(0, io.SeekCurrent)
			if err != nil {
				return folder{}, err
			}
			extents[name] = extent{offset, header.Size}
		}
	}
	return folder{close: func() { _ = file.Close() }, open: func(name string) (io.ReadCloser, int64, error) {
		found, ok := extents[path.Join("/", name)]
		if !ok {
			found, ok = extents[links[path.Join("/", name)]]
		}
		if !ok {
			return nil, 0, fmt.Errorf("%.100q: %w", name, fs.ErrNotExist)
		}
		return io.NopCloser(io.NewSectionReader(file, found.offset, found.size)), found.size, nil
	}}, nil
}

func isTar(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	content, err := Decompress(file)
	if err != nil {
		return false
	}
	defer content.Close()
	_, err = tar.NewReader(content).Next()
	return err == nil
}
