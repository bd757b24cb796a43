package change

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/caulk-project/caulk/internal/tree"
)

// protectedPaths decide what runs with a repository's secrets, who reviews a
// change, what agents are told, and what caulk checks. They are in lower case.
var protectedPaths = []string{
	".github/**", ".gitea/**", ".forgejo/**", ".gitlab/**", "**/*.gitlab-ci.{yml,yaml}", ".ci/**", ".circleci/**", ".buildkite/**",
	".woodpecker/**", ".tekton/**", ".{travis,drone,woodpecker,cirrus,appveyor,pre-commit-config}.{yml,yaml}", ".husky/**",
	"{azure,bitbucket}-pipelines*.{yml,yaml}", "{cloudbuild,appveyor,buildspec}.{yml,yaml}", "**/jenkinsfile*",
	"**/codeowners", "**/.gitmodules", "**/.gitattributes",
	"**/{agents,claude,gemini}.md", "**/.{agents,claude,cursor,codex}/**", "**/.{cursorrules,windsurfrules,clinerules,mcp.json}",
	"**/caulk.{yaml,yml}", "**/threat_model.md",
}

// guard knows the protected paths, and the other names that symlinks give a file.
type guard struct {
	operator []string
	// links maps a symlink's final target to the symlinks.
	links map[string][]string
}

func newGuard(base, changed tree.Tree, operator []string) guard {
	g := guard{operator: operator, links: map[string][]string{}}
	for _, files := range []tree.Tree{base, changed} {
		for _, name := range files.Paths() {
			if files.File(name).Mode != tree.Symlink {
				continue
			}
			if target, inside := files.Resolve(name); inside {
				g.links[target] = append(g.links[target], name)
			}
		}
	}
	return g
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = strings.Trim(strings.ToLower(pattern), "/")
		return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
	})
}

func (g guard) objection(name string, excused bool) string {
	// A vendored module may ship a CODEOWNERS of its own, which governs nothing.
	if lower := strings.ToLower(name); matchesAny(g.operator, lower) || !excused && matchesAny(protectedPaths, lower) {
		return "the path is protected"
	}
	for target := name; target != "."; target = path.Dir(target) {
		for _, link := range g.links[target] {
			alias := link + strings.TrimPrefix(name, target)
			if lower := strings.ToLower(alias); matchesAny(g.operator, lower) || matchesAny(protectedPaths, lower) {
				return fmt.Sprintf("through a symlink it is %s, which is protected", alias)
			}
		}
	}
	return ""
}
