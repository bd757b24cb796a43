package vminit

import (
	"context"
	"net"
	"path"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// mountFiles shows the sandbox's root, read-only, and fetches each part from the
// host when it is first used. So a machine starts as quickly on a large root as on a small one.
func mountFiles(open func() (net.Conn, error)) error {
	const inFlight = 8
	forGood := 365 * 24 * time.Hour
	asker := &asker{open: open, idle: make(chan net.Conn, inFlight)}
	for range inFlight {
		asker.idle <- nil
	}
	_, err := fs.Mount(link.SandboxDir, &file{asker: asker, path: "/", entry: link.Entry{Mode: syscall.S_IFDIR | 0o755}}, &fs.Options{
		EntryTimeout: &forGood, AttrTimeout: &forGood, NegativeTimeout: &forGood, NullPermissions: true,
		MountOptions: fuse.MountOptions{
			FsName: "caulk", AllowOther: true, DirectMountStrict: true, DirectMountFlags: syscall.MS_RDONLY | syscall.MS_NOSUID | syscall.MS_NODEV,
			Options: []string{"default_permissions"}, MaxWrite: link.MaxRead, DisableXAttrs: true, EnableSymlinkCaching: true, DisableSplice: true,
		},
	})
	return err
}

// asker keeps a few streams open, each for one question at a time.
type asker struct {
	open func() (net.Conn, error)
	idle chan net.Conn
}

func (a *asker) ask(question link.Question) (answer link.Answer, data []byte, _ syscall.Errno) {
	var err error
	stream := <-a.idle
	if stream == nil {
		stream, err = a.open()
	}
	if err == nil {
		err = wire.Send(stream, question)
	}
	if err == nil {
		answer, err = wire.Receive[link.Answer](stream, wire.MaxFromHost)
	}
	if err == nil && answer.Errno == 0 && question.Ask == link.Read {
		_, data, err = wire.ReadFrame(stream, link.MaxRead)
	}
	if err != nil {
		stream, answer.Errno = nil, uint32(syscall.EIO)
	}
	a.idle <- stream
	return answer, data, syscall.Errno(answer.Errno)
}

// file is a file, directory or symlink of the host's.
type file struct {
	fs.Inode
	asker *asker
	path  string
	entry link.Entry

	// listed spares the host a question for each entry of a directory that was read.
	listed sync.Map
}

var (
	_ fs.NodeLookuper   = (*file)(nil)
	_ fs.NodeReaddirer  = (*file)(nil)
	_ fs.NodeGetattrer  = (*file)(nil)
	_ fs.NodeReadlinker = (*file)(nil)
	_ fs.NodeOpener     = (*file)(nil)
	_ fs.NodeReader     = (*file)(nil)
)

func (f *file) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	if known := f.GetChild(name); known != nil {
		known.Operations().(*file).describe(&out.Attr)
		return known, 0
	}
	child := &file{asker: f.asker, path: path.Join(f.path, name)}
	if entry, found := f.listed.LoadAndDelete(name); found {
		child.entry = entry.(link.Entry)
	} else if answer, _, errno := f.asker.ask(link.Question{Ask: link.Stat, Path: []byte(child.path)}); errno != 0 {
		return nil, errno
	} else {
		child.entry = answer.Entries[0]
	}
	child.describe(&out.Attr)
	return f.NewInode(ctx, child, fs.StableAttr{Mode: child.entry.Mode & syscall.S_IFMT}), 0
}

func (f *file) Readdir(context.Context) (fs.DirStream, syscall.Errno) {
	answer, _, errno := f.asker.ask(link.Question{Ask: link.List, Path: []byte(f.path)})
	entries := make([]fuse.DirEntry, len(answer.Entries))
	for i, entry := range answer.Entries {
		f.listed.Store(string(entry.Name), entry)
		entries[i] = fuse.DirEntry{Name: string(entry.Name), Mode: entry.Mode}
	}
	return fs.NewListDirStream(entries), errno
}

func (f *file) describe(attr *fuse.Attr) {
	modified := time.Unix(0, f.entry.Modified)
	attr.Mode, attr.Size, attr.Nlink = f.entry.Mode, uint64(f.entry.Size), 1 //nolint:gosec // a size
	if attr.SetTimes(&modified, &modified, &modified); f.entry.Owned {
		attr.Owner = fuse.Owner{Uid: wire.UserID, Gid: wire.UserID}
	}
}

func (f *file) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	f.describe(&out.Attr)
	return 0
}

func (f *file) Readlink(context.Context) ([]byte, syscall.Errno) { return f.entry.Target, 0 }

// Open's answer has the kernel open files by itself from then on, and keep their pages.
func (f *file) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, 0, syscall.ENOSYS
}

func (f *file) Read(_ context.Context, _ fs.FileHandle, into []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	_, data, errno := f.asker.ask(link.Question{Ask: link.Read, Path: []byte(f.path), Offset: offset, Size: len(into)})
	return fuse.ReadResultData(data), errno
}
