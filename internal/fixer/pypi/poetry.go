package pypi

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/text"
)

// lastPoetry1 reads every lockfile up to format 2.0, and has their content-hash.
const lastPoetry1 = "poetry==1.8.5"

// poetryFor returns the Poetry that wrote a lockfile, since the content-hash changes between releases of Poetry 2.
func poetryFor(content string) string {
	if !regexp.MustCompile(`(?m)^lock-version = "(2\.[1-9]|[3-9])`).MatchString(content) {
		return lastPoetry1
	}
	if match := regexp.MustCompile(`^#.* by Poetry (\d+\.\d+)\.`).FindStringSubmatch(content); match != nil && pep.Compare(match[1], "2") >= 0 {
		return "poetry==" + match[1] + ".*"
	}
	return "poetry<3"
}

type poetryLocker struct {
	job
	old, new lockText
	tool     string
}

func (j job) raisePoetry(ctx context.Context, wanted []limit) (err error) {
	p := &poetryLocker{job: j, tool: poetryFor(j.inputs[j.project.File])}
	if p.old, err = cutLock(j.project.File, j.inputs[j.project.File]); err != nil {
		return err
	}
	if err := j.prepare("get_poetry", p.tool); err != nil {
		return err
	}
	moves, err := j.settler(ctx, p.old.versions(), p.solve).settle(wanted)
	if err != nil {
		return err
	}
	contents := filesUnder(j.inputs, moves)
	contents[j.project.File] = p.merged()
	return j.save(contents)
}

// solve takes the limited versions out of the lockfile, and has Poetry fill the gaps.
func (p *poetryLocker) solve(limits []limit) (versions, error) {
	gapped, allowed := p.old, map[string]string{}
	gapped.blocks = nil
	for i, locked := range p.old.Packages {
		constraint := "==" + locked.Version
		if at := indexOf(limits, locked.Name, locked.Version); at >= 0 && limits[at].high != locked.Version {
			constraint = string(limits[at].constraint())
		} else {
			gapped.blocks = append(gapped.blocks, p.old.blocks[i])
		}
		if slices.ContainsFunc(limits, func(l limit) bool { return l.name == locked.Name }) {
			allowed[locked.Name] = strings.TrimPrefix(allowed[locked.Name]+" || "+constraint, " || ")
		}
	}
	if gapped.blocks == nil {
		gapped.head += "package = []\n\n"
	}
	contents := filesUnder(p.inputs, limits)
	contents[p.project.File] = gapped.String()
	if err := p.stage(contents); err != nil {
		return nil, err
	}
	command := "poetry lock"
	if p.tool == lastPoetry1 {
		command += " --no-update"
	}
	encoded, _ := json.Marshal(allowed)
	content, err := p.shell("export LIMITS=%s && %s >&2 && cat poetry.lock", text.ShellWord(string(encoded)), command)
	if err != nil {
		return nil, err
	}
	p.new, err = cutLock(p.project.File, content)
	return p.new.versions(), err
}
