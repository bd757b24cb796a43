package language

import (
	"fmt"
	"io"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// Bench keeps a tree in step with a sandbox in which a package manager changes it.
// The project's inputs are there as UTF-8 with LF line endings and no byte-order
// mark, and get their own form back afterwards.
type Bench struct {
	// Files is the tree as of the last Put or Collect.
	Files tree.Tree
	Box   *toolbox.Box
	Log   io.Writer

	index        *advisory.Index
	ignores      func(finding.Finding) bool
	notes        []string
	alternatives []fixer.Bump
}

// Run runs a command in dir, with the network, and returns its standard output.
// One that fails gives a sandbox.Failure.
func (b *Bench) Run(dir string, args ...string) ([]byte, error) {
	return b.Box.Run(b.Log, dir, args...)
}

// Put writes a file, in the tree and in the sandbox.
func (b *Bench) Put(name string, data []byte) error {
	mode := tree.Regular
	if old := b.Files.File(name); old != nil && old.Mode != tree.Symlink {
		mode = old.Mode
	}
	return b.Edit(tree.Edits{name: tree.NewFile(mode, data)})
}

// Edit is Put for several files. A nil file is deleted.
func (b *Bench) Edit(edits tree.Edits) (err error) {
	if b.Files, err = b.Files.With(edits); err != nil {
		return err
	}
	return b.Box.Put(edits)
}

// Collect takes over what commands did to the tree's files, and the new files that are named.
func (b *Bench) Collect(created ...string) (err error) {
	b.Files, err = b.Box.CollectKnown(b.Files, created)
	return err
}

// FindingsAt returns the vulnerabilities of one version of a package of this ecosystem, but for those that the project ignores.
func (b *Bench) FindingsAt(name, version string) ([]finding.Finding, error) {
	history, err := b.index.History(name)
	if err != nil {
		return nil, err
	}
	return finding.Select(history.At(version), func(f finding.Finding) bool { return !b.ignores(f) }), nil
}

// Notef tells the reviewer something about the change, such as an override that it adds.
func (b *Bench) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(b.notes, note) {
		b.notes = append(b.notes, note)
	}
}

// Otherwise offers another way to make a bump of the same package and version, in case this one fails its proof.
func (b *Bench) Otherwise(bump fixer.Bump) { b.alternatives = append(b.alternatives, bump) }
