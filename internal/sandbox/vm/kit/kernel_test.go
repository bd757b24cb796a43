package kit

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"github.com/caulk-project/caulk/internal/fault"
)

var plain = []byte(elf.ELFMAG + strings.Repeat("code ", 1000) + "Linux version 6.1.0-1-test (someone)")

// bzImage wraps a compressed kernel as the kernel's build does.
func bzImage(t testing.TB, compress func(io.Writer) (io.WriteCloser, error), endsInSize bool) []byte {
	var payload bytes.Buffer
	w, err := compress(&payload)
	if err == nil {
		_, err = w.Write(plain)
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	if !endsInSize {
		payload.Write(binary.LittleEndian.AppendUint32(nil, uint32(len(plain))))
	}
	image := make([]byte, 2*512+16)
	image[0x1f1] = 1
	copy(image[0x202:], "HdrS")
	binary.LittleEndian.PutUint32(image[0x248:], 16)
	binary.LittleEndian.PutUint32(image[0x24c:], uint32(payload.Len()))
	return append(append(image, payload.Bytes()...), "the decompressor"...)
}

func images(t testing.TB) map[string][]byte {
	return map[string][]byte{
		"vmlinux": plain,
		"gzip":    bzImage(t, func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }, true),
		"xz":      bzImage(t, func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) }, false),
		"zstd":    bzImage(t, func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }, false),
		"lz4": bzImage(t, func(w io.Writer) (io.WriteCloser, error) {
			legacy := lz4.NewWriter(w)
			return legacy, legacy.Apply(lz4.LegacyOption(true))
		}, false),
	}
}

func TestAKernelIsFoundInEachKindOfImage(t *testing.T) {
	source, target := filepath.Join(t.TempDir(), "image"), filepath.Join(t.TempDir(), "vmlinux")
	for kind, image := range images(t) {
		release, err := "", os.WriteFile(source, image, 0o600)
		if err == nil {
			release, err = extractKernel(source, target)
		}
		if got, _ := os.ReadFile(target); err != nil || release != "6.1.0-1-test" || !bytes.Equal(got, plain) {
			t.Errorf("%s: release %q, %v", kind, release, err)
		}
	}
	for _, wrong := range [][]byte{nil, []byte("no kernel"), images(t)["xz"][:1060]} {
		_ = os.WriteFile(source, wrong, 0o600)
		if _, err := extractKernel(source, target); !fault.IsInput(err) || !strings.Contains(err.Error(), "microvm.kernel") {
			t.Errorf("%.20q: %v", wrong, err)
		}
	}
}

func FuzzKernelImage(f *testing.F) {
	for _, image := range images(f) {
		f.Add(image)
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		if kernel, err := plainKernel(image); err == nil && !bytes.HasPrefix(kernel, []byte(elf.ELFMAG)) {
			t.Fatalf("took %.20q for a kernel", kernel)
		}
	})
}
