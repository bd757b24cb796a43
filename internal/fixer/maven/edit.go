package maven

import (
	"bytes"
	"html"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/maven"
)

// node is XML to add: an element with either text or children.
type node struct {
	name, text string
	children   []node
}

func (n node) lines(indent, step string) string {
	if n.children == nil {
		return indent + "<" + n.name + ">" + html.EscapeString(n.text) + "</" + n.name + ">\n"
	}
	var inner strings.Builder
	for _, child := range n.children {
		inner.WriteString(child.lines(indent+step, step))
	}
	return indent + "<" + n.name + ">\n" + inner.String() + indent + "</" + n.name + ">\n"
}

func withText(data []byte, e *maven.Element, text string) []byte {
	return slices.Concat(data[:e.TextStart], []byte(html.EscapeString(text)), data[e.TextEnd:])
}

// indentAt returns the white space before offset, if there is nothing else on its line.
func indentAt(data []byte, offset int) (string, bool) {
	before := data[bytes.LastIndexByte(data[:offset], '\n')+1 : offset]
	if len(bytes.TrimSpace(before)) > 0 {
		return "", false
	}
	return string(before), true
}

// withChild adds n at the end of a path below the POM's root, which it makes as far as needed.
func withChild(data []byte, pom *maven.Element, names []string, n node) []byte {
	for pom.Child(names...) == nil {
		n, names = node{name: names[len(names)-1], children: []node{n}}, names[:len(names)-1]
	}
	parent, step := pom.Child(names...), "  "
	if len(pom.Children) > 0 {
		if own, _ := indentAt(data, pom.Children[0].Start); own != "" {
			step = own
		}
	}
	outer, _ := indentAt(data, parent.Start)
	inner := outer + step
	if len(parent.Children) > 0 {
		if own, isFirst := indentAt(data, parent.Children[0].Start); isFirst {
			inner = own
		}
	}
	added := n.lines(inner, step)
	if parent.Close == parent.End { // <name/>
		return slices.Concat(data[:parent.End-len("/>")], []byte(">\n"+added+outer+"</"+parent.Name+">"), data[parent.End:])
	}
	at := parent.Close
	if parent == pom {
		at = placeOfSection(data, pom)
	}
	indent, isFirst := indentAt(data, at)
	if at -= len(indent); !isFirst {
		added = "\n" + added + outer
	} else if parent == pom && bytes.HasSuffix(data[:at], []byte("\n\n")) {
		added += "\n"
	}
	for parent != pom && isFirst && bytes.HasSuffix(data[:at], []byte("\n\n")) {
		at--
	}
	return slices.Concat(data[:at], []byte(added), data[at:])
}

// placeOfSection follows Maven's convention, by which properties and management come before the dependencies.
func placeOfSection(data []byte, pom *maven.Element) int {
	for i, section := range pom.Children {
		if i == 0 || !slices.Contains([]string{"dependencyManagement", "dependencies", "build", "profiles"}, section.Name) {
			continue
		}
		// A comment on lines of its own belongs to the section below it.
		for at := pom.Children[i-1].End; at < section.Start; at++ {
			if bytes.HasPrefix(data[at:], []byte("<!--")) {
				if _, isFirst := indentAt(data, at); isFirst {
					return at
				}
				at += bytes.Index(data[at:], []byte("-->"))
			}
		}
		return section.Start
	}
	return pom.Close
}

func managementOf(n *maven.Node, version string) node {
	group, artifact, _ := strings.Cut(n.Name, ":")
	entry := node{name: "dependency", children: []node{{name: "groupId", text: group}, {name: "artifactId", text: artifact}, {name: "version", text: version}}}
	if n.Type != "jar" {
		entry.children = append(entry.children, node{name: "type", text: n.Type})
	}
	if n.Classifier != "" {
		entry.children = append(entry.children, node{name: "classifier", text: n.Classifier})
	}
	return entry
}
