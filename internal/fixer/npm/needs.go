package npm

import (
	"context"
	_ "embed"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/tree"
)

var (
	//go:embed install-node-tool.sh
	installNodeTool []byte
	//go:embed use-own-registries.js
	useOwnRegistries []byte
)

// toolsDir is in the sandbox's home.
const toolsDir = ".node-tools"

// Needs implements language.Manager.
func (Manager) Needs(ctx context.Context, files tree.Tree, project manifest.Project) (toolbox.Needs, error) {
	prefix, version, err := findNode(ctx)
	if err != nil {
		return toolbox.Needs{}, err
	}
	var t tool
	if lock, err := npm.Load(files, project.File); err == nil { // or else the install step says what is wrong
		t = toolFor(files, lock)
	}
	if t.name == npm.PNPM && t.major() < 7 && compare(version, "20.0.0") >= 0 {
		return toolbox.Needs{}, fault.Input("it needs pnpm %s, which does not work on Node.js %s; put Node.js 18 first on PATH, or move to a later pnpm", t.version, version)
	}
	needs := toolbox.Needs{
		Presets:    []string{"npm"},
		Toolchains: []sandbox.Toolchain{{Prefix: path.Join(toolbox.HomeDir, toolsDir), Parts: []string{}}, {Prefix: prefix}},
		Env: append(loginVariables(files, project),
			"npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false", "npm_config_engine_strict=false",
			"COREPACK_ENABLE_STRICT=0", "SKIP_YARN_COREPACK_CHECK=1", "YARN_ENABLE_TELEMETRY=0", "HUSKY=0"),
		Home: tree.Edits{
			toolsDir + "/bin/install-node-tool":  tree.NewFile(tree.Executable, installNodeTool),
			toolsDir + "/bin/use-own-registries": tree.NewFile(tree.Executable, useOwnRegistries),
			".yarnrc":                            tree.NewFile(tree.Regular, []byte("ignore-engines true\ndisable-self-update-check true\nnetwork-timeout 300000\n")),
		},
	}
	if _, err := os.Stat(filepath.Join(prefix, "include", "node", "node.h")); err == nil {
		needs.Env = append(needs.Env, "npm_config_nodedir="+prefix) // or node-gyp would download the headers
	}
	if t.source == berrySource {
		needs.Env = append(needs.Env, "YARN_IGNORE_PATH=1") // it names a file that is not committed, or none
	}
	return needs, nil
}

// findNode asks node itself, since a version manager's shim says nothing of where it is.
func findNode(ctx context.Context) (prefix, version string, err error) {
	cmd := exec.CommandContext(ctx, "node", "-p", "process.versions.node + ' ' + process.execPath")
	cmd.Dir = "/"
	out, err := cmd.Output()
	if _, missing := exec.LookPath("npm"); err != nil || missing != nil {
		return "", "", fault.Input("fixing it needs Node.js; put node and npm on PATH")
	}
	version, program, _ := strings.Cut(strings.TrimSpace(string(out)), " ")
	return filepath.Dir(filepath.Dir(program)), version, nil
}

// loginVariables sets to nothing the tokens that the project's settings name. Most tools
// refuse to start without them, and the host adds the real login on the way.
func loginVariables(files tree.Tree, project manifest.Project) []string {
	var env []string
	for _, name := range []string{".npmrc", ".yarnrc", npm.YarnSettings} {
		data, _ := manifest.ReadFile(files, path.Join(project.Dir, name))
		for line := range strings.Lines(string(data)) {
			key, rest, _ := strings.Cut(line, "${")
			variable, _, closed := strings.Cut(rest, "}")
			isLogin := slices.ContainsFunc([]string{"auth", "password", "username", "email"}, func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
			if closed && isLogin && isVariable(variable) && variable != "PATH" && variable != "HOME" {
				env = append(env, variable+"=")
			}
		}
	}
	return env
}

func isVariable(name string) bool {
	return name != "" && !strings.ContainsFunc(strings.ToUpper(name), func(r rune) bool { return r != '_' && (r < 'A' || r > 'Z') && (r < '0' || r > '9') })
}
