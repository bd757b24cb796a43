//go:build full

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestNodeTools runs each script of testdata/npm with each package manager.
// $INSTALL writes $LOCK. A script's first line may name the only tools for it.
func TestNodeTools(t *testing.T) {
	scripts, _ := filepath.Glob("testdata/npm/*.txtar")
	dir := t.TempDir()
	for _, tool := range []struct{ name, source, lockfile, install string }{
		{"npm", "", "package-lock.json", "npm install --package-lock-only"},
		{"npmv2", "", "package-lock.json", "npm install --package-lock-only --lockfile-version 2"},
		{"npm6", "npm@6", "package-lock.json", "npm install --ignore-scripts"},
		{"pnpm7", "pnpm@7", "pnpm-lock.yaml", "pnpm install --lockfile-only"},
		{"pnpm8", "pnpm@8", "pnpm-lock.yaml", "pnpm install --lockfile-only"},
		{"pnpm10", "pnpm@10", "pnpm-lock.yaml", "pnpm install --lockfile-only"},
		{"yarn1", "yarn@1", "yarn.lock", "YARN_REGISTRY=$npm_config_registry yarn install --ignore-scripts"},
		{"yarn3", "@yarnpkg/cli-dist@3", "yarn.lock", "touch yarn.lock; YARN_NPM_REGISTRY_SERVER=$npm_config_registry YARN_ENABLE_GLOBAL_CACHE=1 yarn install --mode=update-lockfile"},
		{"yarn4", "@yarnpkg/cli-dist@4.13", "yarn.lock", "touch yarn.lock; YARN_NPM_REGISTRY_SERVER=$npm_config_registry yarn install --mode=update-lockfile"},
	} {
		head := fmt.Sprintf("hostnpm\nenv LOCK=%s\nenv 'INSTALL=PATH=$WORK/tool/node_modules/.bin:$PATH; %s && rm -rf .yarn node_modules packages/*/node_modules'\n", tool.lockfile, tool.install)
		if tool.source != "" {
			head += "exec npm install --prefix tool --ignore-scripts " + tool.source + "\n"
		}
		for _, name := range scripts {
			script, err := os.ReadFile(name)
			first, _, _ := strings.Cut(string(script), "\n")
			if err == nil && (!strings.HasPrefix(first, "# With ") || slices.Contains(strings.Fields(first), tool.name)) {
				err = os.WriteFile(filepath.Join(dir, tool.name+"_"+filepath.Base(name)), append([]byte(head), script...), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	runScripts(t, dir)
}
