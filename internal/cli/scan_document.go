package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/purl"
	"github.com/caulk-project/caulk/internal/scan/sbom"
)

const maxPipedBytes = 20 << 30

func (a *app) scanDocument(ctx context.Context, name string, library *advisory.Library, f *scanFlags) (scanned, error) {
	stream := a.In
	if name == standardInput {
		name = "stdin"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return scanned{}, fault.Input("%w", err)
		}
		defer file.Close()
		stream = file
	}
	content, err := image.Decompress(stream)
	if err != nil {
		return scanned{}, fault.Input("reading %s: %w", name, err)
	}
	defer content.Close()
	buffered := bufio.NewReader(content)
	if isTar(buffered) {
		return a.scanPipedImage(ctx, buffered, name, library, f)
	}
	document, err := sbom.Read(buffered, name)
	if errors.Is(err, sbom.ErrUnknown) {
		return scanned{}, fault.Input("%w, nor an image's archive; to scan a project, name its directory", err)
	} else if err != nil {
		return scanned{}, err
	}
	return a.judgeDocument(ctx, document, library, f)
}

func (a *app) judgeDocument(ctx context.Context, document sbom.Document, library *advisory.Library, f *scanFlags) (scanned, error) {
	if f.base != "" {
		base, err := a.layersOfBase(ctx, f.platform, f)
		if err != nil {
			return scanned{}, err
		}
		if !document.MarkBase(base) {
			return scanned{}, errOtherBase(document.Subject, f.base)
		}
	}
	repository, _ := purl.SplitImage(document.Subject)
	options, err := a.optionsFor(repository, f.target)
	if err != nil {
		return scanned{}, err
	}
	result, err := document.Scan(ctx, scan.Scanner{Options: options, Library: library})
	return scanned{result, options, document.Subject}, err
}

func isTar(r *bufio.Reader) bool {
	const magicAt = 257
	header, _ := r.Peek(magicAt + len("ustar")) // a shorter file is none
	return len(header) > magicAt && bytes.Equal(header[magicAt:], []byte("ustar")) && bytes.IndexByte(header, 0) >= 0
}

// scanPipedImage saves the archive first, since its list of layers may come last.
func (a *app) scanPipedImage(ctx context.Context, archive io.Reader, name string, library *advisory.Library, f *scanFlags) (scanned, error) {
	disk.SweepPartials(a.dirs.Layers())
	file, err := disk.Partial(a.dirs.Layers())
	if err != nil {
		return scanned{}, err
	}
	defer disk.Discard(file)
	size, err := io.Copy(file, io.LimitReader(archive, maxPipedBytes+1))
	if err != nil {
		return scanned{}, err
	}
	if size > maxPipedBytes {
		return scanned{}, fault.Input("%s holds more than %d GiB; save the image to a file, and name that", name, maxPipedBytes>>30)
	}
	return a.scanImage(ctx, localImage, file.Name(), name, library, f)
}
