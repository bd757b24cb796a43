package contents

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxUnpackedBytes = 64 << 30
	maxEntries       = 5_000_000
	// maxListed bounds the packages, and the files with any, in one layer.
	maxListed    = 500_000
	maxOwned     = 20_000_000
	maxPathBytes = 4096
	maxWordBytes = 512

	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
)

// layerReader makes the inventory of one layer.
type layerReader struct {
	found inventory
	// again are the files that a second pass must read, each with the names to read it as.
	again         map[string][]string
	listed, owned int
	window        *bufio.Reader
	spool         spool
}

func readLayer(ctx context.Context, layer v1.Layer) (inventory, error) {
	r := layerReader{found: inventory{Format: inventoryFormat, Files: map[string]file{}}, again: map[string][]string{}, window: bufio.NewReaderSize(nil, windowBytes)}
	err := r.walk(ctx, layer, r.visit)
	if err == nil && len(r.again) > 0 {
		err = r.walk(ctx, layer, r.revisit)
	}
	r.found.Touched = r.found.Touched.sorted()
	return r.found, err
}

// source ends with a context, and tells a failure to read from damage in what was read.
type source struct {
	io.Reader
	cancelled func() error
	failure   error
}

func (s *source) Read(p []byte) (n int, err error) {
	if err = cmp.Or(s.failure, s.cancelled()); err == nil {
		n, err = s.Reader.Read(p)
	}
	if err != io.EOF { //nolint:errorlint // a wrapped one is no end
		s.failure = err
	}
	return n, err
}

type visitor func(name string, header *tar.Header, content io.Reader)

func (r *layerReader) walk(ctx context.Context, layer v1.Layer, visit visitor) error {
	blob, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer blob.Close()
	raw := &source{Reader: blob, cancelled: ctx.Err}
	content, err := image.Decompress(raw)
	if err == nil {
		defer content.Close()
		err = r.walkArchive(ctx, tar.NewReader(io.LimitReader(content, 2*maxUnpackedBytes)), visit)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, raw) // the digest is checked at the end
	}
	if failure := cmp.Or(ctx.Err(), raw.failure, r.spool.failure); failure != nil || err == nil || fault.IsInput(err) {
		return cmp.Or(failure, err)
	}
	return fault.Input("it is not a whole tar archive, plain or packed with gzip or zstd (%w); build or save the image again", err)
}

func (r *layerReader) walkArchive(ctx context.Context, archive *tar.Reader, visit visitor) error {
	var size int64
	for entries := 1; ctx.Err() == nil && r.spool.failure == nil; entries++ {
		header, err := archive.Next()
		if err == io.EOF {
			return nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // no name is used as a path
			return err
		}
		if header.Typeflag == tar.TypeReg {
			size += min(header.Size, maxUnpackedBytes+1)
		}
		if size > maxUnpackedBytes || entries > maxEntries {
			return fault.Input("it unpacks to more than the limit of %d GiB or %d files; use a smaller image", maxUnpackedBytes>>30, maxEntries)
		}
		if name := fromRoot(header.Name); name != "" && max(len(name), len(header.Linkname)) <= maxPathBytes {
			visit(name, header, archive)
		}
		if r.listed > maxListed || r.owned > maxOwned {
			return fault.Input("it lists more than the limit of %d packages, or %d of their files; use a smaller image", maxListed, maxOwned)
		}
	}
	return nil
}

func (r *layerReader) visit(name string, header *tar.Header, content io.Reader) {
	dir, base := path.Split(name)
	delete(r.found.Files, name) // of two entries, the later counts
	switch {
	case header.Typeflag == tar.TypeXGlobalHeader:
	case base == opaque:
		r.found.Touched.add(strings.TrimSuffix(dir, "/") + emptied)
	case strings.HasPrefix(base, whiteout):
		r.found.Touched.add(dir + base[len(whiteout):] + replaced)
	case header.Typeflag == tar.TypeDir:
		r.found.Touched.add(name + madeDirectory)
	default:
		r.found.Touched.add(name + replaced)
		r.read(name, header, content)
	}
}

func (r *layerReader) read(name string, header *tar.Header, content io.Reader) {
	format, isKnown := formatOf(name)
	switch target := fromRoot(header.Linkname); {
	case header.Typeflag == tar.TypeSymlink && isOSRelease(name):
		r.keep(name, file{Link: header.Linkname}, nil)
	case header.Typeflag == tar.TypeLink:
		if same, ok := r.found.Files[target]; ok && (!isKnown && same.Program != nil || path.Base(target) == path.Base(name)) {
			r.keep(name, same, nil)
		} else if _, targetIsKnown := formatOf(target); isKnown || !targetIsKnown && r.again[target] != nil {
			// As in pnpm's store, only the link's name may say what the file is.
			r.readAgain(target, name)
		}
	case header.Typeflag != tar.TypeReg || header.Size == 0:
	case isKnown:
		f, err := format.parse(input{name, content, header.Size, &r.spool})
		f.Kind = format.kind
		r.keep(name, f, err)
	case header.Size >= minProgramBytes:
		r.window.Reset(content)
		if f, needsWhole := skimProgram(r.window); needsWhole {
			r.readAgain(name, name)
		} else {
			r.keep(name, f, nil)
		}
	}
}

func (r *layerReader) readAgain(target, as string) {
	r.again[target] = append(r.again[target], as)
	r.listed++
}

func (r *layerReader) revisit(name string, header *tar.Header, content io.Reader) {
	names := r.again[name]
	if len(names) == 0 || header.Typeflag != tar.TypeReg {
		return
	}
	format, isKnown := formatOf(names[0])
	if !isKnown {
		format.parse = parseProgram
	}
	f, err := format.parse(input{names[0], content, header.Size, &r.spool})
	f.Kind = cmp.Or(f.Kind, format.kind, finding.Library)
	for _, name := range names {
		r.keep(name, f, err)
	}
}

func (r *layerReader) keep(name string, f file, problem error) {
	for _, e := range f.Packages {
		if max(len(e.Name), len(e.Version), len(e.Source), len(e.SourceVersion)) > maxWordBytes {
			problem, f.Packages = errors.New("it holds a name or version that is too long"), nil
		}
	}
	if problem != nil {
		f.Problem = text.Shorten(text.Line(problem.Error()), 200)
	}
	if len(f.Owns) > 0 || len(f.Packages) > 0 || f.System != nil || f.Link != "" || f.Problem != "" {
		f.Owns = f.Owns.sorted()
		r.found.Files[name] = f
		r.listed, r.owned = r.listed+1+len(f.Packages), r.owned+len(f.Owns)
	}
}
