package contents

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/gomod"
)

const (
	minProgramBytes = 1 << 10
	windowBytes     = 128 << 10

	goMark        = "\xff Go buildinf:"
	goHeaderBytes = 32
	cargoSection  = ".dep-v0"
	unversioned   = "(devel)"
)

// program is a Go binary's own module and package.
type program struct {
	Module  string `json:"module"`
	Version string `json:"version"`
	Path    string `json:"path"`
}

// skimProgram looks for what Go's linker leaves in a program, without keeping the
// file. Only Go before 1.18 and cargo-auditable write what needs the whole of it.
func skimProgram(r *bufio.Reader) (f file, needsWhole bool) {
	head, _ := r.Peek(minProgramBytes)
	dataStart, isProgram := startOfData(head)
	for offset := uint64(0); isProgram; {
		window, err := r.Peek(windowBytes)
		needsWhole = needsWhole || bytes.Contains(window, []byte("\x00"+cargoSection+"\x00"))
		at := findGoHeader(window, offset, dataStart)
		switch {
		case at >= 0 && window[at+len(goMark)+1]&2 == 0: // it points to its text
			return file{}, true
		case at >= 0:
			_, _ = r.Discard(at + goHeaderBytes)
			info, ok := readBuildInfo(r)
			return goProgram(info), !ok
		case err != nil:
			return file{}, needsWhole
		}
		_, _ = r.Discard(windowBytes - goHeaderBytes)
		offset += windowBytes - goHeaderBytes
	}
	return file{}, false
}

// startOfData returns where an ELF file's writable data begins. Before that may lie another program, embedded.
func startOfData(head []byte) (offset uint64, isProgram bool) {
	if len(head) < minProgramBytes {
		return 0, false
	}
	if !bytes.HasPrefix(head, []byte(elf.ELFMAG+"\x02\x01")) { // 64 bits, little-endian
		return 0, slices.ContainsFunc([]string{elf.ELFMAG, "MZ", "\xcf\xfa\xed\xfe"}, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
	}
	const segmentBytes = 56
	order := binary.LittleEndian
	segments := head[min(order.Uint64(head[32:]), minProgramBytes):]
	for count := order.Uint16(head[56:]); count > 0 && len(segments) >= segmentBytes; count, segments = count-1, segments[segmentBytes:] {
		if elf.ProgType(order.Uint32(segments)) == elf.PT_LOAD && elf.ProgFlag(order.Uint32(segments[4:]))&elf.PF_W != 0 {
			return order.Uint64(segments[8:]), true
		}
	}
	return 0, true
}

// findGoHeader takes a window that begins at offset in its file.
func findGoHeader(window []byte, offset, dataStart uint64) int {
	const alignment = 16
	for at := 0; ; at++ {
		next := bytes.Index(window[at:], []byte(goMark))
		if at += next; next < 0 || at+goHeaderBytes > len(window) {
			return -1
		}
		position, pointerBytes, flags := offset+uint64(at), window[at+len(goMark)], window[at+len(goMark)+1]
		if position >= dataStart && position%alignment == 0 && (pointerBytes == 4 || pointerBytes == 8) && flags <= 3 {
			return at
		}
	}
}

func readBuildInfo(r *bufio.Reader) (*debug.BuildInfo, bool) {
	const framing = 16
	var texts [2]string
	for i := range texts {
		size, err := binary.ReadUvarint(r)
		if err != nil || size > maxMetadataBytes {
			return &debug.BuildInfo{}, false
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(r, data); err != nil {
			return &debug.BuildInfo{}, false
		}
		texts[i] = string(data)
	}
	modules := ""
	if len(texts[1]) > 2*framing {
		modules = texts[1][framing : len(texts[1])-framing]
	}
	info, err := debug.ParseBuildInfo(modules)
	if err != nil {
		return &debug.BuildInfo{}, false
	}
	info.GoVersion = texts[0]
	return info, true
}

func goProgram(info *debug.BuildInfo) file {
	f := file{Kind: finding.GoBinary, Program: &program{info.Main.Path, mainVersion(info), info.Path}}
	add := func(name, version string) {
		if name != "" {
			f.Packages = append(f.Packages, entry{Ecosystem: advisory.Go, Name: name, Version: cmp.Or(version, unversioned)})
		}
	}
	// An experiment or a vendor's mark may follow, as in "go1.22.3 X:boringcrypto".
	if _, release, ok := strings.Cut(info.GoVersion, "go"); ok {
		add(gomod.StandardLibrary, string(gomod.Minimum(release[:strings.IndexAny(release+" ", " -+_")])))
	}
	add(info.Main.Path, f.Program.Version)
	for _, dependency := range info.Deps {
		switch replacement := dependency.Replace; {
		case replacement == nil:
			add(dependency.Path, dependency.Version)
		case semver.IsValid(replacement.Version):
			add(replacement.Path, replacement.Version)
		default: // by a directory
			add(dependency.Path, unversioned)
		}
	}
	return f
}

// GoPackages returns those of a Go program's modules that have a version, and its Go.
func GoPackages(info *debug.BuildInfo) (packages []finding.Package) {
	for _, e := range goProgram(info).Packages {
		if e.Version != unversioned {
			packages = append(packages, finding.Package{Ecosystem: e.Ecosystem, Name: e.Name, Version: e.Version, Image: &finding.InImage{Kind: finding.GoBinary}})
		}
	}
	return packages
}

// mainVersion falls back on the version that a release's build gives the linker.
func mainVersion(info *debug.BuildInfo) string {
	if semver.IsValid(info.Main.Version) && !strings.HasPrefix(info.Main.Version, "v0.0.0-") {
		return info.Main.Version
	}
	for _, setting := range info.Settings {
		if setting.Key != "-ldflags" {
			continue
		}
		for word := range strings.FieldsSeq(setting.Value) {
			variable, value, _ := strings.Cut(strings.Trim(strings.TrimPrefix(word, "-X="), `'"`), "=")
			version := "v" + strings.TrimPrefix(strings.Trim(value, `'"`), "v")
			isOwn := strings.HasPrefix(variable, "main.") || strings.HasPrefix(variable, info.Main.Path)
			if isOwn && strings.HasSuffix(strings.ToLower(variable), ".version") && semver.IsValid(version) && strings.Count(version, ".") >= 2 {
				return version
			}
		}
	}
	return info.Main.Version
}

func parseProgram(in input) (f file, err error) {
	err = in.seekable(func(content io.ReaderAt) (err error) {
		defer func() { // the standard library's readers are not hardened against crafted files
			if cause := recover(); cause != nil {
				err = fmt.Errorf("it is a damaged program: %v", cause)
			}
		}()
		if info, err := buildinfo.Read(content); err == nil {
			f = goProgram(info)
		} else if executable, err := elf.NewFile(content); err == nil && executable.Section(cargoSection) != nil {
			f.Packages, err = readCrates(executable.Section(cargoSection).Open())
			return err
		}
		return nil
	})
	return f, err
}

// readCrates reads what cargo-auditable embeds.
func readCrates(section io.Reader) ([]entry, error) {
	content, err := zlib.NewReader(section)
	if err != nil {
		return nil, err
	}
	var audit struct {
		Packages []struct{ Name, Version, Source, Kind string }
	}
	if err := json.NewDecoder(io.LimitReader(content, maxMetadataBytes)).Decode(&audit); err != nil {
		return nil, err
	}
	var crates []entry
	for _, p := range audit.Packages {
		if p.Kind != "build" && p.Source != "local" {
			crates = append(crates, entry{Ecosystem: advisory.Crates, Name: p.Name, Version: p.Version})
		}
	}
	return crates, nil
}
