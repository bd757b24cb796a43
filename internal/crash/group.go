package crash

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

var closureSuffix = text.Pattern(`(\.func\d+|\.gowrap\d+|\.deferwrap\d+|-range\d+|\.\d+)+$`)

// Stable is a function's name without the numbers of its closures, which shift as code is edited.
func Stable(function string) string {
	if function == "" || function[len(function)-1] > '9' {
		return function
	}
	return closureSuffix().ReplaceAllString(function, "")
}

func (c Crash) keyOf(f Frame) string {
	// Static functions of two files may share a name; a qualified name says enough.
	file := ""
	if f.File != "" && !strings.ContainsAny(f.Function, ".:") {
		file = path.Base(f.File)
	}
	return Stable(f.Name()) + "\x00" + c.Cause + "\x00" + c.Variant + "\x00" + file
}

func (c Crash) identity() string { return c.keyOf(c.Site()) }

// keys are shared by crashes of one bug. A line only ever joins crashes: one
// bad access can land in freed memory, in a red zone or on no page at all.
func (c Crash) keys() []string {
	keys := []string{c.identity()}
	if c.Line > 0 && slices.Contains([]string{causeBounds, causeLifetime, causeNull, causeUninit}, c.Cause) && c.Tool != Go && c.Tool != Rust {
		keys = append(keys, c.Function+"\x00"+path.Base(c.File)+":"+strconv.Itoa(c.Line))
	}
	if c.Line > 0 && (c.Kind == KindTestFailure || c.Function == "") { // the message may hold some of the input
		keys = append(keys, c.Kind+"\x00"+c.Site().Place())
	}
	if c.Rival != nil {
		keys = append(keys, c.keyOf(*c.Rival))
	}
	return keys
}

// leanings are keys that a crash joins if another has them, without drawing any to itself.
func (c Crash) leanings() []string {
	var keys []string
	if c.File != "" && c.Function != "" { // the same function in a build without line tables
		keys = append(keys, c.keyOf(Frame{Function: c.Function}))
	}
	if c.Cause == causeHang { // a loop is caught in whatever it happens to be calling
		for _, f := range c.Path {
			keys = append(keys, c.keyOf(f))
		}
	}
	return keys
}

// Same reports whether two crashes show one bug.
func Same(a, b Crash) bool {
	meet := func(x, y []string) bool {
		return slices.ContainsFunc(x, func(key string) bool { return slices.Contains(y, key) })
	}
	ofA, ofB := a.keys(), b.keys()
	return meet(ofA, ofB) || meet(a.leanings(), ofB) || meet(b.leanings(), ofA)
}

// Worse orders crashes so that the most telling one of a bug comes first.
func Worse(a, b Crash) int {
	rank := func(c Crash) int {
		rank := 2 * int(c.Severity)
		if c.Tool == UBSan || c.Kind == "SEGV" { // these say less than ASan's other reports
			rank = 1
		}
		return 2*rank + min(c.Line, 1)
	}
	if a.Cause == causeHang && b.Cause == causeHang {
		return len(a.Path) - len(b.Path)
	}
	return rank(b) - rank(a)
}

// Group is one bug: its most telling crash, and where its crashes came from.
type Group struct {
	Crash
	Kinds   []string
	Sources []string
	// Count is the number of crashes.
	Count int
}

// Grouper sorts crashes into bugs. It keeps one crash for each key, so its
// memory does not grow with a flood, and the order of crashes does not matter.
type Grouper struct {
	byKey  map[string]*member
	leaned map[[2]string]bool
	all    []*member
}

type member struct {
	Group
	parent *member
}

func (m *member) root() *member {
	for m.parent != nil {
		m.parent = cmp.Or(m.parent.parent, m.parent)
		m = m.parent
	}
	return m
}

func (m *member) absorb(other Group) {
	if cmp.Or(Worse(other.Crash, m.Crash), strings.Compare(other.identity(), m.identity())) < 0 {
		m.Crash = other.Crash
	}
	for _, kind := range other.Kinds {
		if !slices.Contains(m.Kinds, kind) {
			m.Kinds = append(m.Kinds, kind)
		}
	}
	if len(other.Sources) > 1 || m.Sources[len(m.Sources)-1] != other.Sources[0] {
		m.Sources = append(m.Sources, other.Sources...)
	}
	m.Count += other.Count
}

func join(a, b *member) {
	if a, b = a.root(), b.root(); a == b {
		return
	}
	if a.Count < b.Count {
		a, b = b, a
	}
	a.absorb(b.Group)
	b.parent, b.Group = a, Group{}
}

// Add takes a crash from the named log.
func (g *Grouper) Add(c Crash, source string) {
	if g.byKey == nil {
		g.byKey, g.leaned = map[string]*member{}, map[[2]string]bool{}
	}
	keys, alone := c.keys(), Group{Crash: c, Kinds: []string{c.Kind}, Sources: []string{source}, Count: 1}
	m := g.byKey[keys[0]]
	if m == nil {
		m = &member{Group: alone}
		g.all = append(g.all, m)
	} else {
		m.root().absorb(alone)
	}
	for _, key := range keys {
		g.byKey[key] = cmp.Or(g.byKey[key], m)
		join(g.byKey[key], m)
	}
	for _, key := range c.leanings() {
		g.leaned[[2]string{keys[0], key}] = true
	}
}

// Groups returns the bugs, worst first.
func (g *Grouper) Groups() []Group {
	for pair := range g.leaned {
		if target := g.byKey[pair[1]]; target != nil {
			join(g.byKey[pair[0]], target)
		}
	}
	var groups []Group
	for _, m := range g.all {
		if m.parent == nil {
			slices.Sort(m.Kinds)
			slices.Sort(m.Sources)
			m.Sources = slices.Compact(m.Sources)
			groups = append(groups, m.Group)
		}
	}
	slices.SortFunc(groups, func(a, b Group) int { return Compare(a.Crash, b.Crash) })
	return groups
}

// Compare orders bugs for a list: by severity, then by function.
func Compare(a, b Crash) int {
	return cmp.Or(cmp.Compare(b.Severity, a.Severity), strings.Compare(a.identity(), b.identity()))
}

// Outer returns a hang's report with only the outer frames that another sample of it shares. The loop is the innermost of those.
func Outer(a, b Report) Report {
	shared := 0
	for shared < min(len(a.Stack), len(b.Stack)) && a.Stack[len(a.Stack)-1-shared].Name() == b.Stack[len(b.Stack)-1-shared].Name() {
		shared++
	}
	if shared > 0 {
		a.Stack = a.Stack[len(a.Stack)-shared:]
	}
	return a
}
