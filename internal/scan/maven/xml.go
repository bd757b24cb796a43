package maven

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caulk-project/caulk/internal/scan/manifest"
)

const maxNesting = 200

// Element is a part of an XML file that knows its place. A nil one has no text and no children.
type Element struct {
	Name     string
	Children []*Element
	Parent   *Element
	// File is empty for a POM that was downloaded.
	File string
	Line int
	// Start and End enclose the element, and Close is where its end tag starts.
	Start, Close, End int
	// TextStart and TextEnd enclose its text, without the white space around it.
	TextStart, TextEnd int

	text []byte
}

// Child follows a path of names.
func (e *Element) Child(names ...string) *Element {
	for _, name := range names {
		if e == nil {
			break
		}
		i := slices.IndexFunc(e.Children, func(child *Element) bool { return child.Name == name })
		if i < 0 {
			return nil
		}
		e = e.Children[i]
	}
	return e
}

// Text returns the text at a path of names.
func (e *Element) Text(names ...string) string {
	if e = e.Child(names...); e == nil {
		return ""
	}
	return string(bytes.TrimSpace(e.text))
}

// All returns the children at a path of names.
func (e *Element) All(names ...string) []*Element {
	if e = e.Child(names...); e == nil {
		return nil
	}
	return e.Children
}

// IsLocal reports whether the element is in one of the repository's files.
func (e *Element) IsLocal() bool { return e != nil && e.File != "" }

// parseXML returns the root element, or what is wrong with the file.
func parseXML(file string, data []byte) (*Element, *manifest.Problem) {
	decoder := xml.NewDecoder(bytes.NewReader(asUTF8(data)))
	decoder.Entity = xml.HTMLEntity
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var open *Element
	for depth := 0; ; {
		start := int(decoder.InputOffset())
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		end := int(decoder.InputOffset())
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			line, err = syntax.Line, errors.New(syntax.Msg)
		}
		if err != nil {
			return nil, &manifest.Problem{File: file, Line: line, Reason: fmt.Sprintf("it is not valid XML (%v); mend it", err)}
		}
		switch token := token.(type) {
		case xml.StartElement:
			if depth++; depth > maxNesting {
				return nil, &manifest.Problem{File: file, Line: line, Reason: fmt.Sprintf("its elements nest more than %d deep; flatten them", maxNesting)}
			}
			open = &Element{Name: token.Name.Local, Parent: open, File: file, Line: line, Start: start, TextStart: end, TextEnd: end}
			if open.Parent != nil {
				open.Parent.Children = append(open.Parent.Children, open)
			}
		case xml.CharData:
			if open != nil {
				open.addText(token, data[start:end], start)
			}
		case xml.EndElement:
			if open.Close, open.End = start, end; open.Parent == nil {
				return open, nil
			}
			open, depth = open.Parent, depth-1
		}
	}
}

func (e *Element) addText(decoded, raw []byte, offset int) {
	if len(bytes.TrimSpace(decoded)) == 0 {
		return
	}
	if len(e.text) == 0 {
		e.TextStart = offset + len(raw) - len(bytes.TrimLeft(raw, " \t\r\n"))
	}
	e.text, e.TextEnd = append(e.text, decoded...), offset+len(bytes.TrimRight(raw, " \t\r\n"))
}

// asUTF8 blanks out the letters of other encodings, so that offsets stay as they are.
func asUTF8(data []byte) []byte {
	if utf8.Valid(data) {
		return data
	}
	plain := bytes.Clone(data)
	for i, b := range plain {
		if b >= utf8.RuneSelf {
			plain[i] = '_'
		}
	}
	return plain
}

// Coordinates name one version of an artifact.
type Coordinates struct {
	// Name is "group:artifact".
	Name, Version string
}

func (c Coordinates) String() string { return c.Name + " " + c.Version }

// folder returns the artifact's place in a repository, unless its name could lead elsewhere.
func folder(name string) (string, bool) {
	group, artifact, _ := strings.Cut(name, ":")
	parts := append(strings.Split(group, "."), artifact)
	for _, part := range parts {
		if !isPlain(part) {
			return "", false
		}
	}
	return strings.Join(parts, "/"), true
}

func isPlain(word string) bool {
	return word != "" && len(word) < 200 && word[0] != '.' && !strings.ContainsFunc(word, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-+~", r)
	})
}
