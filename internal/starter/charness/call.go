package charness

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
)

// call is the code around one call of a function.
type call struct {
	*library
	function cdecl.Function
	cxx      bool

	hasCallback, leaky, freesResult bool
	taken                           map[string]bool
	headers                         []string
	definitions                     []string
	setup, cleanup                  []string
	statement                       string
	// writable is the input's variable, if the function could hand back a part of it.
	writable string
	// followUp is a second call, which reads what the first only stored.
	followUp []string
	notes    []string
}

func (l *library) harness(function cdecl.Function) (source.Harness, error) {
	c := &call{library: l, function: l.completed(function), taken: map[string]bool{}}
	body, defined := l.definition(c.function)
	c.function.Calls, c.function.Frees, c.function.KeepsState = body.Calls, body.Frees, body.KeepsState
	c.cxx = isCXX(function.File) || defined && source.IsCXX(body.File.Path) || function.Scope != ""
	if defined && source.IsC(body.File.Path) && function.Scope == "" {
		c.cxx = false // a C header may have a part for C++
	}
	if err := c.checkCallable(defined); err != nil {
		return source.Harness{}, err
	}
	if err := c.plan(); err != nil {
		return source.Harness{}, err
	}
	return c.render(), nil
}

func isCXX(file *cdecl.File) bool {
	return file.CXX || !source.IsC(file.Path) && !strings.HasSuffix(strings.ToLower(file.Path), ".h")
}

func (c *call) checkCallable(defined bool) error {
	switch f := c.function; {
	case f.Hidden:
		return errors.New("it is not a public member")
	case f.Static && !f.Member && !source.IsHeader(f.File.Path):
		return errors.New("it is static, so no other file can call it")
	case f.Template:
		return errors.New("it is a template, and its arguments are not evident")
	case f.Variadic:
		return errors.New("it takes a variable number of arguments, which the input would have to match")
	case strings.ContainsAny(f.File.Path, `"\`) || strings.Contains(f.File.Path, "*/"):
		return errors.New("an #include cannot name its file")
	case !defined && len(c.bodies[f.Name]) == 0:
		c.notes = append(c.notes, fmt.Sprintf("the body of %s was not found; the harness links only if the build makes it", f.Name))
	}
	return nil
}

func (c *call) plan() error {
	params := c.parameters(c.function)
	input, err := chooseInput(c.function, params)
	if err != nil {
		return err
	}
	c.hasCallback = slices.ContainsFunc(params, func(p *parameter) bool { return p.kind == callback })
	c.feed(input)
	callee, err := c.callee()
	if err != nil {
		return err
	}
	position := slices.Index(params, input)
	if optional := slices.IndexFunc(params, func(p *parameter) bool { return p.HasDefault && p.argument == "" }); optional > max(position, slices.Index(params, input.length)) && !params[optional].isLength {
		params = params[:optional]
	}
	for i, p := range params {
		if p.argument == "" && !p.isLength {
			if err := c.supply(p, i < position); err != nil {
				return err
			}
		}
	}
	arguments := make([]string, len(params))
	for i, p := range params {
		if arguments[i] = p.argument; p.argument == "" {
			arguments[i] = c.zero(p) // the length of something that turned out to be a single object
			if p.pointers > 0 {
				return fmt.Errorf("there is no evident value for %s", p)
			}
		}
	}
	c.statement = callee + "(" + strings.Join(arguments, ", ") + ");"
	c.initialiseLibrary()
	if source.Vocabulary("set").In(c.function.Name) && source.Vocabulary("input source").In(c.function.Name) && params[0].kind == record {
		c.consume(params[0])
	}
	c.keepResult()
	return nil
}

// callee returns what to call, and makes the object that a method needs.
func (c *call) callee() (string, error) {
	if !c.function.Member || c.function.Static {
		return c.function.Qualified(), nil
	}
	if c.records[unqualified(c.function.Scope)].NeedsArguments {
		return "", fmt.Errorf("it needs a %s, which has no public constructor without arguments", c.function.Scope)
	}
	name := c.variable("object")
	c.before(c.function.Scope + " " + name + "{};")
	return name + "." + c.function.Name, nil
}

func (c *call) keepResult() {
	result, name := c.resolve(c.function.Result), c.variable("result")
	declaration := c.visible(c.function.Result).Declare(name)
	if c.cxx {
		declaration = "auto " + name
	}
	switch isOwned := !c.function.Member || c.function.Static; {
	case result.pointers == 1 && isOwned && c.release(name, result):
		c.freesResult = true
	case result.pointers == 0 && result.kind == record && c.destructor(result, false) != "":
		c.after(c.destructor(result, false) + "(&" + name + ");")
		c.freesResult = true
	default:
		if (result.pointers > 1 || result.pointers == 0 && result.record.HasPointers && !c.cxx) && c.allocations(c.function) > 0 {
			c.excuseLeaks(name)
		}
		// A static function whose result no caller takes is compiled without it.
		if !c.seesBody() || result.kind == void && result.pointers == 0 {
			return
		}
		if c.cxx {
			declaration = "const auto &" + name
		}
	}
	c.statement = declaration + " = " + c.statement
}

// seesBody reports whether the function is compiled as a part of the harness.
func (c *call) seesBody() bool {
	body, defined := c.definition(c.function)
	return defined && (source.IsHeader(body.File.Path) || c.function.Defined && !c.canDeclare())
}

func (c *call) before(lines ...string) { c.setup = append(c.setup, lines...) }

// after adds a line of cleanup. What was made last is freed first.
func (c *call) after(line string) { c.cleanup = slices.Insert(c.cleanup, 0, line) }

const reserved source.Vocabulary = "data size text length copy input free malloc calloc memset memcpy abort new delete class this"

// variable returns a name like wanted that is not in use.
func (c *call) variable(wanted string) string {
	if wanted == "" {
		wanted = "value"
	}
	name := wanted
	for n := 2; c.taken[name] || reserved.Has(name) || c.bodies[name] != nil || c.aliases[name].Base != "" || c.records[name].Name != "" || name == c.function.Name; n++ {
		name = fmt.Sprint(wanted, n)
	}
	c.taken[name] = true
	return name
}

// include asks for a header, by its name or by a type such as std::vector<char>.
func (c *call) include(standardType string) {
	name, _, _ := strings.Cut(strings.TrimPrefix(standardType, "std::"), "<")
	if !slices.Contains(c.headers, name) {
		c.headers = append(c.headers, name)
	}
}

// visible qualifies a type that was written inside a namespace or class.
func (c *call) visible(kind cdecl.Type) cdecl.Type {
	if record := c.records[kind.Base]; c.cxx && record.Scope != "" {
		kind.Base = record.Scope + "::" + kind.Base
	} else if scope := c.aliases[kind.Base].Scope; c.cxx && scope != "" {
		kind.Base = scope + "::" + kind.Base
	}
	return kind
}

// cast converts value, of the type from, where that is needed.
func (c *call) cast(to cdecl.Type, from, value string) string {
	to.Reference = ""
	if spelt := c.visible(to).String(); strings.TrimPrefix(spelt, "const ") != from {
		return "(" + spelt + ")" + value
	}
	return value
}
