package pypi

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
)

func parsePDM(data []byte) (lock Lock, err error) {
	var file struct {
		Package []struct {
			Name, Version, Git, Path, URL string
			Groups, Dependencies          []string
		}
	}
	err = toml.Unmarshal(data, &file)
	for _, p := range file.Package {
		locked := Locked{Name: p.Name, Version: p.Version, Groups: p.Groups, Foreign: p.Git+p.Path+p.URL != ""}
		for _, line := range p.Dependencies {
			if requirement, ok := pep.ParseRequirement(line); ok {
				locked.Needs = append(locked.Needs, Edge{Name: requirement.Name})
			}
		}
		lock.Packages = append(lock.Packages, locked)
	}
	return lock, err
}

func parsePylock(data []byte) (lock Lock, err error) {
	var file struct {
		Packages []struct {
			Name, Version           string
			VCS, Directory, Archive *struct{}
			Dependencies            []Edge
		}
	}
	err = toml.Unmarshal(data, &file)
	for _, p := range file.Packages {
		foreign := p.VCS != nil || p.Directory != nil || p.Archive != nil || p.Version == ""
		lock.Packages = append(lock.Packages, Locked{Name: p.Name, Version: p.Version, Foreign: foreign, Needs: p.Dependencies, Groups: []string{"main"}})
	}
	return lock, err
}

func parsePipfileLock(name, content string) (Lock, *manifest.Problem) {
	var groups map[string]json.RawMessage
	if err := json.Unmarshal([]byte(content), &groups); err != nil {
		problem := &manifest.Problem{File: name, Reason: err.Error() + "; restore the file, or lock again"}
		if located, ok := errors.AsType[*json.SyntaxError](err); ok {
			problem.Line = 1 + strings.Count(content[:located.Offset], "\n")
		}
		return Lock{}, problem
	}
	delete(groups, "_meta")
	lines := openingLines(content)
	var lock Lock
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		var packages map[string]struct{ Version, Git, Path, File string }
		if json.Unmarshal(groups[group], &packages) != nil {
			return Lock{}, &manifest.Problem{File: name, Line: lines[group], Reason: "it holds no table of packages; restore the file, or lock again"}
		}
		for _, name := range slices.Sorted(maps.Keys(packages)) {
			p := packages[name]
			version := pep.Constraint(p.Version).Pin()
			lock.Packages = append(lock.Packages, Locked{
				Name: pep.Normalize(name), Version: version, Line: lines[name], Groups: []string{group}, Foreign: version == "" || p.Git+p.Path+p.File != "",
			})
		}
	}
	return lock, nil
}

// openingLines returns the first line on which each key of indented JSON opens an object.
func openingLines(content string) map[string]int {
	lines, number := map[string]int{}, 0
	for line := range strings.Lines(content) {
		number++
		if key, opens := strings.CutSuffix(strings.TrimSpace(line), `": {`); opens && key != "" && lines[key[1:]] == 0 {
			lines[key[1:]] = number
		}
	}
	return lines
}
