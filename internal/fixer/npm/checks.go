package npm

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Checks implements language.Manager.
func (Manager) Checks(files tree.Tree, project manifest.Project) proof.Project {
	checks := proof.Project{Dir: project.Dir, Tool: project.Tool}
	lock, err := npm.Load(files, project.File)
	if err != nil {
		checks.Install = text.ShellCommand([]string{"echo", err.Error()}) + "; false"
		return checks
	}
	t := toolFor(files, lock)
	if checks.Install = t.install(); t.source != "" {
		checks.Install = t.setup() + " && " + checks.Install
	}
	checks.Build = strings.Join(t.scripts(lock, "build"), " && ")
	if tests := t.scripts(lock, "test"); len(tests) == 1 {
		checks.Test = tests[0]
	} else if len(tests) > 1 { // a red workspace must not hide the ones after it
		checks.Test = "failed=0; " + strings.Join(tests, " || failed=1; ") + " || failed=1; exit $failed"
	}
	if checks.Build != "" {
		checks.Build = t.installScripts(lock) + checks.Build
	} else if checks.Test != "" {
		checks.Test = t.installScripts(lock) + checks.Test
	}
	return checks
}

// installScripts runs what Install left out, now that the network is gone. Native modules
// and generated code need it. A script that downloads fails, which matters only if a check does too.
func (t tool) installScripts(lock *npm.Lock) string {
	rebuild := "npm rebuild"
	switch {
	case t.name == npm.PNPM:
		rebuild = "pnpm rebuild --recursive"
	case t.berry > 0:
		rebuild = "yarn rebuild"
	}
	line := rebuild + ` >"$HOME/install-scripts.log" 2>&1 || true; `
	for _, script := range []string{"postinstall", "prepare"} { // one failure stops a rebuild before the project's own
		if lock.Members[0].Package.Script(script) != "" {
			line += t.name + " run " + script + ` >>"$HOME/install-scripts.log" 2>&1 || true; `
		}
	}
	return line
}

// scripts returns the lines that run a script: the root's, or else each workspace's after those that it needs.
func (t tool) scripts(lock *npm.Lock, name string) []string {
	var lines []string
	for _, member := range inBuildOrder(lock) {
		script := member.Package.Script(name)
		if strings.TrimSpace(script) == "" || strings.Contains(script, "no test specified") {
			continue
		}
		words := []string{t.name, "run", name}
		if flag := unattended(script); flag != "" && t.name == npm.NPM {
			words = append(words, "--", flag)
		} else if flag != "" {
			words = append(words, flag)
		}
		if member == lock.Members[0] {
			return []string{text.ShellCommand(words)}
		}
		lines = append(lines, "(cd "+text.ShellWord("./"+member.Key)+" && "+text.ShellCommand(words)+")")
	}
	return lines
}

func inBuildOrder(lock *npm.Lock) []*npm.Node {
	var order []*npm.Node
	seen := map[*npm.Node]bool{}
	var visit func(*npm.Node)
	visit = func(member *npm.Node) {
		if member == nil || member.Package == nil || seen[member] {
			return
		}
		seen[member] = true
		for _, edge := range member.Edges {
			visit(edge.To)
		}
		order = append(order, member)
	}
	for _, member := range lock.Members {
		visit(member)
	}
	return order
}

// unattended returns the flag for a script that, in spite of CI=true, would wait for changes or name no test.
func unattended(script string) string {
	words := strings.Fields(script[strings.LastIndexAny(script, "&;|")+1:])
	has := func(word string) bool { return slices.Contains(words, word) }
	switch {
	case len(words) > 0 && words[0] == "tap":
		return "--reporter=tap"
	case has("--watchAll"):
		return "--watchAll=false"
	case has("vitest") && (has("watch") || has("dev") || has("--watch") || has("-w")):
		return "--run"
	case has("ava") && has("--watch"):
		return "--no-watch"
	case has("--watch") && !has("node") || has("mocha") && has("-w") || has("ng") && has("test") && !strings.Contains(script, "watch"):
		return "--watch=false"
	case has("karma") && has("start"):
		return "--single-run"
	}
	return ""
}
