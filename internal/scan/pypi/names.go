package pypi

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/manifest"
)

// The tools whose projects can be fixed.
const (
	Pip    = "pip"
	UV     = "uv"
	Poetry = "poetry"
)

const (
	pipenv = "pipenv"
	pdm    = "pdm"
	pylock = "pylock"
)

// toolOf returns the tool that a lockfile belongs to, or "".
func toolOf(name string) string {
	switch base := strings.ToLower(path.Base(name)); {
	case base == "uv.lock":
		return UV
	case base == "poetry.lock":
		return Poetry
	case base == "pipfile.lock":
		return pipenv
	case base == "pdm.lock":
		return pdm
	case strings.HasPrefix(base, "pylock.") && strings.HasSuffix(base, ".toml"):
		return pylock
	}
	return ""
}

func hasWord(name string, words ...string) bool {
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("/-_. ", r) })
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(words, part) })
}

func isRequirementsDir(dir string) bool {
	return slices.Contains([]string{"requirements", "requirements.d", "reqs", "constraints"}, strings.ToLower(path.Base(dir)))
}

func isRequirements(name string) bool {
	return slices.Contains([]string{".txt", ".pip", ".lock"}, strings.ToLower(path.Ext(name))) &&
		(hasWord(path.Base(name), "requirements", "requirement", "constraints") || isRequirementsDir(path.Dir(name)))
}

// IsTestName reports whether a file, group or extra is named for what tests need.
func IsTestName(name string) bool {
	return hasWord(name, "test", "tests", "testing", "dev", "develop", "development")
}

func isDevName(name string) bool {
	return IsTestName(name) || hasWord(name, "doc", "docs", "lint", "linting", "ci", "typing", "mypy", "local")
}

// ownerOf returns the directory of the project that a requirements file belongs to.
func ownerOf(name string) string {
	dir := path.Dir(name)
	if isRequirementsDir(dir) {
		dir = path.Dir(dir)
	}
	if base := path.Base(dir); base == "test" || base == "tests" {
		dir = path.Dir(dir)
	}
	return dir
}

func defaultName(project manifest.Project) string {
	if project.Dir == "." {
		return project.File
	}
	return path.Base(project.Dir)
}
