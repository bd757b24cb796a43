package charness

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

var notInFileName = text.Pattern(`\W+`)

func (c *call) render() source.Harness {
	extension := ".c"
	if c.cxx {
		extension = ".cc"
	}
	headers := append([]string{"stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h"}, c.headers...)
	body := append([]string{c.statement}, c.followUp...)
	if c.leaky {
		headers = append(headers, "sanitizer/lsan_interface.h")
		body = slices.Concat([]string{"__lsan_disable(); /* Nothing below frees all that the call allocates. */"}, body, []string{"__lsan_enable();"})
	}
	if c.cxx {
		body = slices.Concat([]string{"try {"}, indent(c.callInTry()), []string{"} catch (const std::exception &) {", "  // Refusing an input is not a bug.", "}"})
		headers = append(headers, "exception")
	}
	var code strings.Builder
	fmt.Fprintf(&code, "/* A libFuzzer harness for %s. */\n\n", c.function.Qualified())
	for _, header := range headers {
		fmt.Fprintf(&code, "#include <%s>\n", header)
	}
	for _, part := range append([]string{c.declaration()}, c.definitions...) {
		fmt.Fprintf(&code, "\n%s\n", part)
	}
	if c.seesBody() {
		code.WriteString("\n/* Inlined here, the function would lose the work whose results nothing uses. */\n#pragma clang optimize off\n")
	}
	fmt.Fprintf(&code, "\n%sint %s(const uint8_t *data, size_t size) {\n", c.linkage(), cdecl.EntryPoint)
	for _, paragraph := range [][]string{c.setup, body, append(c.cleanup, "return 0;")} {
		if len(paragraph) > 0 {
			code.WriteString(strings.Join(indent(paragraph), "\n") + "\n\n")
		}
	}
	return source.Harness{
		Body: c.separateBody(),
		Path: path.Join(c.dir, "fuzz_"+notInFileName().ReplaceAllString(c.function.Qualified(), "_")+extension),
		Code: strings.TrimSuffix(code.String(), "\n") + "}\n", Notes: c.notes,
	}
}

func (c *call) separateBody() string {
	body, defined := c.definition(c.function)
	if !defined || c.seesBody() || source.IsCXX(body.File.Path) != c.cxx {
		return ""
	}
	return body.File.Path
}

// callInTry returns the call with the cleanup of its result, which lives in the same block.
func (c *call) callInTry() []string {
	lines := append([]string{c.statement}, c.followUp...)
	if c.leaky {
		lines = slices.Insert(lines, 0, "__lsan::ScopedDisabler excused; // Nothing below frees all that the call allocates.")
	}
	if c.freesResult {
		lines, c.cleanup = append(lines, c.cleanup[0]), c.cleanup[1:]
	}
	return lines
}

func indent(lines []string) []string {
	indented := make([]string, len(lines))
	for i, line := range lines {
		indented[i] = "  " + line
	}
	return indented
}

func (c *call) linkage() string {
	if c.cxx {
		return `extern "C" `
	}
	return ""
}
