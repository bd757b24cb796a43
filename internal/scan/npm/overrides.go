package npm

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

// Override is the root's word on what others may ask for: npm's and pnpm's overrides, Yarn's resolutions.
type Override struct {
	// Name is the dependency. If Selector is set, only needs that overlap that range are meant.
	Name, Selector string
	// Parent is the dependent that it is limited to, if any, and ParentRange its versions.
	Parent, ParentRange string
	// Deep means that it also holds for all that lies below Parent.
	Deep bool
	Spec string
	Site Site
}

func (l *Lock) readOverrides(settings *yaml.Node) {
	root := l.Members[0].Package
	if l.Tool == NPM {
		l.addNested(root.JSON.Get("overrides"), []string{"overrides"})
		return
	}
	for key, spec := range Fields(root.JSON.Get("resolutions")) {
		l.addOverride(resolutionPath(key.Str), spec.Str, Site{root.File, []string{"resolutions", key.Str}})
	}
	if l.Tool != PNPM {
		return
	}
	for key, spec := range Fields(root.JSON.Get("pnpm.overrides")) {
		l.addOverride(pnpmPath(key.Str), spec.Str, Site{root.File, []string{"pnpm", "overrides", key.Str}})
	}
	for key, spec := range pairs(Child(settings, "overrides")) {
		l.addOverride(pnpmPath(key.Value), spec.Value, Site{l.settingsFile(), []string{"overrides", key.Value}})
	}
}

func (l *Lock) addNested(object gjson.Result, at []string) {
	for key, value := range Fields(object) {
		site := Site{l.Members[0].Manifest(), append(slices.Clip(at), key.Str)}
		switch {
		case value.IsObject() && len(at) < maxDepth:
			l.addNested(value, site.Path)
		case key.Str != ".":
			l.addOverride(site.Path[1:], value.Str, site)
		case len(at) > 1:
			l.addOverride(at[1:], value.Str, site)
		}
	}
}

// addOverride takes the packages that lead to the dependency, itself last.
func (l *Lock) addOverride(steps []string, spec string, site Site) {
	o := Override{Spec: spec, Site: site, Deep: l.Tool == NPM}
	o.Name, o.Selector = SplitName(steps[len(steps)-1])
	for _, step := range slices.Backward(steps[:len(steps)-1]) {
		if step != "**" {
			o.Parent, o.ParentRange = SplitName(step)
			break
		}
		o.Deep = true
	}
	l.Overrides = append(l.Overrides, o)
}

// resolutionPath splits Yarn's "parent/**/@scope/name".
func resolutionPath(key string) []string {
	var steps []string
	scope := ""
	for part := range strings.SplitSeq(key, "/") {
		if scope == "" && strings.HasPrefix(part, "@") {
			scope = part + "/"
		} else {
			steps, scope = append(steps, scope+part), ""
		}
	}
	if steps == nil {
		return []string{key}
	}
	return steps
}

// pnpmPath splits pnpm's "parent@>1>name@>2".
func pnpmPath(key string) []string {
	for i := 1; i < len(key); i++ {
		if key[i] == '>' && !strings.ContainsRune(" |@", rune(key[i-1])) {
			return []string{key[:i], key[i+1:]}
		}
	}
	return []string{key}
}

// Covers reports whether the override is about an edge's name and dependent. Its Selector is not looked at.
func (o Override) Covers(edge *Edge) bool {
	if o.Name != edge.Alias || o.Parent == "" {
		return o.Name == edge.Alias
	}
	above, seen := []*Node{edge.From}, map[*Node]bool{edge.From: true}
	for i := 0; i < len(above); i++ {
		if n := above[i]; n.Name == o.Parent && (o.ParentRange == "" || ParseSpec(n.Name, o.ParentRange).Allows(n.Version)) {
			return true
		}
		for _, wanted := range above[i].Wanted {
			if o.Deep && !seen[wanted.From] {
				above, seen[wanted.From] = append(above, wanted.From), true
			}
		}
	}
	return false
}
