// Package charness writes a libFuzzer harness for a C or C++ function.
package charness

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
)

// library is what a project's code declares.
type library struct {
	index   *cdecl.Index
	dir     string
	aliases map[string]cdecl.Type
	records map[string]cdecl.Record
	// bodies holds the definitions by unqualified name.
	bodies map[string][]cdecl.Function
	// offered caches the functions that including a file makes callable.
	offered map[*cdecl.File][]cdecl.Function
}

// Functions returns the project's functions. Of those with one name, the best
// declaration comes first. Their harnesses go in dir.
func Functions(index *cdecl.Index, dir string) []source.Function {
	l := &library{index, dir, map[string]cdecl.Type{}, map[string]cdecl.Record{}, map[string][]cdecl.Function{}, map[*cdecl.File][]cdecl.Function{}}
	files := slices.Clone(index.Files)
	ranks := map[*cdecl.File]int{}
	for _, file := range files {
		ranks[file] = l.privacy(file)
	}
	slices.SortStableFunc(files, func(a, b *cdecl.File) int { return cmp.Compare(ranks[a], ranks[b]) })
	var functions []source.Function
	inHeader := map[string]bool{}
	for _, file := range files {
		l.learn(file)
		for _, function := range file.Functions {
			isHeader, name := source.IsHeader(file.Path), function.Qualified()
			if !isHeader && (inHeader[name] || inHeader[unqualified(function.Scope)+"::"+function.Name] || !function.Defined) || name == "main" || name == cdecl.EntryPoint {
				continue
			}
			if index.Project.Role(file.Path) == source.Side && !function.Defined {
				continue
			}
			inHeader[name], inHeader[unqualified(function.Scope)+"::"+function.Name] = isHeader, isHeader
			functions = append(functions, source.Function{
				Name: name, File: file.Path, Line: function.Line, Public: ranks[file] < privateHeader && !strings.Contains("_"+function.Name, "__"),
				Harness: func() (source.Harness, error) { return l.harness(function) },
			})
		}
	}
	return functions
}

const (
	installedHeader = iota
	header
	privateHeader
	sourceFile
	otherCode
)

const private source.Vocabulary = "private priv internal impl detail details bin tools programs apps cli"

func (l *library) privacy(file *cdecl.File) int {
	switch {
	case l.index.Project.Role(file.Path) != source.Product:
		return otherCode
	case !source.IsHeader(file.Path):
		return sourceFile
	case private.In(file.Path):
		return privateHeader
	case source.Vocabulary("include").In(path.Dir(file.Path)):
		return installedHeader
	}
	return header
}

func (l *library) learn(file *cdecl.File) {
	for name, kind := range file.Aliases {
		if _, known := l.aliases[name]; !known {
			l.aliases[name] = kind
		}
	}
	for name, body := range file.Macros {
		if kind, isType := cdecl.ParseType(body); isType && l.aliases[name].Base == "" {
			l.aliases[name] = kind
		}
	}
	for _, record := range file.Records {
		if _, known := l.records[record.Name]; !known {
			l.records[record.Name] = record
		}
	}
	for _, function := range file.Functions {
		if function.Defined && l.index.Project.Role(file.Path) != source.Side {
			l.bodies[function.Name] = append(l.bodies[function.Name], function)
		}
	}
}

// definition returns the body that belongs to a prototype, if the project has it.
func (l *library) definition(function cdecl.Function) (cdecl.Function, bool) {
	if function.Defined {
		return function, true
	}
	for _, body := range l.bodies[function.Name] {
		if len(body.Params) == len(function.Params) && (!body.Static || body.File == function.File) && slices.EqualFunc(body.Params, function.Params, l.isSameParam) {
			return body, true
		}
	}
	return cdecl.Function{}, false
}

func (l *library) isSameParam(a, b cdecl.Param) bool {
	return l.resolve(a.Type).pointers == l.resolve(b.Type).pointers
}

// completed fills in what a prototype leaves to the definition.
func (l *library) completed(function cdecl.Function) cdecl.Function {
	if bodies := l.bodies[function.Name]; len(function.Params) == 0 && len(bodies) > 0 && source.IsC(bodies[0].File.Path) {
		function.Params = bodies[0].Params
	}
	if body, ok := l.definition(function); ok {
		function.Params = slices.Clone(function.Params)
		for i, param := range body.Params {
			function.Params[i].Name = cmp.Or(function.Params[i].Name, param.Name)
		}
	}
	return function
}

// neighbours returns the functions that a harness can call once it includes file.
func (l *library) neighbours(file *cdecl.File) []cdecl.Function {
	if _, known := l.offered[file]; !known {
		var functions []cdecl.Function
		for _, reached := range l.index.Reach(file) {
			for _, function := range reached.Functions {
				if !function.Member && !function.Template && !function.Variadic {
					functions = append(functions, function)
				}
			}
		}
		l.offered[file] = functions
	}
	return l.offered[file]
}
