package apt

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	"github.com/caulk-project/caulk/internal/sandbox/rootfs"
	"github.com/caulk-project/caulk/internal/text"
)

// MergeUsr gives an empty root the links into /usr that packages expect.
func MergeUsr(root *rootfs.Dir) (err error) {
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		err = errors.Join(err, root.Mkdir("usr/"+dir), root.Symlink(dir, "usr/"+dir))
	}
	return err
}

// Unpack adds the files of a .deb file to a root.
func Unpack(ctx context.Context, root *rootfs.Dir, file string) error {
	cmd := exec.CommandContext(ctx, "dpkg-deb", "--fsys-tarfile", file)
	var complaint text.Excerpt
	cmd.Stderr = &complaint
	content, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err = root.AddPackage(content)
	_ = content.Close() // ends dpkg-deb if unpacking gave up
	if failure := cmd.Wait(); err == nil && failure != nil {
		return fmt.Errorf("%s (%w)", complaint.String(), failure)
	}
	return err
}
