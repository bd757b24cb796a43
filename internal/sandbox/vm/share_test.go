package vm

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// planted makes files, and links from contents that start with "-> ".
func planted(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return dir
}

// newTestShare shows some files, and has a secret in every place that it must not show.
func newTestShare(t testing.TB) share {
	dir := planted(t, map[string]string{
		"outside": "secret", "usr/bin/tool": "shown", "usr/local/etc/npmrc": "secret", "usr/settings.xml": "secret", "usr/private/file": "secret", "usr/key": "secret",
		"usr/out": "-> ../outside", "usr/up": "-> ..", "usr/around": "-> local/etc", "blank": "blank", "empty/.keep": "", "tmp/.keep": "", "toolchain/node": "node",
	})
	must(t, errors.Join(os.Chmod(dir+"/usr/private", 0), os.Chmod(dir+"/usr/key", 0), syscall.Mkfifo(dir+"/usr/pipe", 0o666)))
	t.Cleanup(func() { must(t, os.Chmod(dir+"/usr/private", 0o700)) })
	return newShare(driver.Root{
		Files: map[string][]byte{"/etc/hosts": []byte("hosts")}, Links: map[string]string{"/bin": "usr/bin"},
		Mounts: []driver.Mount{
			{Source: dir + "/usr", Target: "/usr"}, {Source: dir + "/tmp", Target: "/tmp"}, {Source: dir + "/blank", Target: "/usr/settings.xml"},
			{Source: dir + "/empty", Target: "/usr/local/etc"}, {Source: dir + "/toolchain", Target: "/tmp/deep/toolchain"},
		},
	})
}

func TestAMachineSeesWhatAContainerWouldAndNoMore(t *testing.T) {
	s := newTestShare(t)
	for name, want := range map[string]string{
		"/usr/bin/tool": "shown", "/etc/hosts": "hosts", "/usr/settings.xml": "blank", "/tmp/deep/toolchain/node": "node",
		"/usr/out": "", "/usr/up/outside": "", "/usr/../outside": "", "usr/bin/tool": "", "/usr/local/etc/npmrc": "", "/usr/around/npmrc": "", "/usr/local//etc/npmrc": "",
		"/usr/private/file": "", "/usr/key": "", "/usr/pipe": "", "/bin/tool": "", "/etc/passwd": "", "/etc/hosts/x": "",
	} {
		if answer, data := s.answer(link.Question{Ask: link.Read, Path: []byte(name), Size: 100}); string(data) != want || (answer.Errno == 0) != (want != "") {
			t.Errorf("%s: %q, errno %d", name, data, answer.Errno)
		}
	}
	for dir, want := range map[string]string{"/usr": "around bin key local out private settings.xml up", "/tmp": ".keep deep", "/usr/local/etc": ".keep", "/usr/around": "", "/usr/private": ""} {
		answer, _ := s.answer(link.Question{Ask: link.List, Path: []byte(dir)})
		var names []string
		for _, entry := range answer.Entries {
			names = append(names, string(entry.Name))
		}
		if slices.Sort(names); strings.Join(names, " ") != want {
			t.Errorf("%s has %q", dir, names)
		}
	}
}

func FuzzShare(f *testing.F) {
	s := newTestShare(f)
	f.Add("/usr/bin/tool", int64(1), 3)
	f.Add("/usr/around/npmrc", int64(0), 100)
	f.Fuzz(func(t *testing.T, name string, offset int64, size int) {
		for _, ask := range []link.Ask{link.Stat, link.List, link.Read} {
			if _, data := s.answer(link.Question{Ask: ask, Path: []byte(name), Offset: offset, Size: size}); bytes.Contains(data, []byte("cr")) {
				t.Fatalf("%q gives %q", name, data)
			}
		}
	})
}
