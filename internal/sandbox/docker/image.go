package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

const imageLabel = "caulk.skeleton"

// imageFor returns an image with a root's mount points and links, and no program. The engine pulls nothing.
func (e Engine) imageFor(ctx context.Context, root driver.Root) (string, error) {
	dir, err := driver.EnsureSkeleton(e.Skeletons, root)
	if err != nil {
		return "", err
	}
	name := "localhost/caulk-skeleton:" + filepath.Base(dir)
	if _, err := e.run(ctx, nil, "image", "inspect", "--format", "{{.Id}}", name); err == nil {
		return name, nil
	}
	archive, err := pack(dir)
	if err == nil {
		_, err = e.run(ctx, archive, "import", "--change", "LABEL "+imageLabel+"=1", "-", name)
	}
	if err != nil {
		return "", fmt.Errorf("giving %s an empty image: %w", e.name(), err)
	}
	return name, nil
}

func pack(dir string) (*bytes.Buffer, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		header := &tar.Header{Name: "." + name[len(dir):], Mode: 0o755, Typeflag: tar.TypeDir}
		if entry.Type() == fs.ModeSymlink {
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = os.Readlink(name)
		} else if !entry.IsDir() {
			content, err = os.ReadFile(name) //nolint:gosec // caulk alone writes there
			header.Typeflag, header.Mode, header.Size = tar.TypeReg, 0o644, int64(len(content))
		}
		if err := errors.Join(err, archive.WriteHeader(header)); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	return &packed, errors.Join(err, archive.Close())
}

// RemoveImages deletes the images that caulk made, and that no container uses.
func (e Engine) RemoveImages(ctx context.Context) error {
	_, err := e.run(ctx, nil, "image", "prune", "--all", "--force", "--filter", "label="+imageLabel)
	return err
}
