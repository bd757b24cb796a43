package hunt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// snippets returns the source around a crash, and around the allocation and the free of its memory.
func snippets(files tree.Tree, c crash.Crash) []report.Snippet {
	var found []report.Snippet
	for _, part := range []struct {
		role   string
		frames []crash.Frame
	}{{"crash", []crash.Frame{c.Site()}}, {"allocated", c.Allocated}, {"freed", c.Freed}} {
		if s, exists := report.SnippetOf(files, firstIn(files, part.frames)); exists {
			s.Role = part.role
			found = append(found, s)
		}
	}
	return found
}

func firstIn(files tree.Tree, frames []crash.Frame) crash.Frame {
	if i := slices.IndexFunc(frames, func(f crash.Frame) bool { return files.File(f.File) != nil }); i >= 0 {
		return frames[i]
	}
	return crash.Frame{}
}

var (
	word     = text.Pattern(`[\pL\d_][\pL\d_:./()*-]*[\pL\d_]|\pL`)
	kindWord = text.Pattern(`^(\pL+-)+(overflow|underflow|free|leak|race|range|bounds|dereference|signal|memory)$|^(timeout|segv)$`)
)

// knownAs returns what the entry of known_bugs that names a bug says, or "".
func knownAs(known []config.KnownBug, bug report.Bug) string {
	function := crash.Stable(bug.Function)
	isFunction := func(name string) bool {
		name = strings.TrimSuffix(name, "()")
		return name != "" && (name == function || slices.ContainsFunc([]string{".", "/", "::"}, func(joint string) bool { return strings.HasSuffix(function, joint+name) }))
	}
	isKind := func(kind string) bool {
		return slices.ContainsFunc(append([]string{bug.Kind}, bug.Kinds...), func(own string) bool { return strings.HasSuffix(strings.ToLower(own), strings.ToLower(kind)) })
	}
	for _, k := range known {
		words := word().FindAllString(k.Words, -1)
		kinds := slices.DeleteFunc(slices.Clone(words), func(w string) bool { return !kindWord().MatchString(strings.ToLower(w)) })
		byID := strings.EqualFold(k.ID, bug.ID) || slices.Contains(words, bug.ID)
		byWords := slices.ContainsFunc(words, isFunction) && (len(kinds) == 0 || slices.ContainsFunc(kinds, isKind))
		if byID || byWords || isFunction(k.Function) && isKind(k.Kind) {
			return cmp.Or(k.Reason, k.Words, k.Function, k.ID)
		}
	}
	return ""
}
