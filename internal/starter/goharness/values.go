package goharness

import (
	"fmt"
	"go/ast"
	"go/types"
	"strings"
)

// other returns a value for a parameter that is not the input, if one is evident.
func (t target) other(kind ast.Expr) value {
	written := types.ExprString(kind)
	name, isPointer := strings.CutPrefix(written, "*")
	underlying := name
	if defined := t.types[name]; defined != nil {
		underlying = types.ExprString(defined)
	}
	_, isStruct := t.types[name].(*ast.StructType)
	switch {
	case others[written].expression != "":
		return others[written]
	case isPointer && t.constructor(name) != "":
		return value{t.constructor(name), ""}
	case isPointer && (isStruct && t.isUsableWhenZero(name) || numbers.Has(underlying) || underlying == "string"):
		return value{"new(" + name + ")", ""}
	case isPointer:
	case numbers.Has(underlying):
		return value{"0", ""}
	case underlying == "string" || underlying == "bool":
		return others[underlying]
	case isStruct && t.isUsableWhenZero(name), strings.HasPrefix(underlying, "[]") && !strings.Contains(written, "."), strings.HasPrefix(underlying, "map[") && !strings.Contains(written, "."):
		return value{written + "{}", ""}
	}
	return value{}
}

// constructor returns a call such as NewParser(), if it needs nothing and cannot fail.
func (t target) constructor(kind string) string {
	for _, name := range []string{"New" + kind, "new" + strings.ToUpper(kind[:1]) + kind[1:], "New"} {
		if decl := t.declared[name]; decl != nil && len(target{decl: decl}.params()) == 0 && decl.Type.Results.NumFields() == 1 && types.ExprString(decl.Type.Results.List[0].Type) == "*"+kind {
			return name + "()"
		}
	}
	return ""
}

// isUsableWhenZero takes a type with a constructor to need it.
func (t target) isUsableWhenZero(kind string) bool {
	for name, decl := range t.declared {
		if strings.HasPrefix(strings.ToLower(name), "new") && decl.Type.Results.NumFields() > 0 && strings.TrimPrefix(types.ExprString(decl.Type.Results.List[0].Type), "*") == kind {
			return false
		}
	}
	return true
}

func (t target) callee() (string, error) {
	switch kind := t.receiver(); {
	case kind == "":
		return t.decl.Name.Name, nil
	case t.constructor(kind) != "":
		return t.constructor(kind) + "." + t.decl.Name.Name, nil
	case t.isUsableWhenZero(kind) || strings.HasPrefix(t.decl.Name.Name, "Unmarshal"):
		return "new(" + kind + ")." + t.decl.Name.Name, nil
	default:
		return "", fmt.Errorf("it needs a %s, and there is no evident way to make one", kind)
	}
}
