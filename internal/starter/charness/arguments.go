package charness

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
)

// supply finds a safe argument for a parameter other than the input.
func (c *call) supply(p *parameter, beforeInput bool) error {
	byValue := p.pointers == 0 && (p.Type.Reference == "" || p.constant)
	switch {
	case p.kind == callback && p.pointers <= 1:
		return c.supplyCallback(p)
	case byValue && source.Vocabulary("fd fildes socket sock").In(p.Name):
		return fmt.Errorf("%s must be an open file or socket", p)
	case byValue && p.isNumber():
		p.argument = c.number(p)
	case p.Type.Bound != "" && p.pointers == 1 && p.kind != unknown:
		p.argument = c.variable(p.Name)
		c.before(fmt.Sprintf("%s[%s] = {0};", c.pointee(p).Declare(p.argument), p.Type.Bound))
	case p.length != nil && p.pointers == 1 && (p.isBytes() || p.isNumber() || c.isComplete(p.shape) && !beforeInput):
		c.supplyBuffer(p)
	case p.base == "FILE" && p.pointers == 1 && !inputs.In(p.Name):
		p.argument = c.variable(cmp.Or(p.Name, "sink"))
		c.before("FILE *" + p.argument + " = fopen(\"/dev/null\", \"r+\");")
		c.after("fclose(" + p.argument + ");")
	case p.isBytes():
		return c.supplyBareBytes(p)
	case p.kind == container && p.pointers <= 1:
		name := c.variable(p.Name)
		c.include(standardName(p.base))
		c.before(standardName(p.base) + " " + name + ";")
		p.argument = address(p, name)
	case p.isNumber() && p.pointers <= 1:
		name := c.variable(p.Name)
		c.before(fmt.Sprintf("%s = %s;", c.pointee(p).Declare(name), c.zero(p)))
		p.argument = address(p, name)
	case p.pointers == 2 && p.Type.Pointers > 0 && (!beforeInput || p.kind == record || outputs.In(p.Name)):
		name := c.variable(p.Name)
		c.before(c.pointee(p).Declare(name) + " = NULL;")
		if p.argument = "&" + name; !ends.In(p.Name) {
			c.release(name, p.shape)
		}
	case p.kind == record && p.pointers <= 1:
		return c.supplyObject(p, beforeInput)
	default:
		return fmt.Errorf("there is no evident value for %s", p)
	}
	return nil
}

// pointee returns the type of a variable whose address suits p.
func (c *call) pointee(p *parameter) cdecl.Type {
	if p.Type.Pointers == 0 && p.pointers > 0 {
		return c.visible(cdecl.Type{Base: p.spelling()})
	}
	return c.visible(cdecl.Type{Base: p.Type.Base, Pointers: max(p.Type.Pointers-1, 0), Const: p.Type.Const && p.Type.Pointers > 1})
}

func (p *parameter) spelling() string {
	if p.kind == record {
		return "struct " + p.base
	}
	return p.base
}

func address(p *parameter, variable string) string {
	if p.pointers > 0 {
		return "&" + variable
	}
	return variable
}

func (c *call) number(p *parameter) string {
	switch {
	case p.kind == character:
		return "','"
	case p.kind != integer:
	case source.Vocabulary("base radix").In(p.Name):
		return "10"
	case source.Vocabulary("depth limit").In(p.Name):
		return "64"
	case source.Vocabulary("width height channels stride final").In(p.Name):
		return "1"
	}
	return c.zero(p)
}

func (c *call) zero(p *parameter) string {
	switch {
	case p.kind != enumeration:
		return "0"
	case c.cxx:
		return fmt.Sprintf("static_cast<%s>(0)", c.pointee(p))
	}
	return cmp.Or(p.record.First, "0")
}

// supplyBuffer allocates a buffer whose size the function is told.
func (c *call) supplyBuffer(p *parameter) {
	name := c.variable(cmp.Or(p.Name, "buffer"))
	element := c.pointee(p)
	if p.kind == void {
		element.Base = "char"
	}
	count := c.variable(name + "_count")
	switch most := largest(p.length.shape); {
	case most != "":
		c.before(fmt.Sprintf("size_t %s = %s;", count, most))
	case p.constant || !p.isBytes():
		c.before(fmt.Sprintf("size_t %s = 16;", count))
	case p.length.pointers > 0 || p.length.Type.Reference != "":
		// The function may only report a size there, without reading it first.
		c.before(fmt.Sprintf("size_t %s = 65536 + 256 * size;", count))
	default:
		c.before("/* Half of the inputs get little room, to try the bounds checks. */", fmt.Sprintf("size_t %s = size %% 2 ? 65536 : 16;", count))
	}
	c.before(fmt.Sprintf("%[1]s *%[2]s = (%[1]s *)calloc(%[3]s, sizeof *%[2]s);", element, name, count))
	c.after("free(" + name + ");")
	if p.argument = name; p.length.isBytes() {
		p.length.argument = name + " + " + count
	} else {
		c.setLength(p.length, count)
	}
}

func (c *call) setLength(length *parameter, value string) {
	kind := c.pointee(length)
	if length.argument = c.cast(kind, "size_t", value); length.pointers > 0 || length.Type.Reference != "" {
		name := c.variable(cmp.Or(length.Name, "count"))
		c.before(kind.Declare(name) + " = " + length.argument + ";")
		length.argument = address(length, name)
	}
}

func (c *call) supplyBareBytes(p *parameter) error {
	switch {
	case p.kind == void && (userData.In(p.Name) || c.hasCallback):
		p.argument = "NULL"
	case p.kind == character && p.constant:
		p.argument = `"a"`
	case p.constant || p.kind == void:
		return fmt.Errorf("nothing says what %s must point to", p)
	default:
		return fmt.Errorf("nothing says how much room %s needs", p)
	}
	return nil
}

// supplyCallback defines a function that does nothing.
func (c *call) supplyCallback(p *parameter) error {
	result := c.resolve(p.callback.Result)
	if result.pointers > 0 || result.kind != void && !result.isNumber() || p.callback.Variadic || source.Vocabulary("read alloc free fill").In(p.Name) {
		return fmt.Errorf("the callback `%s` has work to do that a stand-in cannot", p.Name)
	}
	var params []string
	for i, param := range p.callback.Params {
		if param.Type.Callback != nil {
			return fmt.Errorf("the callback `%s` takes a callback itself", p.Name)
		}
		params = append(params, c.visible(param.Type).Declare(cmp.Or(param.Name, fmt.Sprint("arg", i))))
	}
	body := "{}"
	if result.kind != void {
		body = "{ return " + c.zero(&parameter{Param: cdecl.Param{Type: p.callback.Result}, shape: result}) + "; }"
	}
	p.argument = c.variable("ignore_" + cmp.Or(p.Name, "call"))
	c.definitions = append(c.definitions, fmt.Sprintf("static %s(%s) %s", c.visible(p.callback.Result).Declare(p.argument), cmp.Or(strings.Join(params, ", "), "void"), body))
	return nil
}
