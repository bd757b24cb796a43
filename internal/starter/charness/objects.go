package charness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
)

const (
	creating     source.Vocabulary = "new create alloc make init"
	initialising source.Vocabulary = "init initialize initialise setup"
	// stateful are the words for a struct that a function works with, and does not just fill in.
	stateful source.Vocabulary = "ctx context parser state stream strm decoder reader lexer scanner session conn connection db handle vm env pool arena"
	// optional are the parameters of a constructor for which NULL asks for the default.
	optional source.Vocabulary = "encoding allocator"
)

// isComplete reports whether the harness can see the body of a struct.
func (c *call) isComplete(s shape) bool {
	return s.kind == record && s.record.File != nil && (source.IsHeader(s.record.File.Path) && slices.Contains(c.index.Reach(c.function.File), s.record.File) || s.record.File == c.function.File)
}

// supplyObject builds a struct as the library's own functions do.
func (c *call) supplyObject(p *parameter, beforeInput bool) error {
	isState := stateful.In(p.Name) || stateful.In(p.base)
	isResult := outputs.In(p.Name) || !isState && (!beforeInput || source.Promise(c.function.Name) == source.Parser) || c.destructor(p.shape, false) != ""
	if p.pointers == 1 && c.construct(p) {
		return nil
	}
	initialise, arguments := c.helper(initialising, 1, func(f cdecl.Function) bool { return c.resolve(f.Params[0].Type).pointsTo(p.shape) })
	isClass := c.cxx && p.record.File != nil && p.record.File.CXX
	if !c.isComplete(p.shape) || p.record.NeedsArguments || initialise == nil && p.record.HasPointers && !isResult && !p.constant && !isClass {
		return fmt.Errorf("it needs %s, and there is no evident way to make one", p)
	}
	name := c.zeroed(p)
	if initialise != nil {
		c.before(fmt.Sprintf("%s(%s);", initialise.Qualified(), strings.Join(append([]string{"&" + name}, arguments...), ", ")))
	}
	if empty := c.destructor(p.shape, false); empty != "" && p.pointers+len(p.Type.Reference) > 0 && !p.constant {
		c.after(empty + "(&" + name + ");")
	} else if p.record.HasPointers && !p.constant && !isClass && c.allocations(c.function) > 0 {
		c.excuseLeaks(name)
	}
	p.argument = address(p, name)
	return nil
}

// construct makes an object on the heap, if the library has both a constructor and a destructor for it.
func (c *call) construct(p *parameter) bool {
	returning, arguments := c.helper(creating, 0, func(f cdecl.Function) bool { return c.resolve(f.Result).pointsTo(p.shape) })
	filling, _ := c.helper(creating, 1, func(f cdecl.Function) bool {
		made := c.resolve(f.Params[0].Type)
		return len(f.Params) == 1 && made.pointers == 2 && made.base == p.base
	})
	destroy := c.destructor(p.shape, true)
	if destroy == "" || returning == nil && filling == nil {
		return false
	}
	kind := c.visible(p.Type)
	kind.Const, p.argument = false, c.variable(cmp.Or(p.Name, "object"))
	if returning != nil {
		c.before(fmt.Sprintf("%s = %s(%s);", c.visible(returning.Result).Declare(p.argument), returning.Qualified(), strings.Join(arguments, ", ")))
	} else {
		c.before(kind.Declare(p.argument)+" = NULL;", filling.Qualified()+"(&"+p.argument+");")
	}
	c.before("if (!" + p.argument + ") abort(); /* Without it there is nothing to fuzz. */")
	c.after(destroy + "(" + p.argument + ");")
	return true
}

// helper returns the simplest function of a kind whose parameters, after the
// first few, all have evident values, and those values.
func (c *call) helper(verbs source.Vocabulary, given int, fits func(cdecl.Function) bool) (best *cdecl.Function, arguments []string) {
	for _, function := range c.neighbours(c.function.File) {
		if len(function.Params) < given || function.Name == c.function.Name || !fits(function) || !verbs.In(function.Name) {
			continue
		}
		var values []string
		for _, p := range c.parameters(function)[given:] {
			switch {
			case p.pointers == 0 && p.isNumber() && (lengthName().MatchString(p.Name) || p.base == "size_t") && !notLength.In(p.Name):
				values = append(values, "64")
			case p.pointers == 0 && p.isNumber():
				values = append(values, c.number(p))
			case p.pointers > 0 && optional.In(p.Name):
				values = append(values, "NULL")
			}
		}
		if len(values) == len(function.Params)-given && (best == nil || cmp.Or(len(values)-len(arguments), len(function.Name)-len(best.Name)) < 0) {
			best, arguments = &function, values
		}
	}
	return best, arguments
}

// consume follows a function that only tells a parser where its input is with one that reads it.
func (c *call) consume(parser *parameter) {
	for _, verb := range []source.Vocabulary{"load", "parse"} {
		for _, function := range c.neighbours(c.function.File) {
			params := c.parameters(function)
			if !verb.In(function.Name) || len(params) == 0 || len(params) > 2 || !params[0].pointsTo(parser.shape) {
				continue
			}
			arguments := parser.argument
			if len(params) == 2 {
				result := params[1]
				if result.pointers != 1 || !c.isComplete(result.shape) || c.destructor(result.shape, false) == "" {
					continue
				}
				variable := "&" + c.zeroed(result)
				c.after(c.destructor(result.shape, false) + "(" + variable + ");")
				arguments += ", " + variable
			}
			c.followUp = []string{function.Qualified() + "(" + arguments + ");"}
			return
		}
	}
	c.notes = append(c.notes, fmt.Sprintf("%s may only store its input; add the call that reads it", c.function.Name))
}

// zeroed declares an empty struct for p, and returns its name.
func (c *call) zeroed(p *parameter) string {
	name := c.variable(cmp.Or(p.Name, "object"))
	if c.cxx {
		c.before(c.pointee(p).Declare(name) + "{};")
	} else {
		c.before(c.pointee(p).Declare(name)+";", fmt.Sprintf("memset(&%[1]s, 0, sizeof %[1]s);", name))
	}
	return name
}

// initialiseLibrary calls a function such as foo_global_init once, for a function named foo_*.
func (c *call) initialiseLibrary() {
	own := source.Words(c.function.Name)
	start, arguments := c.helper(initialising, 0, func(f cdecl.Function) bool {
		words := slices.DeleteFunc(source.Words(f.Name), source.Vocabulary("global library lib").Has)
		return f.Result.Pointers == 0 && len(words) == 2 && len(own) > 0 && words[0] == own[0] && (len(f.Params) == 0 || len(source.Words(f.Name)) > 2) && c.resolve(f.Result).pointers == 0
	})
	if start != nil {
		c.definitions = append(c.definitions, fmt.Sprintf("%sint LLVMFuzzerInitialize(int *argc, char ***argv) {\n  %s(%s);\n  return 0;\n}", c.linkage(), start.Qualified(), strings.Join(arguments, ", ")))
	}
}
