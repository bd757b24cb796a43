package logs

import "strings"

// What stands in a route for a part that varies, and for a path that the application never served.
const (
	idPart  = "{id}"
	anyPart = "*"
	// Unknown is the route of such a path.
	Unknown = "/*"
)

// These bound a router's memory. Past them, parts count as varying.
const (
	mostAtTop    = 300
	mostChildren = 60
	mostRoutes   = 20_000
	mostParts    = 8
)

// router learns an application's routes from the paths that it has answered.
type router struct {
	root  route
	count int
}

type route struct {
	name     string
	children map[string]*route
}

// of takes a request as proof of its route, unless the answer was that there is no such thing.
func (r *router) of(target string, status int) string {
	path, _, _ := strings.Cut(target, "?")
	if !strings.HasPrefix(path, "/") {
		return Unknown
	}
	at, depth := &r.root, 0
	for part := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' }) {
		if looksLikeID(part) && depth > 0 {
			part = idPart
		}
		next := at.children[part]
		if depth++; next == nil {
			isFull := len(at.children) >= mostChildren && depth > 1 || len(at.children) >= mostAtTop || r.count >= mostRoutes || depth > mostParts
			if isFull || status == 404 || status == 400 || status == 405 || status/100 == 3 && status != 303 || !isPlainPart(part) {
				return at.name + "/" + anyPart
			}
			if next = (&route{name: at.name + "/" + part}); at.children == nil {
				at.children = map[string]*route{}
			}
			at.children[next.name[len(at.name)+1:]], r.count = next, r.count+1
		}
		at = next
	}
	if at == &r.root {
		return "/"
	}
	return at.name
}

func looksLikeID(part string) bool {
	digits := 0
	for i := range len(part) {
		if isDigit(part[i]) {
			digits++
		}
	}
	return digits == len(part) || digits >= 3 && isPlainPart(part)
}

func isPlainPart(part string) bool {
	return part == idPart || len(part) <= 80 && part != "." && !strings.Contains(part, "..") && !strings.ContainsFunc(part, func(c rune) bool { return !isWordly(c) && c != '@' && c != '~' })
}

func isWordly(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '-' || c == '_' || c == '.'
}

// Covers reports whether other is the route, or is one that its varying end stands for.
func Covers(route, other string) bool {
	start, isOpen := strings.CutSuffix(route, anyPart)
	return other == route || isOpen && strings.HasPrefix(other, start)
}

// besides returns the route that an odd name in place of this one's last would get, or "" at the top.
func besides(route string) string {
	if end := strings.LastIndexByte(route, '/'); end > 0 && !strings.HasSuffix(route, anyPart) {
		return route[:end+1] + anyPart
	}
	return ""
}

// SameHandler reports whether a harmless target has the path of another, but for ids and from the first odd part on.
func SameHandler(other, harmless string) bool {
	parts := func(target string) []string {
		path, _, _ := strings.Cut(target, "?")
		return strings.FieldsFunc(path, func(c rune) bool { return c == '/' })
	}
	own := parts(harmless)
	for i, part := range parts(other) {
		if !isPlainPart(part) {
			return true
		} else if len(own) == 0 || part != own[0] && (i == 0 || !looksLikeID(part) || !looksLikeID(own[0])) {
			return false
		}
		own = own[1:]
	}
	return len(own) == 0
}
