package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// project is a vulnerable one, and the tools that could fix it besides caulk.
type project struct {
	title string
	write func(dir string, env []string) error
	// hasTests holds for the npm projects.
	hasTests bool
	peers    []peer
}

func vulnerableProjects(yours []string) []project {
	common := []string{"lodash@4.17.15", "minimist@1.2.0", "json5@2.2.0", "semver@7.3.5", "ws@7.4.5"}
	projects := []project{
		npmProject("npm, old versions within ranges", installing("^", common...)),
		npmProject("npm, exact versions", installing("", common...)),
		npmProject("npm, parents that pin their children", installing("^", "mkdirp@0.5.1", "body-parser@1.19.0", "optimist@0.6.1")),
		npmProject("npm, later majors with other interfaces", installing("^", "js-yaml@3.13.0", "node-fetch@2.6.0", "nanoid@3.1.20", "path-to-regexp@0.1.7", "marked@2.0.0")),
		{title: "Maven", peers: []peer{osvFix("override", "--manifest", "pom.xml")},
			write: mavenProject("org.apache.commons:commons-text:1.9", "com.google.code.gson:gson:2.8.5", "commons-fileupload:commons-fileupload:1.4")},
	}
	for _, source := range yours {
		projects = append(projects, npmProject(filepath.Base(source), func(dir string, _ []string) error { return os.CopyFS(dir, os.DirFS(source)) }))
	}
	return projects
}

func npmProject(title string, write func(string, []string) error) project {
	return project{title, write, true, []peer{
		renovate("Renovate, without majors", false),
		renovate("Renovate, all merged", true),
		osvFix("in-place", "--lockfile", "package-lock.json"),
		osvFix("relax", "--manifest", "package.json", "--lockfile", "package-lock.json"),
		npmAuditFix,
	}}
}

// uses has an ordinary call of each package, as a function of what requiring it gives.
var uses = map[string]string{
	"lodash":         `_ => assert.deepEqual(_.merge({a: 1}, {b: 2}), {a: 1, b: 2})`,
	"minimist":       `parse => assert.equal(parse(['-n', '5']).n, 5)`,
	"json5":          `json5 => assert.equal(json5.parse('{a: 1}').a, 1)`,
	"semver":         `semver => assert.ok(semver.satisfies('1.2.3', '^1.0.0'))`,
	"ws":             `WebSocket => new WebSocket.Server({noServer: true}).close()`,
	"mkdirp":         `mkdirp => new Promise(done => mkdirp('/tmp/a/b', done))`,
	"body-parser":    `parser => assert.equal(typeof parser.json(), 'function')`,
	"optimist":       `optimist => assert.equal(optimist.parse(['-n', '5']).n, 5)`,
	"js-yaml":        `yaml => assert.equal(yaml.safeLoad('a: 1').a, 1)`,
	"node-fetch":     `fetch => assert.rejects(fetch('no URL'))`,
	"nanoid":         `({nanoid}) => assert.equal(nanoid().length, 21)`,
	"path-to-regexp": `toRegexp => assert.ok(toRegexp('/user/:id').test('/user/1'))`,
	"marked":         `marked => assert.match(marked('*a*'), /<em>/)`,
}

func installing(prefix string, packages ...string) func(string, []string) error {
	return func(dir string, env []string) error {
		tests := "const test = require('node:test'), assert = require('node:assert')\n"
		for _, versioned := range packages {
			name, _, _ := strings.Cut(versioned, "@")
			tests += fmt.Sprintf("test(%q, async () => { await (%s)(require(%[1]q)) })\n", name, uses[name])
		}
		const manifest = "{\n  \"name\": \"sample\",\n  \"version\": \"1.0.0\",\n  \"scripts\": {\n    \"test\": \"node --test\"\n  }\n}\n"
		if err := errors.Join(os.WriteFile(filepath.Join(dir, "package.json"), []byte(manifest), 0o644), os.WriteFile(filepath.Join(dir, "uses.test.js"), []byte(tests), 0o644)); err != nil {
			return err
		}
		return lockNpm(dir, env, append(packages, "--save-prefix="+prefix)...)
	}
}

func lockNpm(dir string, env []string, args ...string) error {
	_, err := execute(dir, env, false, append([]string{"npm", "install", "--package-lock-only", "--no-audit", "--no-fund"}, args...)...)
	return err
}

func mavenProject(artifacts ...string) func(string, []string) error {
	return func(dir string, _ []string) error {
		pom := "<project>\n  <modelVersion>4.0.0</modelVersion>\n  <groupId>com.example</groupId>\n  <artifactId>sample</artifactId>\n  <version>1.0.0</version>\n  <dependencies>\n"
		for _, artifact := range artifacts {
			part := strings.Split(artifact, ":")
			pom += fmt.Sprintf("    <dependency>\n      <groupId>%s</groupId>\n      <artifactId>%s</artifactId>\n      <version>%s</version>\n    </dependency>\n", part[0], part[1], part[2])
		}
		return os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom+"  </dependencies>\n</project>\n"), 0o644)
	}
}
