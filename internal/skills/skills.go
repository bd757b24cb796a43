// Package skills holds what a coding assistant is taught about caulk, in the Agent Skills format.
package skills

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/text"
)

//go:embed texts
var texts embed.FS

// Skill is one, with its whole SKILL.md.
type Skill struct {
	Name    string
	Content []byte
}

// All returns each skill with the rules that they share at its end.
func All() (all []Skill) {
	rules, _ := texts.ReadFile("texts/rules.md")
	names, _ := fs.Glob(texts, "texts/caulk-*.md")
	for _, name := range names {
		own, _ := texts.ReadFile(name)
		all = append(all, Skill{name[len("texts/") : len(name)-len(".md")], sealed(bytes.Join([][]byte{own, rules}, []byte("\n")))})
	}
	return all
}

const sealStart = "\n<!-- caulk:1 "

// sealed ends a text with its digest, by which a later caulk tells an old skill from an edited one.
func sealed(content []byte) []byte {
	return fmt.Appendf(bytes.Clone(content), "%s%.8x -->\n", sealStart, sha256.Sum256(content))
}

func isUnedited(content []byte) bool {
	end := bytes.LastIndex(content, []byte(sealStart))
	return end >= 0 && bytes.Equal(sealed(content[:end]), content)
}

// Result is what became of one file.
type Result string

// The results. A file is Kept if somebody has edited it.
const (
	Created   Result = "created"
	Updated   Result = "updated"
	Unchanged Result = "unchanged"
	Kept      Result = "kept"
)

// Written is one skill in one directory.
type Written struct {
	Name   string `json:"name"`
	Path   string `json:"path"`
	Result Result `json:"result"`
}

// Install writes every skill into each directory.
func Install(dirs []string, force bool) (written []Written, _ error) {
	for _, dir := range dirs {
		for _, skill := range All() {
			w := Written{skill.Name, filepath.Join(dir, skill.Name, "SKILL.md"), Updated}
			switch old, err := os.ReadFile(w.Path); {
			case errors.Is(err, fs.ErrNotExist):
				w.Result = Created
			case err != nil:
				return written, fmt.Errorf("%w; name another directory", err)
			case bytes.Equal(text.Plain(old), skill.Content):
				w.Result = Unchanged
			case !force && !isUnedited(text.Plain(old)):
				w.Result = Kept
			}
			if w.Result == Created || w.Result == Updated {
				//nolint:gosec // they are a project's files, like any other
				if err := errors.Join(os.MkdirAll(filepath.Dir(w.Path), 0o755), disk.Write(w.Path, skill.Content), os.Chmod(w.Path, 0o644)); err != nil {
					return written, fmt.Errorf("%w; name another directory", err)
				}
			}
			written = append(written, w)
		}
	}
	return written, nil
}
