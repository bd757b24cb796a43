package pypi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// uvFor returns the newest uv that writes a revision of the lockfile, unless the project demands another.
func uvFor(revision, content string, own pypi.Pyproject) string {
	last := map[string]string{"0": "0.5.31", "1": "0.6.14", "2": "0.8.3", "3": "0.12.12"}[revision]
	if revision == "0" && strings.Contains(content, "platform_system == 'Windows'") { // later ones spell markers anew
		last = "0.5.8"
	}
	switch pin := own.UV.Pin(); {
	case pin != "":
		return "uv==" + pin
	case last != "" && own.UV.Allows(last):
		return "uv==" + last
	}
	return "uv" + string(own.UV)
}

type uvLocker struct {
	job
	old, new lockText
	// contents holds the inputs, with any override that was added.
	contents map[string]string
	// unbuilt are packages that were found to lack a wheel.
	unbuilt []string
	// buildsOwn lets the repository's own packages be asked for their versions.
	buildsOwn bool
}

func (j job) raiseUV(ctx context.Context, wanted []limit) (err error) {
	u := &uvLocker{job: j, contents: maps.Clone(j.inputs)}
	if u.old, err = cutLock(j.project.File, j.inputs[j.project.File]); err != nil {
		return err
	}
	if err := j.prepare("get_uv", uvFor(u.old.Format, j.inputs[j.project.File], pypi.PyprojectIn(j.Files, j.project.Dir))); err != nil {
		return err
	}
	s := j.settler(ctx, u.old.versions(), u.solve)
	moves, err := s.settle(wanted)
	for u.override(err, wanted) {
		moves, err = s.settle(wanted)
	}
	if err != nil {
		return err
	}
	contents := filesUnder(u.contents, moves)
	contents[j.project.File] = u.merged(u.stubs(moves))
	return j.save(contents)
}

func (u *uvLocker) solve(limits []limit) (versions, error) {
	for {
		stubs := u.stubs(limits)
		settings, err := toml.Marshal(map[string][]stub{"dependency-metadata": stubs})
		if err != nil {
			return nil, err
		}
		if err := errors.Join(u.stage(filesUnder(u.contents, limits)), u.Box.PutIn(homeOf(u.project), tree.Edits{"uv/uv.toml": newFile(string(settings))})); err != nil {
			return nil, err
		}
		content, err := u.shell(`XDG_CONFIG_DIRS="$home" uv lock --python "$VIRTUAL_ENV" --no-build %s && cat uv.lock`, text.ShellCommand(u.arguments(limits, stubs)))
		if c, conflicts := errors.AsType[conflict](err); conflicts && u.learn(c) {
			continue
		} else if err != nil {
			return nil, err
		}
		u.new, err = cutLock(u.project.File, content)
		return u.new.versions(), err
	}
}

// learn reports whether a failure came from the ban on builds, and there is a way around that has not been tried.
func (u *uvLocker) learn(c conflict) bool {
	known := len(u.unbuilt)
	u.unbuilt = slices.Compact(slices.Sorted(slices.Values(append(u.unbuilt, c.lackingWheels()...))))
	if !u.buildsOwn && regexp.MustCompile(`(?i)building source distributions.*disabled`).MatchString(strings.Join(strings.Fields(string(c)), " ")) {
		u.buildsOwn = true
		u.Notef("%s leaves its version or dependencies to its build backend, so that ran while resolving; no dependency's did", u.project.Name)
		return true
	}
	return len(u.unbuilt) > known
}

func (u *uvLocker) arguments(limits []limit, stubs []stub) (args []string) {
	before := u.old.versions()
	for _, p := range u.old.Packages {
		if p.Dir != "" && u.buildsOwn {
			args = append(args, "--no-binary-package="+p.Name)
		}
		if p.Foreign || !slices.ContainsFunc(limits, func(l limit) bool { return l.name == p.Name }) {
			continue
		}
		wish := pep.Requirement{Name: p.Name, Constraint: pep.Constraint("==" + p.Version)} // upgrading a name frees all its versions
		if at := indexOf(limits, p.Name, p.Version); at >= 0 {
			wish.Constraint = limits[at].constraint()
		}
		if len(before[p.Name]) > 1 {
			wish.Marker = p.Marker
		}
		args = append(args, "--upgrade-package="+wish.String())
	}
	for _, s := range stubs { // this admits its source archive, which the stub keeps from being built
		args = append(args, "--no-binary-package="+s.Name)
	}
	return args
}

// stub tells uv what every version of a package needs: what the lockfile says that the old one did.
type stub struct {
	Name     string   `toml:"name"`
	Requires []string `toml:"requires-dist"`
}

func (u *uvLocker) stubs(limits []limit) (stubs []stub) {
	needs := map[string][]string{}
	for _, name := range u.unbuilt {
		needs[name] = nil
	}
	for _, p := range u.old.Packages {
		stays := !slices.ContainsFunc(limits, func(l limit) bool { return l.name == p.Name && l.high != l.from })
		if p.Foreign || !slices.Contains(u.unbuilt, p.Name) && (!p.NoWheel || !stays) {
			continue
		}
		needs[p.Name] = nil
		for _, edge := range p.Needs {
			need := pep.Requirement{Name: edge.Name, Marker: edge.Marker}
			if edge.Extra != nil {
				need.Extras = "[" + strings.Join(edge.Extra, ",") + "]"
			}
			needs[p.Name] = append(needs[p.Name], need.String())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		stubs = append(stubs, stub{name, needs[name]})
	}
	return stubs
}

// override answers a conflict that no parent's upgrade solves, and reports whether it found a package to force.
func (u *uvLocker) override(err error, wanted []limit) bool {
	c, conflicts := errors.AsType[conflict](err)
	name := path.Join(u.project.Dir, pypi.PyprojectFile)
	for _, l := range wanted {
		forced := fmt.Sprintf("%q", l.name+">="+l.low)
		parent := slices.IndexFunc(u.old.Packages, func(p pypi.Locked) bool {
			return !p.Member && slices.ContainsFunc(p.Needs, func(e pypi.Edge) bool { return e.Name == l.name }) && c.names()[p.Name]
		})
		if conflicts && parent >= 0 && c.names()[l.name] && len(u.old.versions()[l.name]) == 1 && !strings.Contains(u.contents[name], forced) {
			u.contents[name] = withOverride(u.contents[name], forced)
			u.Notef("no version of %s allows %s %s, so override-dependencies in %s now forces it; remove that once one does", u.old.Packages[parent].Name, l.name, l.low, name)
			return true
		}
	}
	return false
}

func withOverride(content, quoted string) string {
	if m := regexp.MustCompile(`(?m)^\s*(?:[\w.]+\.)?override-dependencies\s*=\s*\[(\n[ \t]+)?`).FindStringSubmatchIndex(content); m != nil {
		gap := " "
		if m[2] >= 0 {
			gap = content[m[2]:m[3]]
		}
		return content[:m[1]] + quoted + "," + gap + content[m[1]:]
	}
	line := "override-dependencies = [" + quoted + "]\n"
	if m := regexp.MustCompile(`(?m)^\[tool\.uv\].*\n`).FindStringIndex(content); m != nil {
		return content[:m[1]] + line + content[m[1]:]
	}
	return strings.TrimSuffix(content, "\n") + "\n\n[tool.uv]\n" + line
}
