package pypi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/pypi"
	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
)

// merged returns the old lockfile with the new versions and content-hash, in the old format.
func (p *poetryLocker) merged() string {
	merged := lockText{head: p.old.head, tail: withField(p.old.tail, "content-hash", field(p.new.tail, "content-hash"))}
	for i, locked := range p.new.Packages {
		block := p.new.blocks[i]
		if at, same := p.old.find(locked); same {
			block = withPlace(p.old.blocks[at], block)
		}
		merged.blocks = append(merged.blocks, block)
	}
	if field(p.old.blocks[0], "category") != "" {
		p.addCategories(merged.blocks)
	}
	const heading = "[metadata.files]\n"
	if before, table, found := strings.Cut(merged.tail, heading); found {
		merged.tail = before + heading + p.moveFiles(merged.blocks, table)
	}
	return merged.String()
}

// withPlace gives a block that stays the groups and markers that it has in the new solution.
func withPlace(old, block string) string {
	if field(old, "groups") == "" {
		return old
	}
	own, rest, hasTables := strings.Cut(old, "\n\n")
	if hasTables {
		own, rest = own+"\n", "\n"+rest
	}
	fresh, _, _ := strings.Cut(block, "\n\n")
	fresh += "\n"
	own = withField(withField(own, "markers", ""), "optional", field(fresh, "optional"))
	return withField(own, "groups", field(fresh, "groups")+field(fresh, "markers")) + rest
}

// addCategories says of each new version whether only developers need it, as Poetry did up to 1.4.
// What a new version in the main category needs joins it there.
func (p *poetryLocker) addCategories(blocks []string) {
	isDev, promoted := map[string]bool{}, map[string]bool{}
	for _, d := range p.new.Dependencies(p.project, pypi.PyprojectIn(p.Files, p.project.Dir)) {
		isDev[d.Name] = d.Dev
	}
	for i, locked := range p.new.Packages {
		if field(blocks[i], "category") != "" {
			continue
		}
		category := map[bool]string{true: "dev", false: "main"}[isDev[locked.Name]]
		blocks[i] = withField(blocks[i], "optional", `category = "`+category+"\"\n"+field(blocks[i], "optional"))
		for _, edge := range locked.Needs {
			promoted[edge.Name] = promoted[edge.Name] || !isDev[locked.Name] && !strings.Contains(field(blocks[i], edge.Name), "optional = true")
		}
	}
	for i, locked := range p.new.Packages {
		if promoted[locked.Name] {
			blocks[i] = withField(blocks[i], "category", "category = \"main\"\n")
		}
	}
}

// moveFiles takes the hashes out of the new blocks, and returns the table in which format 1 keeps them by name.
func (p *poetryLocker) moveFiles(blocks []string, old string) (table string) {
	keys := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^("?([\w.-]+)"?) = `).FindAllStringSubmatch(old, -1) {
		keys[pep.Normalize(match[2])] = match[1]
	}
	lines := map[string][]string{}
	var names []string
	for i, locked := range p.new.Packages {
		list := field(blocks[i], "files")
		if names = append(names, locked.Name); list == "" {
			list = field(old, strings.Trim(keys[locked.Name], `"`))
		}
		for line := range strings.Lines(list) {
			if strings.HasPrefix(line, " ") && !slices.Contains(lines[locked.Name], line) {
				lines[locked.Name] = append(lines[locked.Name], line)
			}
		}
		blocks[i] = withField(blocks[i], "files", "")
	}
	for _, name := range slices.Compact(names) {
		list := strings.Join(lines[name], "")
		if list != "" {
			list = "\n" + list
		}
		table += cmp.Or(keys[name], name) + " = [" + list + "]\n"
	}
	return table
}
