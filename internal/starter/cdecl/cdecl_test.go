package cdecl

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// declarations pairs code with its functions, as summary spells them.
var declarations = map[string]string{
	"int f(const char *s);":                                                                             "int f(const char *s)",
	"API(node *) f(const char *const s);":                                                               "node *f(const char *s)",
	"EXTERN int EXPORT f OF((Bytef FAR *d,\n uLong n));":                                                "int f(Bytef *d, uLong n)",
	"BEGIN_DECLS DEPRECATED(\"a(b)\") API int f(z_const u8 *, size_t) NONNULL((1));":                    "int f(const u8 *, size_t)",
	"API(enum status) XCALL f(unsigned long n UNUSED, unsigned, char out[32]);":                         "enum status f(unsigned long n, unsigned, char *out)",
	"__attribute__((pure)) int (f)(void);":                                                              "int f()",
	"BOOL API XXH32(const BYTE *p, DWORD n);":                                                           "BOOL XXH32(const BYTE *p, DWORD n)",
	"int\nf(a, n, m)\n char *a;\n int n;\n{ return 0; } int g(void);":                                   "int f(char *a, int n, int m) {}; int g()",
	"int f(int (*each)(void *, int), const char *format, ...);":                                         "int f(function each, const char *format, ...)",
	"/* int a(void); */ // int b(void);\nchar *s = \"int c(void);\"; int f(void);":                      "int f()",
	"#if 0\nint a(void);\n#elif defined(_WIN32)\nint b(void);\n#else\nint f(void);\n#endif":             "int f()",
	"#ifdef A\nint f(int a) {\n#else\nint f(long a) {\n#endif\n} int g(void);":                          "int f(int a) {}; int g()",
	"#define M(x) \\\n int a(x);\n#define LOCAL static\nLOCAL int f(void) { a(1); }":                    "static int f() {}",
	"struct s { int (*read)(char *); }; struct s *f(void) {} int t[] = {1};":                            "struct s *f() {}",
	`extern "C" { int f(char *s); }`:                                                                    "int f(char *s)",
	"namespace a::b { inline namespace v1 { auto f(std::string_view s, X x = {}) noexcept -> bool; } }": "bool a::b::f(std::string_view s, X x)",
	"#define OPEN namespace n {\n#define CLOSE }\nOPEN int f(); CLOSE int g();":                         "int n::f(); int g()",
	"namespace { int f(const std::vector<uint8_t> &v) {} }":                                             "static int f(const std::vector<uint8_t> &v) {}",
	"class API C : public B { int a(); public: C(); ~C(); int f(); bool operator<(C); };":               "hidden int C::a(); int C::f()",
	"template <class T> T f(std::map<int, T> m); int C::g() const {}":                                   "template T f(std::map<int, T> m); int C::g() {}",
}

func parse(src string) *File {
	file := Scan("a.h", src)
	Parse(file)
	return file
}

func summary(file *File) string {
	var all []string
	for _, f := range file.Functions {
		var params []string
		for _, param := range f.Params {
			params = append(params, strings.TrimSpace(param.Type.Declare(param.Name)))
		}
		when := func(holds bool, text string) string { return map[bool]string{true: text}[holds] }
		all = append(all, fmt.Sprint(when(f.Static, "static "), when(f.Hidden, "hidden "), when(f.Template, "template "),
			f.Result.Declare(f.Qualified()), "(", strings.Join(params, ", "), when(f.Variadic, ", ..."), ")", when(f.Defined, " {}")))
	}
	return strings.Join(all, "; ")
}

func TestFunctions(t *testing.T) {
	for src, want := range declarations {
		if got := summary(parse(src)); got != want {
			t.Errorf("%s\n got %s\nwant %s", src, got, want)
		}
	}
}

func TestAliases(t *testing.T) {
	file := parse("typedef unsigned char Byte; typedef Byte FAR Bytef; typedef struct s { char *p; } s_t, *s_p; using Text = const char *;")
	for name, want := range map[string]string{"Byte": "unsigned char", "Bytef": "Byte", "s_t": "struct s", "s_p": "struct s *", "Text": "const char *"} {
		if got := file.Aliases[name].String(); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestPreprocessorLines(t *testing.T) {
	file := parse("#ifndef A_H\n#define A_H\n#include \"a//b.h\"\n#ifdef A_IMPLEMENTATION\n# include <c.h> // why\n#endif\n#endif\n" +
		"#ifndef MODE\n#error set it\n#endif\n#ifdef FUZZ\nint LLVMFuzzerTestOneInput(char *d, long n) {}\n#endif")
	if want := []Include{{"a//b.h", false, false}, {"c.h", true, true}}; !slices.Equal(file.Includes, want) {
		t.Errorf("includes are %v, want %v", file.Includes, want)
	}
	if got := fmt.Sprintln(file.Implementation, file.Requires, file.EntryGuard); got != "A_IMPLEMENTATION [MODE] FUZZ\n" {
		t.Errorf("got %s", got)
	}
}

func FuzzParse(f *testing.F) {
	for src := range declarations {
		f.Add(src)
	}
	f.Fuzz(func(t *testing.T, src string) {
		for _, function := range parse(src).Functions {
			if !isIdentifier(function.Name) || function.Line < 1 || function.Line > 1+strings.Count(src, "\n") {
				t.Errorf("function %q at line %d", function.Name, function.Line)
			}
		}
	})
}
