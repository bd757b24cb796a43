package cdecl

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
)

// EntryPoint is the function that makes a source file a harness.
const EntryPoint = "LLVMFuzzerTestOneInput"

// Index holds the C and C++ files of a project.
type Index struct {
	Project *source.Project
	// Files has the shallow ones first.
	Files  []*File
	byPath map[string]*File
	// byBase holds the paths of all files, and the outputs of templates such as config.h.in.
	byBase map[string][]string
}

// NewIndex parses a project's C and C++ files.
func NewIndex(project *source.Project) *Index {
	index := &Index{Project: project, byPath: map[string]*File{}, byBase: map[string][]string{}}
	for _, name := range project.Paths() {
		made := name
		if ext := path.Ext(name); slices.Contains([]string{".in", ".cmake", ".cmakein", ".meson"}, ext) && !project.Has(strings.TrimSuffix(name, ext)) {
			made = strings.TrimSuffix(name, ext)
		}
		index.byBase[path.Base(made)] = append(index.byBase[path.Base(made)], made)
		if source.IsC(name) || source.IsCXX(name) || source.IsHeader(made) && index.byPath[made] == nil {
			index.byPath[made] = Scan(made, project.Text(name))
			index.Files = append(index.Files, index.byPath[made])
		}
	}
	Parse(index.Files...)
	return index
}

// File returns the file at name, or nil.
func (x *Index) File(name string) *File { return x.byPath[name] }

// Defines reports whether the file has the body of a function.
func (f *File) Defines(name string) bool {
	return slices.ContainsFunc(f.Functions, func(function Function) bool { return function.Defined && function.Name == name })
}

// Resolve returns the project's file that an #include in from means, and the
// directory that the compiler must be told to search for it, if any.
func (x *Index) Resolve(from *File, include Include) (name, dir string) {
	candidates := x.byBase[path.Base(include.Path)]
	if beside := path.Join(path.Dir(from.Path), include.Path); !include.Angled && slices.Contains(candidates, beside) {
		return beside, ""
	}
	if include.Angled && IsSystemHeader(include.Path) {
		return "", ""
	}
	for _, candidate := range candidates {
		root, matches := strings.CutSuffix("/"+candidate, "/"+path.Clean(include.Path))
		if matches && (name == "" || x.distance(from, candidate) < x.distance(from, name)) {
			name, dir = candidate, path.Clean("."+root)
		}
	}
	return name, dir
}

func (x *Index) distance(from *File, name string) int {
	if path.Dir(name) == path.Dir(from.Path) {
		return 0
	}
	return map[source.Role]int{source.Product: 1, source.Vendored: 2, source.Side: 3}[x.Project.Role(name)]
}

// Reach returns files and all that they include.
func (x *Index) Reach(files ...*File) []*File {
	reached, seen := slices.Clone(files), map[*File]bool{}
	for _, file := range files {
		seen[file] = true
	}
	for i := 0; i < len(reached); i++ {
		for _, include := range reached[i].Includes {
			name, _ := x.Resolve(reached[i], include)
			if next := x.byPath[name]; next != nil && !seen[next] {
				reached, seen[next] = append(reached, next), true
			}
		}
	}
	return reached
}

var systemHeaders = setOf(`assert.h ctype.h dirent.h dlfcn.h endian.h errno.h error.h fcntl.h features.h float.h getopt.h inttypes.h limits.h
	locale.h malloc.h math.h memory.h netdb.h poll.h pthread.h regex.h sched.h search.h setjmp.h signal.h stdarg.h stdatomic.h stdbool.h stddef.h
	stdint.h stdio.h stdlib.h string.h strings.h time.h unistd.h wchar.h wctype.h
	array list map memory queue random regex set stack string thread tuple utility vector version`)

// IsSystemHeader reports whether the C or C++ library has a header of this name.
func IsSystemHeader(name string) bool { return systemHeaders[name] }
