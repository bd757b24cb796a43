package kit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/cavaliergopher/cpio"

	"github.com/caulk-project/caulk/internal/text"
)

const blockBytes = 4096

// FindFormatter returns the program that makes disks.
func FindFormatter() (string, error) {
	for _, candidate := range []string{"mke2fs", "/usr/sbin/mke2fs", "/sbin/mke2fs"} {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, nil
		}
	}
	return "", errors.New("microvm isolation needs mke2fs, which is not installed; run `caulk doctor --install --isolation microvm`")
}

// format makes a sparse ext4 disk with the features that every kernel of the last years has, and no journal.
func format(ctx context.Context, path string, size int64, more ...string) error {
	program, err := FindFormatter()
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, size)); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, append(append([]string{
		"-q", "-F", "-t", "ext4", "-b", strconv.Itoa(blockBytes), "-I", "256", "-m", "0", "-E", "lazy_itable_init=1,nodiscard,num_backup_sb=0",
		"-O", "none,extent,huge_file,flex_bg,uninit_bg,dir_nlink,extra_isize,dir_index,filetype,ext_attr,large_file,sparse_super,sparse_super2",
	}, more...), path)...)
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("making a disk: %s (%w)", text.Line(string(said)), err)
	}
	return nil
}

// Scratch makes an empty disk that holds a little more than size bytes, so that reaching that size can be told.
func Scratch(ctx context.Context, path string, size int64) error {
	const bytesPerFile, leastRoom = 8192, 16 << 20
	return format(ctx, path, size+size/16+leastRoom, "-i", strconv.Itoa(bytesPerFile))
}

// diskOf makes a disk with the files of a directory.
func diskOf(ctx context.Context, dir, path string) error {
	var size, files int64
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil {
			size, files = size+info.Size()+2*blockBytes, files+1
		}
		return err
	})
	if err == nil {
		err = format(ctx, path, size+size/16+8<<20, "-N", strconv.FormatInt(files+256, 10), "-d", dir)
	}
	return errors.Join(err, os.Chmod(path, sharedMode))
}

// sharedMode lets a monitor that is another user open a file that it is handed. The directories above stay private.
const sharedMode = 0o644

func writeShared(path string, content []byte) error {
	return errors.Join(os.WriteFile(path, content, 0o600), os.Chmod(path, sharedMode))
}

func copyProgram(source, target string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(target)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(0o755), to.Close())
}

func writeInitramfs(path string, busybox []byte, index moduleIndex) error {
	modules, err := index.inOrder(forDisks)
	var content bytes.Buffer
	archive := cpio.NewWriter(&content)
	for _, dir := range []string{"dev", "system", "modules"} {
		err = errors.Join(err, archive.WriteHeader(&cpio.Header{Name: dir, Mode: cpio.TypeDir | 0o755}))
	}
	add := func(name string, data []byte) {
		headerErr := archive.WriteHeader(&cpio.Header{Name: name, Mode: cpio.TypeReg | 0o755, Size: int64(len(data))})
		_, writeErr := archive.Write(data)
		err = errors.Join(err, headerErr, writeErr)
	}
	add("init", []byte(initScript))
	add("busybox", busybox)
	for _, m := range modules {
		add("modules/"+m.file, m.content)
	}
	return errors.Join(err, archive.Close(), writeShared(path, content.Bytes()))
}

// DiskID returns the identifier that a disk got when it was made.
func DiskID(path string) (id [16]byte) {
	const inSuperblock = 1024 + 0x68
	if file, err := os.Open(path); err == nil {
		_, _ = file.ReadAt(id[:], inSuperblock) // a disk that cannot be read does not boot either
		_ = file.Close()
	}
	return id
}
