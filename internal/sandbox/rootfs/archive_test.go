package rootfs

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/fault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// archiveOf takes words such as dir/, file=content, setuid*, symlink>target,
// hardlink+original, device! and fifo|.
func archiveOf(t *testing.T, words string) *bytes.Buffer {
	t.Helper()
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for word := range strings.FieldsSeq(words) {
		header, content := tar.Header{Name: word, Typeflag: tar.TypeReg}, ""
		if i := strings.IndexAny(word, "=*>+!|"); i >= 0 {
			header.Name = word[:i]
			switch rest := word[i+1:]; word[i] {
			case '=':
				content, header.Size = rest, int64(len(rest))
			case '*':
				header.Mode = 0o6700
			default:
				header.Typeflag, header.Linkname = map[byte]byte{'>': tar.TypeSymlink, '+': tar.TypeLink, '!': tar.TypeChar, '|': tar.TypeFifo}[word[i]], rest
			}
		} else if strings.HasSuffix(word, "/") {
			header.Typeflag = tar.TypeDir
		}
		must(t, archive.WriteHeader(&header))
		_, err := archive.Write([]byte(content))
		must(t, err)
	}
	must(t, archive.Close())
	return &buffer
}

// describe lists dir in archiveOf's words, without directories that have entries.
func describe(t *testing.T, dir string) string {
	t.Helper()
	var words []string
	must(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == dir {
			return err
		}
		word := strings.TrimPrefix(name, dir+"/")
		switch mode := info.Mode(); {
		case mode == fs.ModeDir|0o755:
			if entries, _ := os.ReadDir(name); len(entries) > 0 {
				return nil
			}
			word += "/"
		case mode.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(name)
			word += ">" + target
		case mode == 0o644:
			content, _ := os.ReadFile(name)
			word += "=" + string(content)
		default:
			word += ":" + mode.String()
		}
		words = append(words, word)
		return nil
	}))
	return strings.Join(words, " ")
}

func create(t *testing.T) (d *Dir, dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "root")
	d, err := Create(dir, Limits{Bytes: 1 << 20, Entries: 200})
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d, dir
}

func addLayers(t *testing.T, d *Dir, layers string) error {
	t.Helper()
	for words := range strings.SplitSeq(layers, ";") {
		if err := d.AddLayer(archiveOf(t, words)); err != nil {
			return err
		}
	}
	return nil
}

func TestLayers(t *testing.T) {
	for name, test := range map[string]struct{ layers, want string }{
		"later wins":               {"./ a=1 b/c=1 d=1; a=2 b=2 d/e=2", "a=2 b=2 d/e=2"},
		"directories merge":        {"a/b=1; a/ a/c=2", "a/b=1 a/c=2"},
		"whiteout":                 {"a/b=1 a/c=1 d/e=1; a/.wh.b .wh.d .wh.absent a/c/.wh.x", "a/c=1"},
		"whiteout spares own":      {"a=1; a=2 .wh.a", "a=2"},
		"opaque first":             {"a/b=1 c=1; a/.wh..wh..opq a/d=2", "a/d=2 c=1"},
		"opaque last":              {"a/b=1 a/c/old=1; a/c/new=2 a/.wh..wh..opq", "a/c/new=2"},
		"whiteout of a symlink":    {"a/b=1 l>a; .wh.l", "a/b=1"},
		"modes":                    {"program* device! fifo|", "program:-rwxr-xr-x"},
		"hard link":                {"a=1 b+a l>a m+l; a=2", "a=2 b=1 l>a m>a"},
		"through a symlink":        {"usr/lib/ lib>/usr/lib; lib/a=1", "lib>/usr/lib usr/lib/a=1"},
		"file replaces symlink":    {"a=1 l>a; l=2", "a=1 l=2"},
		"directory replaces link":  {"a/ l>a; l/ l/b=1", "a/ l/b=1"},
		"dot-dot stops at the top": {"../../a=1 /b=1 up>../.. up/c=1", "a=1 b=1 c=1 up>../.."},
	} {
		t.Run(name, func(t *testing.T) {
			d, dir := create(t)
			must(t, addLayers(t, d, test.layers))
			if got := describe(t, dir); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestNothingOutsideIsTouched(t *testing.T) {
	for _, layers := range []string{
		"l>OUT; l/new=1 l/kept=changed", "l>../outside; l/new=1", "l>OUT/kept; l=changed", "l>OUT; l/.wh.kept", "l>OUT; l/.wh..wh..opq",
		"l>OUT; h+l/kept", "h+OUT/kept", "h+../outside/kept", "../outside/new=1", ".wh...", "l>OUT; l/", "etc>OUT", "etc/kept>OUT/kept",
	} {
		d, dir := create(t)
		outside := filepath.Join(filepath.Dir(dir), "outside")
		must(t, os.Mkdir(outside, 0o700))
		must(t, os.WriteFile(filepath.Join(outside, "kept"), []byte("secret"), 0o600))
		must(t, os.Chmod(filepath.Join(outside, "kept"), 0o644))
		if err := addLayers(t, d, strings.ReplaceAll(layers, "OUT", outside)); err != nil && !fault.IsInput(err) {
			t.Errorf("%s: %v", layers, err)
		}
		must(t, d.WriteFile("/etc/kept", strings.NewReader("changed")))
		if out, in := describe(t, outside), describe(t, dir); out != "kept=secret" || strings.Contains(in, "=secret") {
			t.Errorf("%s: outside %q, inside %q", layers, out, in)
		}
	}
}

func TestRefusals(t *testing.T) {
	var many strings.Builder
	for i := range 201 {
		fmt.Fprintf(&many, "f%d=1 ", i)
	}
	for _, test := range []struct{ layers, want string }{
		{many.String(), "more than 200 files"},
		{"big=" + strings.Repeat("x", 1<<20), "more than 1.0 MiB"},
		{strings.Repeat("device! ", 3000), "more than 1.0 MiB"},
		{strings.Repeat("d/", 150) + "f=1", "too deep"},
		{"a>b b>a a/c=1", "loop of symlinks"},
		{"h+absent", "hard link"},
		{".>/", "not a directory"},
	} {
		d, _ := create(t)
		if err := addLayers(t, d, test.layers); !fault.IsInput(err) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestAPackageKeepsASymlinkToADirectory(t *testing.T) {
	d, dir := create(t)
	must(t, d.AddPackage(archiveOf(t, "usr/bin/ bin>usr/bin")))
	must(t, d.AddPackage(archiveOf(t, "./ ./bin/ ./bin/dash* ./bin/sh>/bin/dash ./bin/text=1")))
	if got, want := describe(t, dir), "bin>usr/bin usr/bin/dash:-rwxr-xr-x usr/bin/sh>/bin/dash usr/bin/text=1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !d.HasProgram("/sbin:/bin", "sh") || d.HasProgram("/bin", "text") || d.HasProgram("/bin", "ls") {
		t.Error("only sh is a program")
	}
}
