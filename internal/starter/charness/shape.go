package charness

import (
	"regexp"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/text"
)

// kind is what a type comes to when its typedefs and pointers are taken away.
type kind int

const (
	unknown kind = iota
	void
	character
	octet
	integer
	// scalar is a boolean or a floating-point number.
	scalar
	enumeration
	// record is a struct or class, whose body may be out of sight.
	record
	callback
	// container is a C++ string, view or vector of bytes.
	container
)

// shape is a type with its typedefs resolved.
type shape struct {
	kind     kind
	base     string
	pointers int
	constant bool
	record   cdecl.Record
	callback *cdecl.Function
}

var standardKinds = []struct {
	pattern func() *regexp.Regexp
	kind    kind
}{
	{text.Pattern(`^void$`), void},
	{text.Pattern(`^(char|gchar)$`), character},
	{text.Pattern(`^((un)?signed char|char unsigned|(std::)?u?_?int8_t|u_char|guint8|guchar|std::byte)$`), octet},
	{text.Pattern(`^(((un)?signed|short|long|int) ?)+$|^(std::)?(s?size_t|u?_?int(_fast|_least)?(\d+|ptr|max)_t|ptrdiff_t|off_t|socklen_t|time_t|u_(int|long|short)|gs?size)$`), integer},
	{text.Pattern(`^(bool|_Bool|float|(long )?double)$`), scalar},
	{text.Pattern(`^(std::)?(string|string_view|(vector|span)<(const )?(char|unsigned char|(std::)?uint8_t)>)$`), container},
}

const maxAliasChain = 16

func (l *library) resolve(written cdecl.Type) shape {
	s := shape{base: written.Base, pointers: written.Pointers, constant: written.Const, callback: written.Callback}
	for range maxAliasChain {
		if s.callback != nil {
			s.kind = callback
			return s
		}
		for _, standard := range standardKinds {
			if standard.pattern().MatchString(s.base) {
				s.kind = standard.kind
				return s
			}
		}
		next, isAlias := l.aliases[unqualified(s.base)]
		if !isAlias {
			break
		}
		// In `const handle h`, it is the pointer that is constant.
		s.constant = next.Const || s.constant && next.Pointers == 0
		s.base, s.pointers, s.callback = next.Base, s.pointers+next.Pointers, next.Callback
	}
	tag, name, tagged := strings.Cut(s.base, " ")
	if !tagged {
		name = unqualified(tag)
	}
	var known bool
	switch s.record, known = l.records[name]; {
	case s.record.Enum || tag == "enum":
		s.kind, s.base = enumeration, name
	case known || tagged && !strings.Contains(s.base, "<"):
		s.kind, s.base = record, name
	}
	return s
}

func unqualified(name string) string { return name[strings.LastIndex(name, ":")+1:] }

func (s shape) isBytes() bool {
	return s.pointers == 1 && (s.kind == character || s.kind == octet || s.kind == void)
}

func (s shape) isNumber() bool {
	return s.kind == integer || s.kind == scalar || s.kind == enumeration || s.kind == octet || s.kind == character
}

// pointsTo reports whether s is a pointer to the same type as other is made of.
func (s shape) pointsTo(other shape) bool { return s.pointers == 1 && s.base == other.base }
