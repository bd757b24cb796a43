package charness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	destroying source.Vocabulary = "free delete destroy release decref unref put close dispose cleanup clear deinit fini done end"
	// generic are the words of a function that frees any of a library's memory.
	generic source.Vocabulary = "free string str mem memory buffer buf"
)

var allocator = text.Pattern(`(?i)alloc(ate)?($|[^a])|strn?dup|^new$|asprintf`)

// allocations counts the places that allocate, in a function and in what it calls.
func (l *library) allocations(function cdecl.Function) int {
	body, known := l.definition(function)
	if !known {
		return unknownAllocations
	}
	count, seen := 0, map[string]bool{function.Name: true}
	for calls := slices.Clone(body.Calls); len(calls) > 0; calls = calls[1:] {
		if allocator().MatchString(calls[0]) {
			count++
		} else if !seen[calls[0]] {
			seen[calls[0]] = true
			for _, callee := range l.bodies[calls[0]] {
				calls = append(calls, callee.Calls...)
			}
		}
	}
	return count
}

const unknownAllocations = 1 << 20

// release frees a pointer that the function hands over, and reports whether it does.
func (c *call) release(variable string, s shape) bool {
	allocations, destroy := c.allocations(c.function), ""
	switch isBytes := s.kind == character || s.kind == octet || s.kind == void; {
	case isBytes:
	case c.destructor(s, true) != "":
		destroy = c.destructor(s, true)
	case s.kind == record && s.record.HasPointers && c.mentionsType(s):
		destroy = c.genericFree(s, "free data")
	}
	inPieces := s.kind == record && (s.record.HasPointers || s.record.File == nil) && allocations > 1
	if s.constant || allocations == 0 && (destroy == "" || source.Promise(c.function.Name) < source.Reader) {
		return false
	}
	if destroy == "" && !inPieces {
		destroy = c.genericFree(s, generic)
	}
	// With a static variable, the function may keep the memory for its next call.
	if destroy == "" && (allocations == unknownAllocations || inPieces) || s.kind != record && c.function.KeepsState {
		c.excuseLeaks(variable)
		return false
	}
	condition, statement := variable, cmp.Or(destroy, "free")+"("+variable+");"
	if isNew := destroy == "" && slices.Contains(c.function.Calls, "new"); isNew && s.kind == record {
		statement = "delete " + variable + ";"
	} else if isNew {
		statement = "delete[] " + variable + ";"
	}
	if c.writable != "" && s.kind != record { // it may be a part of the input
		c.include("sanitizer/allocator_interface.h")
		condition = fmt.Sprintf("(void *)%[1]s != %[2]s && __sanitizer_get_ownership(%[1]s)", variable, c.writable)
	}
	c.after("if (" + condition + ") " + statement)
	return true
}

// mentionsType reports whether the library's function for freeing any of its data knows this type.
func (c *call) mentionsType(s shape) bool {
	return slices.ContainsFunc(c.bodies[unqualified(c.genericFree(s, "free data"))], func(body cdecl.Function) bool {
		return strings.Contains(c.index.Project.Text(body.File.Path), strings.TrimPrefix(s.base, source.Words(s.base + "_x")[0]+"_"))
	})
}

// excuseLeaks keeps what the harness cannot free from being blamed on the library.
func (c *call) excuseLeaks(variable string) {
	c.leaky = true
	c.notes = append(c.notes, fmt.Sprintf("nothing evidently frees `%s`, so the harness turns leak detection off; free it there if you can", variable))
}

// destructor returns the function that frees an object: the memory of the
// object itself if onHeap, and else only what it holds.
func (c *call) destructor(s shape, onHeap bool) string {
	best, bestRank := "", 0
	for _, function := range c.neighbours(c.function.File) {
		if len(function.Params) != 1 || !c.resolve(function.Params[0].Type).pointsTo(s) || function.Name == c.function.Name {
			continue
		}
		words := source.Words(function.Name)
		verb := slices.IndexFunc(strings.Fields(string(destroying)), func(verb string) bool {
			return slices.Contains(words, verb) || len(verb) > 3 && strings.HasSuffix(function.Name, verb)
		})
		body, known := c.definition(function)
		freesObject := known && slices.Contains(body.Frees, body.Params[0].Name)
		if verb < 0 || !onHeap && (freesObject || !known) {
			continue
		}
		rank := len(words)*100 + verb
		switch {
		case source.Vocabulary("decref unref").In(function.Name):
			rank -= 2000 // where references are counted, nothing else may free
		case freesObject:
			rank -= 1000
		case onHeap && source.Vocabulary("clear cleanup deinit fini done end").In(function.Name):
			continue
		}
		if best == "" || rank < bestRank {
			best, bestRank = function.Qualified(), rank
		}
	}
	return best
}

// genericFree returns a function such as foo_free(void *), named with a prefix and the given words.
func (c *call) genericFree(s shape, words source.Vocabulary) string {
	own := source.Words(c.function.Name)
	for _, function := range c.neighbours(c.function.File) {
		if len(function.Params) != 1 || !source.Vocabulary("free").In(function.Name) {
			continue
		}
		param := c.resolve(function.Params[0].Type)
		fitting := !slices.ContainsFunc(source.Words(function.Name), func(word string) bool { return !words.Has(word) && !slices.Contains(own, word) })
		if fitting && (param.pointsTo(s) || param.pointers == 1 && param.kind == void) {
			return function.Qualified()
		}
	}
	return ""
}
