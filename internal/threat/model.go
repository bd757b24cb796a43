// Package threat reads what people, their assistants and other tools believe about
// a target before a hunt: its threat model, and findings that are only suspected.
package threat

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// ModelFile is the threat model that a hunt finds by itself, in any letter case.
const ModelFile = "THREAT_MODEL.md"

// MaxModelBytes keeps a threat model within what a brief can carry.
const MaxModelBytes = 64 << 10

// Input says who chooses the bytes that reach a surface.
type Input string

// The inputs, from the most exposed down.
const (
	Remote  Input = "remote"
	Local   Input = "local"
	Trusted Input = "trusted"
)

var inputs = []Input{Remote, Local, Trusted}

// Surface is a way in.
type Surface struct {
	Name  string `yaml:"name" json:"name"`
	Input Input  `yaml:"input" json:"input"`
	// Files may be directories. Once read, they lead from the root of the repository.
	Files   []string `yaml:"files" json:"files"`
	Harness string   `yaml:"harness" json:"harness,omitempty"`
}

// Model is a threat model: surfaces for code to act on, and words for agents.
type Model struct {
	Surfaces []Surface `json:"surfaces"`
	Words    string    `json:"words"`
}

// Source is the code that a file speaks of. Scope is the directory that is hunted.
type Source struct {
	Files tree.Tree
	Scope string
}

// FindModel returns the name of the source's own threat model, or "".
func (s Source) FindModel() string {
	for _, name := range s.Files.Paths() {
		if path.Dir(name) == s.Scope && strings.EqualFold(path.Base(name), ModelFile) {
			return name
		}
	}
	return ""
}

// ParseModel reads Markdown, which may begin with YAML between two lines of ---. It also returns the paths that the source lacks.
func (s Source) ParseModel(name string, data []byte) (m Model, missing []string, _ error) {
	var head struct {
		Version  int       `yaml:"version"`
		Surfaces []Surface `yaml:"surfaces"`
	}
	lines := bytes.SplitAfter(text.Plain(text.DecodeLines(data)), []byte("\n"))
	isRule := func(line []byte) bool { return string(bytes.TrimRight(line, " \t\n")) == "---" }
	if first := slices.IndexFunc(lines, func(line []byte) bool { return len(bytes.TrimSpace(line)) > 0 }); first >= 0 && isRule(lines[first]) {
		length := slices.IndexFunc(lines[first+1:], isRule)
		if length < 0 {
			return m, nil, fault.Input("%s: the settings after the first --- never end; close them with another line of ---", name)
		}
		if err := config.Decode(name, bytes.Join(lines[:first+1+length], nil), &head); err != nil {
			return m, nil, err
		}
		lines = lines[first+2+length:]
	}
	m = Model{append([]Surface{}, head.Surfaces...), string(bytes.TrimSpace(bytes.Join(lines, nil)))}
	holders := s.holders()
	for i, surface := range m.Surfaces {
		if m.Surfaces[i].Input = Input(strings.ToLower(string(surface.Input))); !slices.Contains(inputs, m.Surfaces[i].Input) || surface.Name == "" || len(surface.Files) == 0 && surface.Harness == "" {
			return m, nil, fault.Input("%s: surface %d needs a name, files or a harness, and an input of remote, local or trusted", name, i+1)
		}
		for j, file := range surface.Files {
			if surface.Files[j] = path.Join(s.Scope, strings.ReplaceAll(file, `\`, "/")); !holders[surface.Files[j]] {
				missing = append(missing, file)
			}
		}
	}
	return m, missing, nil
}

// holders has every file and directory.
func (s Source) holders() map[string]bool {
	known := map[string]bool{}
	for _, name := range s.Files.Paths() {
		for ; !known[name]; name = path.Dir(name) {
			known[name] = true
		}
	}
	return known
}

// Rate moves a crash's severity a step: up if remote input reaches it, and down if only trusted input does.
// The most exposed surface on its stack decides.
func (m Model) Rate(c crash.Crash, harness string) crash.Crash {
	reaching := slices.DeleteFunc(slices.Clone(m.Surfaces), func(s Surface) bool {
		return !strings.EqualFold(cmp.Or(s.Harness, "\x00"), harness) && !slices.ContainsFunc(c.Path, func(f crash.Frame) bool {
			return slices.ContainsFunc(s.Files, func(file string) bool { return tree.Within(f.File, file) })
		})
	})
	if len(reaching) == 0 || c.Fault == crash.HarnessFault {
		return c
	}
	surface := slices.MinFunc(reaching, func(a, b Surface) int { return slices.Index(inputs, a.Input) - slices.Index(inputs, b.Input) })
	switch name := text.Shorten(text.Line(surface.Name), 60); {
	case surface.Input == Remote && c.Severity < finding.Critical:
		c.Severity, c.Reason = c.Severity+1, fmt.Sprintf("%s; a step up, since the threat model has remote input reach %s", c.Reason, name)
	case surface.Input == Trusted && c.Severity > finding.Low:
		c.Severity, c.Reason = c.Severity-1, fmt.Sprintf("%s; a step down, since the threat model has only trusted input reach %s", c.Reason, name)
	}
	return c
}

// Exposes reports whether remote input reaches a harness, or the file that holds it.
func (m Model) Exposes(harness, file string) bool {
	return slices.ContainsFunc(m.Surfaces, func(s Surface) bool {
		return s.Input == Remote && (strings.EqualFold(s.Harness, harness) || file != "" && slices.ContainsFunc(s.Files, func(own string) bool { return tree.Within(file, own) }))
	})
}

// String is the whole model, for an agent.
func (m Model) String() string {
	var b strings.Builder
	for _, s := range m.Surfaces {
		fmt.Fprintf(&b, "surface %s takes %s input: %s\n", s.Name, s.Input, text.List(s.Files, 40))
	}
	return strings.TrimSpace(b.String() + "\n" + m.Words)
}
