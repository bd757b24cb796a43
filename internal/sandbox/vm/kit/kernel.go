package kit

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

const maxKernelBytes = 1 << 30

var kernelBanner = text.Pattern(`Linux version (\d+\.\d+\S*)`)

// extractKernel writes a kernel as a plain ELF file. Firecracker takes no other
// kind, and it spares every boot the unpacking.
func extractKernel(source, target string) (release string, _ error) {
	image, err := os.ReadFile(source)
	if err == nil {
		image, err = plainKernel(image)
	}
	if err != nil {
		return "", fault.Input("the kernel %s: %w; set microvm.kernel to a readable bzImage or vmlinux for x86-64", source, err)
	}
	if banner := kernelBanner().FindSubmatch(image); banner != nil {
		release = string(banner[1])
	}
	return release, writeShared(target, image)
}

var errNoKernel = errors.New("it is no Linux kernel")

// plainKernel follows the x86 boot protocol's header to the compressed kernel.
func plainKernel(image []byte) ([]byte, error) {
	const sectorsAt, magicAt, payloadAt, headerEnd, sizeTrailer = 0x1f1, 0x202, 0x248, 0x250, 4
	if bytes.HasPrefix(image, []byte(elf.ELFMAG)) {
		return image, nil
	}
	if len(image) < headerEnd || string(image[magicAt:magicAt+4]) != "HdrS" {
		return nil, errNoKernel
	}
	start := (int64(image[sectorsAt])+1)*512 + int64(binary.LittleEndian.Uint32(image[payloadAt:]))
	end := start + int64(binary.LittleEndian.Uint32(image[payloadAt+4:]))
	if end > int64(len(image)) || end-start < sizeTrailer {
		return nil, errors.New("it is cut short")
	}
	content, err := decompress(bytes.NewReader(image[start:end]))
	if err != nil {
		return nil, err
	}
	defer content.Close()
	// The payload ends in its plain size, which no decompressor may take for more to unpack.
	size := min(int64(binary.LittleEndian.Uint32(image[end-sizeTrailer:])), maxKernelBytes)
	plain, err := io.ReadAll(io.LimitReader(content, size))
	if int64(len(plain)) < size || !bytes.HasPrefix(plain, []byte(elf.ELFMAG)) {
		return nil, errors.Join(errNoKernel, err)
	}
	return plain, nil
}

// decompress knows the formats that distributions use for kernels and modules. Anything else it leaves as it is.
func decompress(r io.Reader) (io.ReadCloser, error) {
	content := bufio.NewReader(r)
	switch magic, _ := content.Peek(2); string(magic) {
	case "\x1f\x8b":
		return gzip.NewReader(content)
	case "\xfd7":
		plain, err := xz.NewReader(content)
		return io.NopCloser(plain), err
	case "\x28\xb5":
		plain, err := zstd.NewReader(content, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return plain.IOReadCloser(), nil
	case "\x02\x21":
		return io.NopCloser(lz4.NewReader(content)), nil
	}
	return io.NopCloser(content), nil
}
