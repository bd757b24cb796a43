package imagetest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Files are the contents of a layer by name. A name that ends in "/" makes a
// directory, "-> TARGET" a symbolic link and "=> TARGET" a hard link.
type Files map[string]string

// Layer is files, and the instruction that the image's history gives for them.
type Layer struct {
	Instruction string
	Files       Files
}

// ReadFiles returns the files and symbolic links below dir.
func ReadFiles(dir string) (Files, error) {
	files := Files{}
	return files, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != ".":
			files[name+"/"] = ""
		case entry.Type() == fs.ModeSymlink:
			files[name], err = os.Readlink(filepath.Join(dir, name))
			files[name] = "-> " + files[name]
		case !entry.IsDir():
			var content []byte
			content, err = os.ReadFile(filepath.Join(dir, name))
			files[name] = string(content)
		}
		return err
	})
}

// Tar returns the files as an archive, in the order of their names. All can be run.
func (f Files) Tar() ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		header, content := &tar.Header{Name: name, Mode: 0o755, Typeflag: tar.TypeReg}, f[name]
		switch {
		case strings.HasSuffix(name, "/"):
			header.Typeflag, content = tar.TypeDir, ""
		case strings.HasPrefix(content, "-> "):
			header.Typeflag, header.Linkname, content = tar.TypeSymlink, strings.TrimSpace(content[3:]), ""
		case strings.HasPrefix(content, "=> "):
			header.Typeflag, header.Linkname, content = tar.TypeLink, strings.TrimSpace(content[3:]), ""
		}
		header.Size = int64(len(content))
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(archive, content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// Scratch is an image without layers for an architecture; "" is this machine's.
func Scratch(architecture string) (v1.Image, error) {
	return mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: cmp.Or(architecture, runtime.GOARCH), RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}},
	})
}

// Build puts layers on base, which may be nil. One without files is only a line of history.
func Build(base v1.Image, layers ...Layer) (img v1.Image, err error) {
	if img = base; base == nil {
		img, err = Scratch("")
	}
	for i := 0; i < len(layers) && err == nil; i++ {
		added := mutate.Addendum{History: v1.History{CreatedBy: layers[i].Instruction, EmptyLayer: layers[i].Files == nil}}
		if layers[i].Files != nil {
			if added.Layer, err = layers[i].Files.layer(); err != nil {
				return nil, err
			}
		}
		img, err = mutate.Append(img, added)
	}
	return img, err
}

func (f Files) layer() (v1.Layer, error) {
	data, err := f.Tar()
	if err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }, tarball.WithCompressedCaching)
}

// Index makes a multi-platform index of images.
func Index(images ...v1.Image) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, img := range images {
		settings, err := img.ConfigFile()
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: settings.Platform()}})
	}
	return index, nil
}
