package goharness

import (
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/types"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/caulk-project/caulk/internal/starter/source"
)

// target is a function or method to fuzz.
type target struct {
	*pkg
	path string
	file *ast.File
	decl *ast.FuncDecl
}

type param struct {
	name string
	kind ast.Expr
}

func (t target) receiver() string {
	if t.decl.Recv == nil || len(t.decl.Recv.List) == 0 {
		return ""
	}
	return strings.TrimPrefix(types.ExprString(t.decl.Recv.List[0].Type), "*")
}

func (t target) name(separator string) string {
	if t.receiver() == "" {
		return t.decl.Name.Name
	}
	return t.receiver() + separator + t.decl.Name.Name
}

func (t target) params() []param {
	var params []param
	for _, field := range t.decl.Type.Params.List {
		if _, variadic := field.Type.(*ast.Ellipsis); variadic {
			break
		}
		for _, name := range field.Names {
			params = append(params, param{name.Name, field.Type})
		}
		if len(field.Names) == 0 {
			params = append(params, param{"_", field.Type})
		}
	}
	return params
}

// value is an expression and the package that it needs.
type value struct{ expression, imports string }

var (
	inputs = map[string]value{
		"[]byte": {"data", ""}, "[]uint8": {"data", ""}, "string": {"string(data)", ""},
		"io.Reader": {"bytes.NewReader(data)", "bytes"}, "io.ReadSeeker": {"bytes.NewReader(data)", "bytes"}, "io.ReaderAt": {"bytes.NewReader(data)", "bytes"},
		"io.ByteReader": {"bytes.NewReader(data)", "bytes"}, "*bytes.Reader": {"bytes.NewReader(data)", "bytes"}, "*bytes.Buffer": {"bytes.NewBuffer(data)", "bytes"},
		"io.ReadCloser": {"io.NopCloser(bytes.NewReader(data))", "bytes io"}, "*bufio.Reader": {"bufio.NewReader(bytes.NewReader(data))", "bufio bytes"},
	}
	others = map[string]value{
		"string": {`""`, ""}, "bool": {"false", ""}, "any": {"new(interface{})", ""}, "interface{}": {"new(interface{})", ""},
		"context.Context": {"context.Background()", "context"}, "io.Writer": {"io.Discard", "io"}, "time.Duration": {"0", ""},
		"[]byte": {"make([]byte, 1024+16*len(data))", ""},
	}
)

const (
	numbers source.Vocabulary = "int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 byte rune float32 float64"
	outputs source.Vocabulary = "dst dest out output"
)

func (t target) harness() (source.Harness, error) {
	switch {
	case t.decl.Type.TypeParams != nil || strings.Contains(t.receiver(), "["):
		return source.Harness{}, errors.New("it is generic, and its type arguments are not evident")
	case strings.HasPrefix(strings.ToLower(t.decl.Name.Name), "must"):
		return source.Harness{}, errors.New("it is meant to panic on bad input")
	}
	arguments, imports, err := t.arguments()
	if err != nil {
		return source.Harness{}, err
	}
	callee, err := t.callee()
	if err != nil {
		return source.Harness{}, err
	}
	title := []rune(t.name(""))
	title[0] = unicode.ToUpper(title[0])
	test, file := "Fuzz"+string(title), path.Join(path.Dir(t.path), strings.ToLower(t.name("_"))+"_fuzz_test.go")
	if t.declared[test] != nil && !t.project.Has(file) {
		test += "Input"
	}
	discard := ""
	if results := t.decl.Type.Results.NumFields(); results > 0 {
		discard = strings.Repeat("_, ", results-1) + "_ = "
	}
	imports = slices.Compact(slices.Sorted(slices.Values(append(imports, "testing"))))
	code, err := format.Source(fmt.Appendf(nil, "%spackage %s\n\nimport (\n\"%s\"\n)\n\nfunc %s(f *testing.F) {\nf.Add([]byte{}) // add a few valid inputs, too\nf.Fuzz(func(_ *testing.T, data []byte) {\n%s%s(%s)\n})\n}\n",
		buildConstraint(t.file), t.file.Name.Name, strings.Join(imports, "\"\n\""), test, discard, callee, strings.Join(arguments, ", ")))
	return source.Harness{Path: strings.Replace(file, "/_", "/", 1), Code: string(code)}, err
}

// The kinds of input, from the least to the most appealing.
const (
	fileName = iota + 1
	plainText
	rawBytes
)

func (t target) arguments() (arguments, imports []string, err error) {
	params := t.params()
	input, best := -1, 0
	for i, p := range params {
		kind := types.ExprString(p.kind)
		appeal := rawBytes
		if kind == "string" && source.Places.In(p.name) {
			appeal = fileName
		} else if kind == "string" {
			appeal = plainText
		}
		if _, takesBytes := inputs[kind]; takesBytes && !outputs.In(p.name) && appeal > best {
			input, best = i, appeal
		}
	}
	if input < 0 {
		return nil, nil, errors.New("it takes no []byte, string or io.Reader")
	}
	if best == fileName && t.importsOS() {
		return nil, nil, fmt.Errorf("`%s` names a file, and a harness must not open random paths", params[input].name)
	}
	for i, p := range params {
		argument := inputs[types.ExprString(p.kind)]
		if i == input+1 && source.Vocabulary("size len length").In(p.name) && numbers.Has(types.ExprString(p.kind)) {
			argument = value{types.ExprString(p.kind) + "(len(data))", ""}
		} else if i != input {
			if argument = t.other(p.kind); argument.expression == "" {
				return nil, nil, fmt.Errorf("there is no evident value for `%s %s`", p.name, types.ExprString(p.kind))
			}
		}
		arguments, imports = append(arguments, argument.expression), append(imports, strings.Fields(argument.imports)...)
	}
	return arguments, imports, nil
}

func (t target) importsOS() bool {
	return slices.ContainsFunc(t.file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"os"` || spec.Path.Value == `"io/ioutil"` })
}
