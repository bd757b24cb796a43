package vm

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// exported is what a machine sends. Content that starts with "-> " makes a link.
func exported(t *testing.T, removed []string, files ...string) *bytes.Buffer {
	t.Helper()
	var stream bytes.Buffer
	var names [][]byte
	for _, name := range removed {
		names = append(names, []byte(name))
	}
	must(t, wire.Send(&stream, names))
	archive := tar.NewWriter(&stream)
	for pair := range slices.Chunk(files, 2) {
		header, content := &tar.Header{Name: pair[0], Mode: 0o6755, Typeflag: tar.TypeReg, Size: int64(len(pair[1]))}, pair[1]
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			header.Typeflag, header.Linkname, header.Size, content = tar.TypeSymlink, target, 0, ""
		}
		must(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(content))
		must(t, err)
	}
	must(t, errors.Join(archive.Close(), wire.Send(&stream, wire.Reply{})))
	return &stream
}

func TestNothingThatAMachineSendsLeadsOutOfItsDirectory(t *testing.T) {
	dir := planted(t, map[string]string{"outside/kept": "kept", "cache/door": "-> ../outside", "cache/old": "old", "cache/dir/stays": "stays"})
	take := func(stream io.Reader) error { return receive(stream, dir+"/incoming", dir+"/cache", 1<<20) }
	if take(exported(t, []string{"door/kept"})) == nil || take(exported(t, []string{"../outside/kept"})) == nil {
		t.Error("a removal led outside")
	}
	whole := exported(t, []string{"old"}, "new", "new")
	if take(io.LimitReader(whole, int64(whole.Len()-1100))) == nil || take(exported(t, []string{"old"}, "large", strings.Repeat("x", 2<<20))) == nil {
		t.Error("files that are cut short, or too large, were taken")
	}
	if _, err := os.Stat(dir + "/cache/old"); err != nil {
		t.Error("files that were refused changed the directory")
	}
	must(t, take(exported(t, []string{"old"}, "door/kept", "changed", "../outside/kept", "changed", "way", "-> "+dir+"/outside", "way/kept", "changed", "dir/new", "new")))
	for name, want := range map[string]string{"outside/kept": "kept", "cache/door/kept": "changed", "cache/dir/stays": "stays", "cache/dir/new": "new", "cache/old": ""} {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s is %q", name, got)
		}
	}
	if info, err := os.Stat(dir + "/cache/dir/new"); err != nil || info.Mode() != 0o755 {
		t.Errorf("a set-id file became %v, %v", info, err)
	}
}
