package charness

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
)

// appeal says how likely the parameter is to be the function's input.
func (p *parameter) appeal() int {
	isContainer := p.kind == container && p.pointers == 0
	readOnly := p.constant || isContainer && p.Type.Reference != "&"
	if !p.isBytes() && !isContainer || p.isLength || p.Type.Bound != "" || !readOnly && outputs.In(p.Name) || p.kind == void && p.length == nil {
		return 0
	}
	appeal := 1
	for weight, holds := range map[int]bool{8: readOnly, 4: !source.Places.In(p.Name), 2: p.length != nil, 1: inputs.In(p.Name)} {
		if holds {
			appeal += weight
		}
	}
	return appeal
}

// chooseInput returns the parameter that gets the fuzzer's bytes.
func chooseInput(function cdecl.Function, params []*parameter) (*parameter, error) {
	var input *parameter
	for _, p := range params {
		if p.appeal() > 0 && (input == nil || p.appeal() > input.appeal()) {
			input = p
		}
	}
	switch {
	case input == nil:
		return nil, errors.New("it takes neither bytes nor a string")
	case input.Name != "" && !input.constant && slices.Contains(function.Frees, input.Name):
		return nil, fmt.Errorf("it frees %s", input)
	case input.length != nil:
		return input, nil
	case input.kind == octet && !texts.In(input.Name) && !strings.HasSuffix(input.Type.Base, "Char"), strings.Contains(function.Name, "compress") && input.kind != container:
		return nil, fmt.Errorf("nothing says how long %s is", input)
	}
	for _, p := range params {
		if p == input && source.Vocabulary("file filename fname filepath").In(p.Name) || p.appeal() > 0 && opensFile(function, p) {
			return nil, fmt.Errorf("%s names a file, and a harness must not open random paths", p)
		}
	}
	return input, nil
}

// opensFile tells a path that is used from one that is only text to take apart.
func opensFile(function cdecl.Function, p *parameter) bool {
	return (source.Places.In(p.Name) || p.Name == "") && (source.Vocabulary("file").In(function.Name) || strings.Contains(strings.ToLower(function.Name), "open") || slices.ContainsFunc(function.Calls, func(name string) bool {
		return source.Vocabulary("open fopen opendir stat unlink remove mkdir rename file").In(name)
	}))
}

// feed hands the fuzzer's bytes to the input.
func (c *call) feed(input *parameter) {
	pointer := "data"
	switch {
	case input.kind == container:
		c.feedContainer(input)
		return
	case input.length == nil:
		c.before("/* The copy is no longer than the string, so a read past its end is caught. */",
			"size_t length = 0;", "while (length < size && data[length] != 0) length++;",
			"char *text = (char *)malloc(length + 1);", "memcpy(text, data, length);", `text[length] = '\0';`)
		c.after("free(text);")
		if input.argument = c.cast(input.Type, "char *", "text"); !input.constant {
			c.writable = "text"
		}
		return
	case !input.constant:
		c.before("/* The function may write to its input. */", "uint8_t *copy = (uint8_t *)malloc(size);", "memcpy(copy, data, size);")
		c.after("free(copy);")
		pointer, c.writable = "copy", "copy"
	}
	input.argument = c.cast(input.Type, "uint8_t *", pointer)
	if input.length.isBytes() {
		input.length.argument = input.argument + " + size"
		return
	}
	if most := largest(input.length.shape); most != "" {
		c.setup = slices.Insert(c.setup, 0, "if (size > "+most+") return 0;")
	}
	c.setLength(input.length, "size")
}

// largest returns the limit of a length type that an input could exceed.
func largest(s shape) string {
	switch {
	case s.kind == octet && (strings.HasPrefix(s.base, "u") || strings.Contains(s.base, "uint")):
		return "255"
	case s.kind == octet:
		return "127"
	case strings.Contains(s.base, "short") || strings.Contains(s.base, "16"):
		return "32767"
	}
	return ""
}

func (c *call) feedContainer(input *parameter) {
	kind := standardName(input.base)
	switch c.include(kind); {
	case kind == "std::string" || kind == "std::string_view":
		c.before(kind + " input(reinterpret_cast<const char *>(data), size);")
	case strings.Contains(kind, "span"):
		c.include("std::vector")
		c.before("std::vector<" + strings.TrimPrefix(kind[len("std::span<"):], "const ") + " input(data, data + size);")
	default:
		c.before(kind + " input(data, data + size);")
	}
	if input.argument = "input"; input.Type.Reference == "&&" {
		c.include("std::utility")
		input.argument = "std::move(input)"
	}
}

func standardName(base string) string { return "std::" + strings.TrimPrefix(base, "std::") }
