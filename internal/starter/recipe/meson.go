package recipe

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

var (
	mesonOption = text.Pattern(`(?m)^\s*option\s*\(\s*'([\w-]+)'[^)]*?type\s*:\s*'(boolean|feature)'`)
	mesonTests  = text.Pattern(`(?m)^\s*test\s*\(`)
)

func meson(project *source.Project, build Build) steps {
	isBuildFile := func(name string) bool { return strings.EqualFold(path.Base(name), "meson.build") }
	options := []string{"--buildtype=plain", "--default-library=static", "--wrap-mode=nodownload", "-Db_lundef=false"}
	testSetup := "meson setup _build " + word(build.dir()) + " --wrap-mode=nodownload"
	declared := withoutComments(project.Text(project.Find(build.dir(), "meson.options", "meson_options.txt")))
	for _, match := range mesonOption().FindAllStringSubmatch(declared, -1) {
		name, on, off := match[1], "true", "false"
		if match[2] == "feature" {
			on, off = "enabled", "disabled"
		}
		if extras.In(name) && !negations.In(name) {
			options = append(options, "-D"+name+"="+off)
		}
		if isTestOption(name) {
			testSetup += " -D" + name + "=" + on
		}
	}
	prepare := slices.Concat(resave(project, isBuildFile), respell(project, "meson.build"))
	s := steps{objects: buildDir, described: describe(project, isBuildFile)}
	s.build = slices.Concat(prepare, wrap("meson setup "+buildDir+" "+word(build.dir())+" ", options, ""), []string{"ninja -C " + buildDir + " -k 0" + keepGoing})
	if strings.Contains(s.described, "HAVE_CONFIG_H") {
		s.flags = []string{"-DHAVE_CONFIG_H"}
	}
	if mesonTests().MatchString(s.described) {
		s.test = slices.Concat(prepare, []string{testSetup, "meson test -C _build --print-errorlogs"})
	}
	return s
}
