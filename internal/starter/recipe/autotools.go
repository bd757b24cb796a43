package recipe

import (
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

var (
	autoconfOption = text.Pattern(`AC_ARG_(ENABLE|WITH)\(\s*\[?([\w-]+)`)
	configHeader   = text.Pattern(`A[CM]_CONFIG_HEADERS?\(\s*\[?\s*([\w./-]+)`)
	automakeTests  = text.Pattern(`(?m)^\s*(TESTS\s*\+?=|check(-local)?\s*:)`)
	fetches        = text.Pattern(`\b(git (clone|submodule)|wget|curl) `)
	autotoolsFile  = text.Pattern(`(?i)(^|/)(configure(\.ac|\.in)?|Makefile\.(am|in|inc)|autogen\.sh|buildconf|bootstrap|.*\.m4)$`)
)

// keepGenerated stops make from remaking committed files, whose times a checkout leaves in any order.
const keepGenerated = " ACLOCAL=: AUTOCONF=: AUTOHEADER=: AUTOMAKE=:"

func autotools(project *source.Project, build Build) steps {
	dir := build.dir()
	s := steps{objects: ".", described: describe(project, func(name string) bool { return autotoolsFile().MatchString(name) && path.Ext(name) != ".m4" })}
	prepare := slices.Concat(resave(project, autotoolsFile().MatchString), respell(project, "configure.ac"), respell(project, "Makefile.am"))
	configure, makeFlags := "./configure", ""
	if committed := project.Find(dir, "configure"); committed == "" || project.Find(dir, "Makefile.in") == "" {
		prepare = append(prepare, inDir(dir, bootstrap(project, dir)))
	} else {
		configure, makeFlags = script(project, committed), keepGenerated
	}
	options := []string{"--disable-shared", "--enable-static"}
	declared := withoutComments(project.Text(build.File))
	for _, match := range autoconfOption().FindAllStringSubmatch(declared, -1) {
		if extras.In(match[2]) {
			options = append(options, map[string]string{"ENABLE": "--disable-", "WITH": "--without-"}[match[1]]+match[2])
		}
	}
	if match := configHeader().FindStringSubmatch(declared); match != nil {
		s.flags = []string{"-DHAVE_CONFIG_H", text.ShellWord("-I" + path.Join(dir, path.Dir(match[1])))}
	}
	s.build = slices.Concat(prepare, []string{
		removeObjects,
		"# The flags go with the compiler, since configure may filter or replace CFLAGS.",
		inDir(dir, configure+` CC="$CC $CFLAGS" CXX="$CXX $CXXFLAGS" CFLAGS= CXXFLAGS= `+strings.Join(unique(options), " ")),
		makeIn(dir) + " -k " + jobs + makeFlags + keepGoing,
	})
	if automakeTests().MatchString(s.described) {
		s.test = slices.Concat(prepare, []string{inDir(dir, configure), makeIn(dir) + " " + jobs + makeFlags, makeIn(dir) + " check" + makeFlags})
	}
	return s
}

// bootstrap returns the command that makes configure.
func bootstrap(project *source.Project, dir string) string {
	own := project.Find(dir, "autogen.sh", "buildconf", "buildconf.sh", "bootstrap", "bootstrap.sh")
	if own == "" || fetches().MatchString(withoutComments(project.Text(own))) {
		return "autoreconf -fi"
	}
	return "NOCONFIGURE=1 " + script(project, own) + " || autoreconf -fi"
}

// script runs a file from its own directory, whether or not it is marked executable.
func script(project *source.Project, name string) string {
	command := text.ShellWord("./" + path.Base(name))
	if !project.IsExecutable(name) {
		return "bash " + command
	}
	return command
}
