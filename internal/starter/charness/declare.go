package charness

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/tree"
)

// declaration makes the function known to the harness.
func (c *call) declaration() string {
	file := c.function.File
	include := `#include "` + tree.Relative(c.dir, file.Path) + `"`
	switch {
	case source.IsHeader(file.Path):
		if !c.index.Project.Has(file.Path) { // the build makes it from a template
			include = `#include "` + path.Base(file.Path) + `"`
		}
		if file.Implementation != "" && !c.isImplemented(file.Implementation) {
			return "#define " + file.Implementation + "\n" + include
		}
		return strings.Join(append(c.prerequisites(), include), "\n")
	case c.canDeclare():
		params := make([]string, len(c.function.Params))
		for i, param := range c.function.Params {
			params[i] = param.Type.Declare(param.Name)
		}
		return fmt.Sprintf("/* No header declares it. */\n#include <stdbool.h>\n#include <sys/types.h>\n%s(%s);", c.function.Result.Declare(c.function.Name), strings.Join(params, ", "))
	}
	return "/* No header declares it. */\n#define main project_main\n" + include + "\n#undef main"
}

// prerequisites returns what the function's own source includes before its
// header, if that header does not bring the types that it uses.
func (c *call) prerequisites() []string {
	body, defined := c.definition(c.function)
	reach := c.index.Reach(c.function.File)
	isForeign := func(param cdecl.Param) bool {
		_, isAlias := c.aliases[param.Type.Base]
		return isAlias && !slices.ContainsFunc(reach, func(file *cdecl.File) bool {
			return file.Aliases[param.Type.Base].Base != "" || file.Macros[param.Type.Base] != ""
		})
	}
	if !defined || !slices.ContainsFunc(append(slices.Clone(c.function.Params), cdecl.Param{Type: c.function.Result}), isForeign) {
		return nil
	}
	var lines []string
	for _, include := range body.File.Includes {
		name, _ := c.index.Resolve(body.File, include)
		if name == c.function.File.Path {
			break
		}
		if c.index.Project.Has(name) && !include.Conditional && !strings.ContainsAny(name, `"\`) {
			lines = append(lines, `#include "`+tree.Relative(c.dir, name)+`"`)
		}
	}
	return lines
}

// isImplemented reports whether a source file of the library turns on a header's code.
func (c *call) isImplemented(macro string) bool {
	return slices.ContainsFunc(c.index.Files, func(file *cdecl.File) bool {
		_, defines := file.Macros[macro]
		return defines && c.privacy(file) == sourceFile && !file.Defines("main") && !file.Defines(cdecl.EntryPoint)
	})
}

// canDeclare reports whether a prototype needs none of the project's types.
func (c *call) canDeclare() bool {
	usesNeighbours := len(c.definitions) > 0 || slices.ContainsFunc(c.cleanup, func(line string) bool { return !strings.HasPrefix(line, "free(") })
	return !c.cxx && !usesNeighbours && c.privacy(c.function.File) == sourceFile &&
		!slices.ContainsFunc(append(slices.Clone(c.function.Params), cdecl.Param{Type: c.function.Result}), func(param cdecl.Param) bool {
			s := c.resolve(param.Type)
			return s.base != param.Type.Base || s.kind == enumeration || s.kind != void && !s.isNumber()
		})
}
