package image

import (
	"bufio"
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	gzipMagic     = "\x1f\x8b"
	zstdMagic     = "\x28\xb5\x2f\xfd"
	maxZstdWindow = 128 << 20
)

func isCompressed(start []byte) bool {
	return bytes.HasPrefix(start, []byte(gzipMagic)) || bytes.HasPrefix(start, []byte(zstdMagic))
}

// Decompress undoes gzip or zstd, and passes anything else on. It goes by the
// content, since media types are often wrong. Closing the result leaves r open.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 256<<10)
	switch start, err := buffered.Peek(len(zstdMagic)); {
	case err != nil && err != io.EOF:
		return nil, err
	case bytes.HasPrefix(start, []byte(gzipMagic)):
		return gzip.NewReader(buffered)
	case bytes.HasPrefix(start, []byte(zstdMagic)):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}
