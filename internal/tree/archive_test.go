package tree

import (
	"archive/tar"
	"bytes"
	"testing"
)

func tarOf(headers ...tar.Header) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, header := range headers {
		_ = archive.WriteHeader(&header)
		_, _ = archive.Write(make([]byte, header.Size))
	}
	_ = archive.Close()
	return out.Bytes()
}

func accept(stream []byte) (Tree, error) {
	edits, err := ReadEdits(bytes.NewReader(stream), Limits{Files: 3, Bytes: 1000})
	if err != nil {
		return Tree{}, err
	}
	return Tree{}.With(edits)
}

// An honest guest sends none of these; the host must not depend on that.
func TestWhatAGuestMayNotSendBack(t *testing.T) {
	if _, err := accept(tarOf(tar.Header{Name: "a/b", Size: 900}, tar.Header{Name: "c", Typeflag: tar.TypeSymlink, Linkname: "/"})); err != nil {
		t.Fatal(err)
	}
	for name, headers := range map[string][]tar.Header{
		"a parent":         {{Name: "a/../../x"}},
		"an absolute path": {{Name: "/x"}},
		"a git directory":  {{Name: "a/.Git/config"}},
		"a device":         {{Name: "x", Typeflag: tar.TypeChar}},
		"a hard link":      {{Name: "x", Typeflag: tar.TypeLink, Linkname: "/etc/passwd"}},
		"a set-id file":    {{Name: "x", Mode: 0o4755}},
		"through a link":   {{Name: "x", Typeflag: tar.TypeSymlink, Linkname: "/"}, {Name: "x/etc/y"}},
		"too many":         {{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}},
		"too much":         {{Name: "a", Size: 600}, {Name: "b", Size: 600}},
	} {
		if _, err := accept(tarOf(headers...)); err == nil {
			t.Errorf("accepted %s", name)
		}
	}
}

func FuzzReadEdits(f *testing.F) {
	f.Add(tarOf(tar.Header{Name: "a/b", Size: 3}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		files, _ := accept(stream)
		for _, name := range files.Paths() {
			if CheckPath(name) != nil || files.File(name).Size > 1000 {
				t.Errorf("accepted %q", name)
			}
		}
	})
}

func TestRelative(t *testing.T) {
	for _, test := range [][3]string{{".", "a/b", "a/b"}, {"a", "a", "."}, {"a", "a/b", "b"}, {"a/b", "ab", "../../ab"}, {"a", ".", ".."}, {"a/b", "a/.c", "../.c"}} {
		if got := Relative(test[0], test[1]); got != test[2] {
			t.Errorf("%q: %q", test, got)
		}
	}
}
