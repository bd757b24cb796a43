package download

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"debug/buildinfo"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/mod/semver"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/contents"
)

const (
	maxUnpackedBytes = 4 << 30
	maxWindowBytes   = 128 << 20
	elfMagic         = "\x7fELF"
)

// program is a Go binary in a release's file.
type program struct {
	*debug.BuildInfo
	sums sums
}

// programsIn returns the Go binaries that a file is or holds. Nothing is unpacked under a name that the archive gives.
func (w *Web) programsIn(file *os.File, size int64, all sums) ([]program, error) {
	head := make([]byte, 8)
	_, _ = file.ReadAt(head, 0) // a shorter file matches nothing
	if bytes.HasPrefix(head, []byte(elfMagic)) {
		return readProgram(file, all), nil
	}
	u := unpacker{web: w, left: maxUnpackedBytes}
	var err error
	if bytes.HasPrefix(head, []byte("PK\x03\x04")) {
		err = u.zip(file, size)
	} else {
		err = u.stream(io.NewSectionReader(file, 0, size), string(head))
	}
	if u.left <= 0 {
		err = errors.New("it unpacks to more than 4 GiB")
	}
	return u.programs, err
}

type unpacker struct {
	web      *Web
	left     int64
	programs []program
}

func (u *unpacker) zip(file io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	for _, member := range archive.File {
		content, err := member.Open()
		if err != nil {
			return err
		}
		limited := &io.LimitedReader{R: content, N: u.left}
		err = errors.Join(u.member(bufio.NewReader(limited)), content.Close())
		if u.left = limited.N; err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) stream(r io.Reader, head string) (err error) {
	switch r = bufio.NewReader(r); {
	case strings.HasPrefix(head, "\x1f\x8b"):
		r, err = gzip.NewReader(r)
	case strings.HasPrefix(head, "\xfd7zXZ\x00"):
		r, err = xz.NewReader(r)
	case strings.HasPrefix(head, "BZh"):
		r = bzip2.NewReader(r)
	case strings.HasPrefix(head, "\x28\xb5\x2f\xfd"):
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		if err != nil {
			return err
		}
		defer decoder.Close()
		r = decoder
	}
	if err != nil {
		return err
	}
	limited := &io.LimitedReader{R: r, N: u.left}
	defer func() { u.left = min(u.left, limited.N) }()
	content := bufio.NewReader(limited)
	const magicAt = 257
	if block, _ := content.Peek(magicAt + len("ustar")); !bytes.HasSuffix(block, []byte("ustar")) {
		return u.member(content)
	}
	for archive := tar.NewReader(content); u.left > 0; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		u.left -= header.Size // a sparse file is larger than its bytes
		if err := u.member(bufio.NewReader(archive)); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) member(content *bufio.Reader) error {
	if head, _ := content.Peek(len(elfMagic)); string(head) != elfMagic {
		return nil
	}
	return u.web.withTemp(func(file *os.File) error {
		all, _, err := copySumming(file, content)
		u.programs = append(u.programs, readProgram(file, all)...)
		return err
	})
}

func readProgram(file io.ReaderAt, all sums) (programs []program) {
	defer func() { _ = recover() }() // debug/elf is not hardened against crafted files
	info, err := buildinfo.Read(file)
	if err != nil {
		return nil
	}
	return []program{{info, all}}
}

// packages returns what a program is made of. Its own module is at the release's version, unless it says otherwise.
func (p program) packages(release string) []finding.Package {
	packages := slices.DeleteFunc(contents.GoPackages(p.BuildInfo), func(own finding.Package) bool {
		return own.Name == p.Main.Path && (!semver.IsValid(own.Version) || strings.HasPrefix(own.Version, "v0.0.0-"))
	})
	if p.Main.Path != "" && !slices.ContainsFunc(packages, func(own finding.Package) bool { return own.Name == p.Main.Path }) {
		packages = append(packages, goPackage(p.Main.Path, "v"+release))
	}
	return packages
}

func goPackage(name, version string) finding.Package {
	return finding.Package{Ecosystem: advisory.Go, Name: name, Version: version, Image: &finding.InImage{Kind: finding.GoBinary}}
}
