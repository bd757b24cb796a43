package vm

import (
	"errors"
	"io"
	"maps"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/yamux"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const (
	maxQuestionBytes = 8 << 10
	// maxStreams bounds the host's memory. A machine that keeps to the protocol has about ten.
	maxStreams = 32
)

// share answers a machine's questions about its sandbox's root. It can only
// read, and shows just what a container with the same root would see.
type share struct{ top *node }

// node is a path that the root names. One with no content is a directory.
type node struct {
	children map[string]*node
	// source is the host's file or directory that is mounted here.
	source string
	isFile bool
	data   []byte
	link   string
}

func newShare(root driver.Root) share {
	s := share{&node{}}
	for _, dir := range []string{"/proc", "/dev", link.SystemDir, link.ToolsDir} {
		s.place(dir)
	}
	s.place(link.DockerSocket).isFile = true
	for name, data := range root.Files {
		*s.place(name) = node{isFile: true, data: data}
	}
	for name, target := range root.Links {
		*s.place(name) = node{link: target}
	}
	for _, mount := range root.Mounts {
		*s.place(mount.Target) = node{source: mount.Source}
	}
	return s
}

func elements(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

func (s share) place(name string) *node {
	n := s.top
	for _, element := range elements(name) {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[element] == nil {
			n.children[element] = &node{}
		}
		n = n.children[element]
	}
	return n
}

// find returns a path's node, if it has one, and its place below the innermost mount, if there is one.
func (s share) find(name string) (n *node, below hostFile) {
	n = s.top
	for _, element := range elements(name) {
		if below.path = append(below.path, element); n != nil {
			n = n.children[element]
		}
		if n != nil && (n.source != "" || n.isFile || n.link != "") {
			below = hostFile{source: n.source}
		}
	}
	return n, below
}

func (s share) serve(session *yamux.Session) {
	var streams sync.WaitGroup
	defer streams.Wait()
	for {
		stream, err := session.Accept()
		if err != nil {
			return
		}
		if session.NumStreams() > maxStreams { // which counts those that are only half closed
			_ = session.Close()
		}
		streams.Go(func() { s.answerAll(stream) })
	}
}

func (s share) answerAll(stream net.Conn) {
	defer stream.Close()
	for {
		question, err := wire.Receive[link.Question](stream, maxQuestionBytes)
		if err != nil {
			return
		}
		answer, data := s.answer(question)
		if err = wire.Send(stream, answer); err == nil && question.Ask == link.Read && answer.Errno == 0 {
			err = wire.WriteFrame(stream, wire.Stdout, data)
		}
		if err != nil {
			return
		}
	}
}

func (s share) answer(question link.Question) (answer link.Answer, data []byte) {
	var err error
	switch name := string(question.Path); {
	case !path.IsAbs(name) || path.Clean(name) != name || question.Offset < 0 || question.Size < 0 || question.Size > link.MaxRead:
		err = syscall.EINVAL
	case question.Ask == link.Stat:
		answer.Entries = make([]link.Entry, 1)
		answer.Entries[0], err = s.stat(name)
	case question.Ask == link.List:
		answer.Entries, err = s.list(name)
	default:
		data, err = s.read(name, question.Offset, question.Size)
	}
	if err == nil {
		return answer, data
	}
	errno, isErrno := errors.AsType[syscall.Errno](err)
	if !isErrno {
		errno = syscall.EIO
	}
	return link.Answer{Errno: uint32(errno)}, nil
}

func (s share) stat(name string) (link.Entry, error) {
	switch n, below := s.find(name); {
	case n != nil && n.isFile:
		return link.Entry{Mode: syscall.S_IFREG | 0o644, Size: int64(len(n.data))}, nil
	case n != nil && n.link != "":
		return link.Entry{Mode: syscall.S_IFLNK | 0o777, Size: int64(len(n.link)), Target: []byte(n.link)}, nil
	case n != nil && n.source == "":
		return link.Entry{Mode: syscall.S_IFDIR | 0o755}, nil
	default:
		return below.stat()
	}
}

func (s share) list(name string) ([]link.Entry, error) {
	n, below := s.find(name)
	entries, err := below.list()
	if n == nil || err != nil && (n.source != "" || errors.Is(err, syscall.EOVERFLOW)) {
		return entries, err
	}
	entries = slices.DeleteFunc(entries, func(e link.Entry) bool { return n.children[string(e.Name)] != nil })
	for _, child := range slices.Sorted(maps.Keys(n.children)) {
		if entry, err := s.stat(path.Join(name, child)); err == nil {
			entry.Name = []byte(child)
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func (s share) read(name string, offset int64, size int) ([]byte, error) {
	n, below := s.find(name)
	if n != nil && n.isFile {
		data := n.data[min(offset, int64(len(n.data))):]
		return data[:min(size, len(data))], nil
	}
	file, err := below.open(syscall.S_IFREG, mayRead)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, size)
	if size, err = file.ReadAt(data, offset); errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:size], err
}
