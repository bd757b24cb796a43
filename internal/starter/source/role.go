package source

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Role says what a file is to its project, judged by its path.
type Role int

// The roles, from the most to the least central.
const (
	Product Role = iota
	// Side is a test, example, benchmark or harness, or code for another platform.
	Side
	Vendored
)

var (
	vendoredDir = text.Pattern(`(?i)(^|/)(_?vendor(ed)?|(third|3rd)[_-]?party|extern(als?)?|_?deps|subprojects|node_modules|(g|google)(mock|test)[-\d.]*|CMakeFiles|\.[^/.][^/]*)/`)
	harnessDir  = text.Pattern(`(?i)(^|/)\.(clusterfuzzlite|oss-?fuzz)/`)
	sideDir     = text.Pattern(`(?i)(^|/)((unit[_-]?)?test(s|ing|data|suite|\d+)?|examples?|samples?|demos?|bench(es|marks?)?|docs?|contrib|(oss[_-]?|lib)?fuzz(ers?|ing|_targets)?|harnesses|win(32|64|dows)|msvc|msdos)/`)
	sideFile    = text.Pattern(`(?i)^(tests?|bench(mark)?|example|demo)([_.-])|[_.-](tests?|unittest|bench|example|sample)\.\w+$`)
)

// Role returns the role of the file at name.
func (p *Project) Role(name string) Role {
	inSubmodule := func(dir string) bool { return tree.Within(path.Join(p.scope, name), dir) && !tree.Within(p.scope, dir) }
	switch {
	case harnessDir().MatchString(name):
		return Side
	case vendoredDir().MatchString(name) || slices.ContainsFunc(p.submodules, inSubmodule):
		return Vendored
	case IsSide(name):
		return Side
	}
	return Product
}

// IsSide reports whether a path is named like a test or an example.
func IsSide(name string) bool {
	return sideDir().MatchString(name) || !IsHeader(name) && sideFile().MatchString(path.Base(name))
}

// IsC reports whether name is a C source file.
func IsC(name string) bool { return path.Ext(name) == ".c" }

// IsCXX reports whether name is a C++ source file.
func IsCXX(name string) bool {
	return path.Ext(name) == ".C" || slices.Contains([]string{".cc", ".cpp", ".cxx", ".c++"}, strings.ToLower(path.Ext(name)))
}

// IsHeader reports whether name is a C or C++ header.
func IsHeader(name string) bool {
	return slices.Contains([]string{".h", ".hh", ".hpp", ".hxx", ".h++"}, strings.ToLower(path.Ext(name)))
}
