// Package cdecl reads the declarations in C and C++ files without a compiler.
// It knows neither the build's flags nor the system's headers, so it takes what
// it recognises and passes over the rest.
package cdecl

import "strings"

// File is what one source file or header declares.
type File struct {
	Path     string
	Includes []Include
	// Macros holds the first definition of each macro without parameters.
	Macros map[string]string
	// Requires lists the macros whose absence is an #error.
	Requires []string
	// Implementation is the macro that turns on a single-header library's code.
	Implementation string
	// EntryGuard is a macro that must be set for EntryPoint to be compiled.
	EntryGuard string
	// CXX means that the file has namespaces, classes or templates.
	CXX       bool
	Functions []Function
	Records   []Record
	Aliases   map[string]Type

	code tokens
}

// Function is a prototype or a definition.
type Function struct {
	Name string
	// Scope is the namespaces and classes around it, as in a::b.
	Scope  string
	File   *File
	Line   int
	Result Type
	Params []Param

	Variadic, Static, Template, Defined bool
	// Member means that it is declared inside a class, and Hidden that it is not public there.
	Member, Hidden bool
	ExternC        bool
	// KeepsState means that its body has a static variable.
	KeepsState bool
	// Calls are the functions that its body calls, and Frees the variables that it passes to a deallocator.
	Calls, Frees []string
}

// Qualified returns the name with its scope.
func (f Function) Qualified() string { return qualify(f.Scope, f.Name) }

func qualify(scope, name string) string { return strings.TrimPrefix(scope+"::"+name, "::") }

// Param is one parameter. Its name may be empty.
type Param struct {
	Name       string
	Type       Type
	HasDefault bool
}

// Type is a type as it is written.
type Type struct {
	// Base is such as "unsigned char", "struct node" or "std::vector<char>".
	Base     string
	Const    bool
	Pointers int
	// Reference is "", "&" or "&&".
	Reference string
	// Bound is the length of an array, which also counts as a pointer.
	Bound string
	// Callback is set for a function or a pointer to one.
	Callback *Function
	// Scope is where an alias of this type is declared.
	Scope string
}

func (t Type) String() string {
	spelt := t.Base
	if t.Const {
		spelt = "const " + spelt
	}
	return strings.TrimSpace(spelt + " " + strings.Repeat("*", t.Pointers) + t.Reference)
}

// Declare returns the declaration of a variable of this type.
func (t Type) Declare(name string) string {
	if t.Pointers > 0 || t.Reference != "" {
		return t.String() + name
	}
	return t.String() + " " + name
}

// Record is a struct, union, class or enum whose body is known.
type Record struct {
	Name, Scope string
	File        *File
	Enum        bool
	// First is an enum's first value.
	First       string
	HasPointers bool
	// NeedsArguments means that `T value;` does not compile.
	NeedsArguments bool
}

// Scan reads a file's preprocessor lines. Its declarations need Parse.
func Scan(path, src string) *File {
	file := &File{Path: path, Macros: map[string]string{}, Aliases: map[string]Type{}}
	file.code = (&preprocessor{file: file}).run(lex(src))
	return file
}

// Parse reads the declarations of files that belong together.
func Parse(files ...*File) {
	// Only the macros that open or close a scope, or hide `static`, change how a file is read.
	structural := map[string]tokens{}
	for _, file := range files {
		for name, body := range file.Macros {
			if code := tokens(lex(body)); structural[name] == nil && len(code) <= maxMacroTokens && isStructural(code) {
				structural[name] = code
			}
		}
	}
	for _, file := range files {
		code := make(tokens, 0, len(file.code))
		for _, tok := range file.code {
			if structural[tok.text] == nil {
				code = append(code, tok)
			}
			for _, part := range structural[tok.text] {
				code = append(code, token{part.text, tok.line})
			}
		}
		file.code = nil
		(&scope{file: file}).read(code)
	}
}

const maxMacroTokens = 12

func isStructural(code tokens) bool {
	spelt := code.String()
	return spelt == "static" || spelt == "static inline" || spelt != "" && strings.Trim(spelt, "}") == "" ||
		code.at(len(code)-1) == "{" && code.has("namespace", "extern")
}
