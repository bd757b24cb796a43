package contents

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxJarDepth = 4
	// maxJarGrowth bounds what is unpacked from a jar, as a multiple of its size.
	maxJarGrowth = 20
)

func library(ecosystem, name, version string) []entry {
	if name == "" || version == "" {
		return nil
	}
	return []entry{{Ecosystem: ecosystem, Name: name, Version: version}}
}

// isNodeModule tells an installed package's directory from those inside it.
func isNodeModule(dir string) bool {
	parent := path.Dir(path.Clean(dir))
	if strings.HasPrefix(path.Base(parent), "@") {
		parent = path.Dir(parent)
	}
	return path.Base(parent) == "node_modules"
}

func parseNodeModule(in input) (file, error) {
	data, err := in.readAll()
	if err != nil {
		return file{}, err
	}
	var manifest struct{ Name, Version string }
	err = json.Unmarshal(text.Decode(data), &manifest)
	return file{Packages: library(advisory.NPM, manifest.Name, manifest.Version)}, err
}

// readFields reads "key: value" or "key=value" lines up to the first empty one. The first of a key counts.
func readFields(in input, separator string, keys ...string) ([]string, error) {
	values, started := make([]string, len(keys)), false
	err := in.eachLine(func(line string) bool {
		key, value, isField := strings.Cut(line, separator)
		if at := slices.Index(keys, strings.ToLower(strings.TrimRight(key, " "))); at >= 0 && values[at] == "" {
			values[at] = strings.TrimSpace(value)
		}
		started = started || isField
		return slices.Contains(values, "") && (line != "" || !started || separator == "=")
	})
	return values, err
}

func parsePython(in input) (file, error) {
	values, err := readFields(in, ":", "name", "version")
	return file{Packages: library(advisory.PyPI, values[0], values[1])}, err
}

func isJar(name string) bool {
	return slices.Contains([]string{".jar", ".war", ".ear", ".hpi", ".jpi"}, strings.ToLower(path.Ext(name)))
}

// jarReader gathers the packages of a jar and of those inside it.
type jarReader struct {
	found []entry
	left  int64
}

func parseJar(in input) (file, error) {
	r := jarReader{left: maxJarGrowth*in.size + maxMetadataBytes}
	err := r.read(in, 1)
	slices.SortFunc(r.found, func(a, b entry) int { return strings.Compare(a.Name+" "+a.Version, b.Name+" "+b.Version) })
	return file{Packages: slices.Compact(r.found)}, err
}

func (r *jarReader) read(in input, depth int) error {
	if depth > maxJarDepth {
		return fmt.Errorf("its jars are nested deeper than the limit of %d", maxJarDepth)
	}
	return in.seekable(func(content io.ReaderAt) error {
		archive, err := zip.NewReader(content, in.size)
		if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name is used as a path
			return err
		}
		var problem error
		own, isNamed := guessArtifact(in.name, archive), false
		for _, member := range archive.File {
			isPOM := strings.HasSuffix(member.Name, "/pom.properties") && strings.Contains(member.Name, "META-INF/maven/")
			if !isPOM && !isJar(member.Name) {
				continue
			}
			before := len(r.found)
			if err := r.readMember(member, in.spool, depth); problem == nil {
				problem = err
			}
			// Another project's file may be there because its classes were copied in.
			isNamed = isNamed || isPOM && len(r.found) > before && strings.HasPrefix(path.Base(in.name), artifactOf(r.found[before].Name))
		}
		if !isNamed {
			r.found = append(r.found, own...)
		}
		return problem
	})
}

func artifactOf(name string) string { return name[strings.LastIndexByte(name, ':')+1:] }

func (r *jarReader) readMember(member *zip.File, spool *spool, depth int) error {
	size := int64(min(member.UncompressedSize64, maxSpooledBytes+1)) //nolint:gosec // bounded
	if r.left -= size; r.left < 0 {
		return fmt.Errorf("it unpacks to more than the limit of %d times its size", maxJarGrowth)
	}
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	in := input{member.Name, content, size, spool}
	if isJar(member.Name) {
		return r.read(in, depth+1)
	}
	values, err := readFields(in, "=", "groupid", "artifactid", "version")
	if !slices.Contains(values, "") {
		r.found = append(r.found, library(advisory.Maven, values[0]+":"+values[1], values[2])...)
	}
	return err
}

// guessArtifact names a jar that Maven did not build: the artifact and version
// by its file's name, and the start of the group by where most of its classes lie.
func guessArtifact(name string, archive *zip.Reader) []entry {
	base := strings.TrimSuffix(path.Base(name), path.Ext(name))
	dash := 0
	for dash < len(base)-1 && (base[dash] != '-' || base[dash+1] < '0' || base[dash+1] > '9') {
		dash++
	}
	counts, group := map[string]int{}, ""
	for _, member := range archive.File {
		if parts := strings.SplitN(member.Name, "/", 3); len(parts) == 3 && strings.HasSuffix(member.Name, ".class") && !strings.HasSuffix(parts[0], "-INF") {
			start := parts[0] + "." + parts[1]
			if counts[start]++; counts[start] > counts[group] {
				group = start
			}
		}
	}
	if group == "" || dash == 0 || dash >= len(base)-1 {
		return nil
	}
	return []entry{{Ecosystem: advisory.Maven, Name: group + ":" + base[:dash], Version: base[dash+1:], Guessed: true}}
}
