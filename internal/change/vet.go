package change

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Rules adapt vetting to a repository.
type Rules struct {
	// Protected adds patterns to the built-in protected paths.
	Protected []string
	// Regenerated are the vendor directories that the caller compares with what
	// their tool writes. Other people's files there are not judged one by one.
	Regenerated []string
	// Vouched are built-in protected paths whose edits the caller has judged.
	Vouched []string
	// Reproducers are confirmed inputs. A new file that holds one may be binary, or empty.
	Reproducers [][]byte
	// ByModel holds the change to stricter rules about tests, linters and build scripts.
	ByModel bool
}

// Objection is one reason to refuse a change.
type Objection struct {
	Path   string
	Reason string
}

func (o Objection) String() string { return fmt.Sprintf("%s: %s", o.Path, o.Reason) }

// Reasons returns the objections as sentences.
func Reasons(objections []Objection) []string {
	var reasons []string
	for _, objection := range objections {
		reasons = append(reasons, objection.String())
	}
	return reasons
}

// edit is one changed path, with its content on both sides.
type edit struct {
	name          string
	old, next     *tree.File
	before, after []byte
}

// Vet judges the difference between two trees, however a diff spelt it.
func Vet(base, changed tree.Tree, rules Rules) ([]Objection, error) {
	edits, err := base.EditsTo(changed)
	if err != nil {
		return nil, err
	}
	if len(edits) == 0 {
		return []Objection{{".", "the change is empty"}}, nil
	}
	guard := newGuard(base, changed, rules.Protected)
	tests := testLedger{}
	var objections []Objection
	for _, name := range edits.Paths() {
		regenerated := slices.ContainsFunc(rules.Regenerated, func(dir string) bool { return tree.Within(name, dir) })
		if reason := guard.objection(name, regenerated || slices.Contains(rules.Vouched, name)); reason != "" {
			objections = append(objections, Objection{name, reason})
			continue
		}
		if regenerated {
			continue
		}
		e := edit{name: name, old: base.File(name), next: edits[name]}
		if e.before, err = contentOf(e.old); err != nil {
			return nil, err
		}
		if e.after, err = contentOf(e.next); err != nil {
			return nil, err
		}
		if e.old == nil && e.next.Mode == tree.Regular && slices.ContainsFunc(rules.Reproducers, func(input []byte) bool { return bytes.Equal(input, e.after) }) {
			continue
		}
		reason := cmp.Or(debris(e), escapingLink(e, changed), addedSecret(e), tests.record(e))
		if reason == "" && rules.ByModel {
			reason = cutsCorners(e)
		}
		if reason != "" {
			objections = append(objections, Objection{name, reason})
		}
	}
	return append(objections, tests.objections()...), nil
}

var (
	outputExtensions = []string{".o", ".a", ".so", ".dylib", ".dll", ".exe", ".test", ".out", ".prof", ".pyc", ".class", ".log", ".orig", ".rej", ".bak", ".swp", ".tmp"}
	outputDirs       = []string{"node_modules", "__pycache__", ".cache", "bin", "dist", "target"}
)

func debris(e edit) string {
	name := strings.ToLower(e.name)
	dirs := strings.Split(path.Dir(name), "/")
	switch {
	case slices.Contains(dirs, "vendor"):
		return "it edits vendored code that no tool can regenerate"
	case e.next == nil:
		return ""
	case len(bytes.TrimSpace(e.after)) == 0 && path.Base(name) != "go.sum": // tidying away the last dependency empties it
		return "the file is empty"
	case text.IsBinary(e.after):
		return "the file is binary"
	case e.old != nil:
		return ""
	case slices.Contains(outputExtensions, path.Ext(name)) || strings.HasSuffix(name, "~") ||
		slices.ContainsFunc(dirs, func(dir string) bool { return slices.Contains(outputDirs, dir) }):
		return "the file looks like build output or a leftover"
	}
	return ""
}

func escapingLink(e edit, changed tree.Tree) string {
	if e.next == nil || e.next.Mode != tree.Symlink {
		return ""
	}
	if _, inside := changed.Resolve(e.name); !inside {
		return "the symlink leads out of the tree"
	}
	return ""
}
