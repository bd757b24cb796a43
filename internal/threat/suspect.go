package threat

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
)

// The limits on a file of suspects. One in YAML has those of settings.
const (
	MaxSuspectBytes = 32 << 20
	mostSuspects    = 5000
)

// Status says whether a suspect has a reproducer. No file can set it.
type Status string

// The statuses.
const (
	Unconfirmed Status = "unconfirmed"
	Confirmed   Status = "confirmed"
)

// Suspect is a finding from reading the code.
type Suspect struct {
	ID     string `yaml:"-" json:"id"`
	Status Status `yaml:"-" json:"status"`
	// Bug is the one that confirms it.
	Bug   string `yaml:"-" json:"bug,omitempty"`
	Title string `yaml:"title" json:"title"`
	// Line to EndLine hold the faulty operation. Without them, Function does.
	File     string           `yaml:"file" json:"file"`
	Line     int              `yaml:"line" json:"line,omitempty"`
	EndLine  int              `yaml:"end_line" json:"end_line,omitempty"`
	Function string           `yaml:"function" json:"function,omitempty"`
	Severity finding.Severity `yaml:"severity" json:"severity"`
	Why      string           `yaml:"why" json:"why,omitempty"`
	Harness  string           `yaml:"harness" json:"harness,omitempty"`
	By       string           `yaml:"by" json:"by,omitempty"`
}

// Place is FILE:LINE, as far as that is known.
func (s Suspect) Place() string { return crash.Frame{File: s.File, Line: s.Line}.Place() }

// Explains reports whether a crash happens at the suspect's place, or misuses memory that was freed there.
func (s Suspect) Explains(c crash.Crash) bool {
	places := []crash.Frame{c.Site()}
	if i := slices.IndexFunc(c.Freed, func(f crash.Frame) bool { return f.File == s.File }); i >= 0 {
		places = append(places, c.Freed[i])
	}
	return c.Fault != crash.HarnessFault && slices.ContainsFunc(places, func(f crash.Frame) bool {
		if s.Line == 0 {
			return f.File == s.File && s.Function != "" && crash.BareName(f.Function) == crash.BareName(s.Function)
		}
		return f.File == s.File && s.Line <= f.Line && f.Line <= max(s.Line, s.EndLine)
	})
}

// ParseSuspects reads SARIF, or caulk's own list. It leaves out those whose place the source lacks, and returns their places.
func (s Source) ParseSuspects(name string, data []byte) (suspects []Suspect, missing []string, err error) {
	var listed struct {
		Version  int       `yaml:"version"`
		Suspects []Suspect `yaml:"suspects"`
	}
	if data = text.Decode(data); bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && bytes.Contains(data, []byte(`"runs"`)) {
		listed.Suspects, err = fromSARIF(name, data)
	} else if err = fault.Input("%s is empty; have its tool write it again, or write `suspects: []`", name); len(bytes.TrimSpace(data)) > 0 {
		err = config.Decode(name, data, &listed)
	}
	if err != nil {
		return nil, nil, err
	} else if len(listed.Suspects) > mostSuspects {
		return nil, nil, fault.Input("%s has more than the limit of %d findings; keep those about security", name, mostSuspects)
	}
	lengths, usualRoot := map[string]int{}, s.usualRoot(listed.Suspects)
	for i, suspect := range listed.Suspects {
		if suspect.Title == "" || suspect.File == "" || suspect.Line < 0 {
			return nil, nil, fault.Input("%s: suspect %d needs a title and a file, and should have a line", name, i+1)
		}
		file, root := s.locate(suspect.File)
		if root != "" && root != usualRoot {
			file = ""
		}
		if _, known := lengths[file]; !known && file != "" {
			const longest = 64 << 20
			content, _ := s.Files.Read(file, longest)
			lengths[file] = 1 + bytes.Count(bytes.TrimSuffix(content, []byte("\n")), []byte("\n"))
		}
		if file == "" || suspect.Line > lengths[file] {
			missing = append(missing, text.Shorten(suspect.Place(), 200))
			continue
		}
		suspect.File, suspect.Status = file, Unconfirmed
		suspect.Title, suspect.Why = text.Shorten(text.Line(suspect.Title), 200), text.Shorten(strings.TrimSpace(suspect.Why), 2000)
		suspect.ID = fmt.Sprintf("s-%.4x", sha256.Sum256([]byte(suspect.Place()+suspect.Function+suspect.Title)))
		suspects = append(suspects, suspect)
	}
	return suspects, missing, nil
}

// locate takes a path from the directory that is hunted, from the root, or from another machine's root, which it then returns too.
func (s Source) locate(file string) (name, foreignRoot string) {
	file = path.Clean(strings.ReplaceAll(file, `\`, "/"))
	isForeign := path.IsAbs(file) || strings.HasPrefix(file, "../") || strings.Index(file, ":/") == 1
	for rest, more := file, len(file) < 4096; more; {
		for _, name := range []string{path.Join(s.Scope, rest), rest} {
			if s.Files.File(name) != nil {
				return name, strings.TrimSuffix(strings.TrimSuffix(file, name), rest)
			}
		}
		_, rest, more = strings.Cut(rest, "/")
		more = more && isForeign && !isDependency().MatchString(strings.TrimSuffix(file, rest))
	}
	return "", ""
}

var isDependency = text.Pattern(`/(pkg/mod|node_modules|site-packages|registry/src|usr/include|vendor)/`)

// usualRoot is the one that most paths have. The others are of files outside the project that happen to be named like its own.
func (s Source) usualRoot(suspects []Suspect) (usual string) {
	counts := map[string]int{}
	for _, suspect := range suspects {
		if _, root := s.locate(suspect.File); root != "" {
			if counts[root]++; counts[root] > counts[usual] {
				usual = root
			}
		}
	}
	return usual
}

// Rank drops repeats, and puts the most severe first. Those of one severity keep their order.
func Rank(suspects []Suspect) []Suspect {
	seen := map[string]bool{}
	suspects = slices.DeleteFunc(suspects, func(s Suspect) bool {
		defer func() { seen[s.ID] = true }()
		return seen[s.ID]
	})
	slices.SortStableFunc(suspects, func(a, b Suspect) int {
		return cmp.Compare(cmp.Or(b.Severity, finding.Medium), cmp.Or(a.Severity, finding.Medium))
	})
	return suspects
}
