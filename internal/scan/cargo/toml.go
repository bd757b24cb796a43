package cargo

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

const maxKeyParts = 64

// Unreadable is the error for a file that makes no sense.
type Unreadable struct{ manifest.Problem }

func (u Unreadable) Error() string { return u.File + ": " + u.String() }

func unreadable(file string, line int, format string, args ...any) error {
	return Unreadable{manifest.Problem{File: file, Line: line, Reason: fmt.Sprintf(format, args...)}}
}

// Value is a scalar of a TOML file, and where it stands, quotes included.
type Value struct {
	Text             string
	Line, Start, End int
}

// walker calls visit with the full key of every scalar, an array's too. A
// table's header is visited with an empty value.
type walker struct {
	visit        func(key []string, v Value)
	data         []byte
	offset, line int
	tooDeep      bool
}

func walkFile(files tree.Tree, name string, visit func([]string, Value)) error {
	data, err := manifest.ReadFile(files, name)
	if err != nil {
		return unreadable(name, 0, "%v", err)
	}
	return walk(name, data, visit)
}

func walk(name string, data []byte, visit func([]string, Value)) error {
	w := walker{visit: visit, data: data, line: 1}
	var parser unstable.Parser
	var table []string
	for parser.Reset(data); parser.NextExpression() && !w.tooDeep; {
		if e := parser.Expression(); e.Kind == unstable.KeyValue {
			w.value(w.extend(table, e), e.Value())
		} else {
			table = w.extend(nil, e)
			visit(table, Value{Line: w.line})
		}
	}
	if w.tooDeep {
		return unreadable(name, w.line, "a key has more than %d parts; flatten it", maxKeyParts)
	}
	if parser.Error() == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok && cap(syntax.Highlight) > 0 {
		w.advance(cap(data) - cap(syntax.Highlight))
	}
	return unreadable(name, w.line, "it is not valid TOML (%v); mend it", parser.Error())
}

func (w *walker) advance(offset int) {
	if offset = min(offset, len(w.data)); offset > w.offset {
		w.line += bytes.Count(w.data[w.offset:offset], []byte("\n"))
		w.offset = offset
	}
}

func (w *walker) extend(key []string, node *unstable.Node) []string {
	key = slices.Clip(key)
	for parts := node.Key(); parts.Next() && !w.tooDeep; {
		w.advance(int(parts.Node().Raw.Offset))
		key = append(key, string(parts.Node().Data))
		w.tooDeep = len(key) > maxKeyParts
	}
	return key
}

func (w *walker) value(key []string, node *unstable.Node) {
	if node.Kind != unstable.Array && node.Kind != unstable.InlineTable {
		start := int(node.Raw.Offset)
		w.advance(start)
		w.visit(key, Value{string(node.Data), w.line, start, start + int(node.Raw.Length)})
		return
	}
	for children := node.Children(); children.Next() && !w.tooDeep; {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			w.value(w.extend(key, child), child.Value())
		} else {
			w.value(key, child)
		}
	}
}
