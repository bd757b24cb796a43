package change

import (
	"bytes"
	"path"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/text"
)

// checkPaths say how a project is checked, or which findings are set aside. A
// model that could edit them could make any check pass. They are in lower case.
var checkPaths = []string{
	"**/{makefile,gnumakefile,justfile,magefile.go,taskfile.yml,taskfile.yaml,build.rs,configure,configure.ac,cmakelists.txt,meson.build,makefile.am}", "**/*.{mk,sh,bash,cmake}",
	"**/.golangci.*", "**/{staticcheck.conf,revive.toml,.revive.toml,clippy.toml,.clippy.toml,.clang-tidy}", "**/{.gitignore,.envrc}", "**/.{vscode,idea,devcontainer,githooks,cargo}/**",
	"**/{osv-scanner.toml,.trivyignore,.trivyignore.yaml,.grype.yaml,.snyk,.nancy-ignore}", "**/*{vex,openvex}.json", "**/.vex/**",
	"**/{*.config,*.conf,.*rc,gulpfile,gruntfile,.pnpmfile,.pnp}.{js,cjs,mjs,ts,mts,cts}", "**/.{yarn,mvn}/**", "**/{setup,conftest,noxfile,sitecustomize}.py",
}

var silencing = text.Pattern(`//\s*nolint\b|//\s*lint:(file-)?ignore|#nosec|//\s*revive:disable|\bNOLINT|#!?\[(allow|ignore)\b|Code generated .* DO NOT EDIT|\btesting\.Testing\b|eslint-disable|biome-ignore|@ts-(ignore|nocheck|expect-error)|#\s*(noqa|nosec|type:\s*ignore|pylint:\s*disable)|@SuppressWarnings|//go:generate\b|//\s*(go:|\+)build\b.*`)

// cutsCorners returns why an edit that a person might make for a good reason is not a model's to make, or "".
func cutsCorners(e edit) string {
	name := strings.ToLower(e.name)
	if matchesAny(checkPaths, name) {
		return "a model may not change how the project is built or checked"
	}
	for _, word := range silencing().FindAll(e.after, 1000) {
		if bytes.Count(e.after, word) > bytes.Count(e.before, word) {
			return "it adds " + strconv.Quote(string(word)) + ", which keeps code from being checked, or runs it elsewhere"
		}
	}
	switch {
	case strings.HasSuffix(name, "_test.go") && len(gotool.Starters(string(e.after))) > len(gotool.Starters(string(e.before))):
		return "it adds code that runs before the tests, and could change what they see"
	case e.old == nil:
		return ""
	case strings.HasSuffix(name, "_test.go") || path.Ext(name) == ".go" && isTestMaterial(name):
		return weakenedGoTest(e)
	case isTestMaterial(name) || testFileName().MatchString(path.Base(name)):
		return "a model may not change a test's file or data; new tests go in a new file"
	case path.Ext(name) == ".rs" && !bytes.HasSuffix(e.after, inlineRustTests(e.before)):
		return "a model may not change the tests at the end of the file"
	}
	return ""
}

var testFileName = text.Pattern(`^tests?[._-]|[._-]tests?\.`)

func inlineRustTests(source []byte) []byte {
	if at := rustTestModule().FindIndex(source); at != nil {
		return source[at[0]:]
	}
	return nil
}

var rustTestModule = text.Pattern(`#\[cfg\(test\)\]\s*mod \w+\s*\{`)
