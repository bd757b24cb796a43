package crash

import (
	"strconv"
	"strings"
)

// cutFrameNumber finds "#N " before an address, or before TSan's "function file (module+offset)".
func cutFrameNumber(line string) (number int, rest string, found bool) {
	const mostMarks = 8
	rest = line
	for range mostMarks {
		var before string
		if before, rest, found = strings.Cut(rest, "#"); !found {
			return 0, "", false
		}
		if rest == "" || rest[0] < '0' || rest[0] > '9' || !strings.Contains(rest[:min(len(rest), 6)], " ") {
			continue
		}
		digits, frame, _ := strings.Cut(rest, " ")
		frame = strings.TrimLeft(frame, " ")
		number, err := strconv.Atoi(digits)
		// Docker's builder puts a number of its own in front.
		nested := strings.Contains(frame, "  #")
		if err == nil && !nested && (strings.HasPrefix(frame, "0x") || before != "" && strings.Contains(frame, "+0x")) {
			return number, frame, true
		}
	}
	return 0, "", false
}

// parseFrame reads "[ADDRESS in] [FUNCTION] [FILE:LINE:COLUMN] [(MODULE+OFFSET)]".
func parseFrame(s string) Frame {
	var f Frame
	s, _, _ = strings.Cut(strings.Clone(s), " (BuildId: ")
	if strings.HasPrefix(s, "0x") {
		f.Offset, s, _ = strings.Cut(s, " ")
		s = strings.TrimPrefix(s, "in ")
	}
	if open := strings.LastIndexByte(s, '('); open >= 0 && strings.HasSuffix(s, ")") {
		inside := s[open+1 : len(s)-1]
		if plus := strings.LastIndex(inside, "+0x"); plus >= 0 {
			f.Module, f.Offset, s = inside[:plus], inside[plus+1:], s[:open]
		} else if inside == "<unknown module>" {
			s = s[:open]
		}
	}
	s = strings.TrimSuffix(strings.TrimSpace(s), " <null>")
	// An absolute path may hold spaces; a function never holds " /".
	place := lastWord(s)
	if i := strings.Index(s, " /"); i >= 0 {
		place = s[i+1:]
	}
	if file, line := splitPlace(place); line > 0 || place != s && strings.ContainsAny(place, "/.") && !strings.ContainsAny(place, "()<>") {
		f.File, f.Line, s = file, line, strings.TrimSuffix(s, place)
	}
	if f.Function = nativeFunction(strings.TrimSpace(s), f.File); f.Function != "" && f.File != "" {
		f.Module, f.Offset = "", ""
	}
	return f
}

// splitPlace reads FILE[:LINE[:COLUMN]].
func splitPlace(place string) (file string, line int) {
	for range 2 {
		i := strings.LastIndexByte(place, ':')
		if i < 0 {
			break
		}
		n, err := strconv.Atoi(place[i+1:])
		if err != nil {
			break
		}
		place, line = place[:i], max(n, 0)
	}
	return place, line
}

// nativeFunction drops what differs between compilers and instantiations:
// parameters, template arguments, return types and the suffixes of clones.
func nativeFunction(name, file string) string {
	switch {
	case name == "<null>" || name == "??":
		return ""
	case strings.HasSuffix(file, ".rs") || hasRustHash(name):
		return rustFunction(name)
	case !strings.ContainsAny(name, "(<[ "):
		name, _, _ = strings.Cut(name, ".")
		return name
	}
	name = strings.ReplaceAll(name, "(anonymous namespace)::", "")
	name, operator, isOperator := strings.Cut(name, "::operator")
	if rest, free := strings.CutPrefix(name, "operator"); free && !startsWord(rest) {
		return "operator" + operatorSymbol(rest)
	}
	if isOperator && startsWord(operator) {
		name, isOperator = name+"::operator"+operator, false
	}
	name = strings.TrimSpace(strings.NewReplacer(" const", "", " volatile", "", " &", "").Replace(withoutBrackets(name, "(<[", ")>]")))
	if name = lastWord(name); isOperator {
		name += "::operator" + operatorSymbol(operator)
	}
	return name
}

func startsWord(s string) bool {
	return s != "" && (s[0] == '_' || s[0] >= 'a' && s[0] <= 'z' || s[0] >= 'A' && s[0] <= 'Z' || s[0] >= '0' && s[0] <= '9')
}

func operatorSymbol(rest string) string {
	if strings.HasPrefix(rest, "()") {
		return "()"
	}
	symbol, _, _ := strings.Cut(rest, "(")
	return symbol
}

func withoutBrackets(name, opening, closing string) string {
	var kept strings.Builder
	depth := 0
	for _, r := range name {
		switch {
		case strings.ContainsRune(opening, r):
			depth++
		case strings.ContainsRune(closing, r):
			depth = max(depth-1, 0)
		case depth == 0:
			kept.WriteRune(r)
		}
	}
	return kept.String()
}
