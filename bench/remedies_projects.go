package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// project is a vulnerable one, and the tools that could fix it besides caulk.
type project struct {
	title string
	write func(dir string, env []string) error
	peers []peer
}

type peer struct {
	title   string
	command []string
}

// osvFix reads versions from the registry, as caulk does, not from deps.dev.
func osvFix(strategy string, files ...string) peer {
	command := []string{"osv-scanner", "fix", "--offline-vulnerabilities", "--data-source", "native", "--strategy", strategy}
	return peer{"`osv-scanner fix` (" + strategy + ")", append(command, files...)}
}

func vulnerableProjects() []project {
	npmPeers := []peer{
		osvFix("in-place", "--lockfile", "package-lock.json"),
		osvFix("relax", "--manifest", "package.json", "--lockfile", "package-lock.json"),
		{"`npm audit fix`", []string{"npm", "audit", "fix", "--package-lock-only", "--json"}},
	}
	return []project{
		{"npm, old versions within ranges", npmProject("^", "lodash@4.17.15", "minimist@1.2.0", "json5@2.2.0", "semver@7.3.5", "ws@7.4.5"), npmPeers},
		{"npm, exact versions", npmProject("", "lodash@4.17.15", "minimist@1.2.0", "json5@2.2.0", "semver@7.3.5", "ws@7.4.5"), npmPeers},
		{"npm, parents that pin their children", npmProject("^", "mkdirp@0.5.1", "body-parser@1.19.0", "optimist@0.6.1"), npmPeers},
		{"Maven", mavenProject("org.apache.commons:commons-text:1.9", "com.google.code.gson:gson:2.8.5", "commons-fileupload:commons-fileupload:1.4"),
			[]peer{osvFix("override", "--manifest", "pom.xml")}},
	}
}

func npmProject(prefix string, packages ...string) func(string, []string) error {
	return func(dir string, env []string) error {
		if err := os.WriteFile(filepath.Join(dir, "package.json"), []byte("{\n  \"name\": \"sample\",\n  \"version\": \"1.0.0\"\n}\n"), 0o644); err != nil {
			return err
		}
		_, err := execute(dir, env, false, append([]string{"npm", "install", "--package-lock-only", "--no-audit", "--no-fund", "--save-prefix=" + prefix}, packages...)...)
		return err
	}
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
