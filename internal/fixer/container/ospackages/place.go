package ospackages

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fixer"
)

// addRun adds a RUN as early as the package manager works, so that later changes keep its layer cached.
func (c *change) addRun(words []string) error {
	at := c.setup
	for i := at; i < len(c.history) && !isRoot(c.userAfter(at)); i++ {
		if isRoot(c.userAfter(i)) {
			at = i
		}
	}
	run := "RUN " + withNames(c.manager.upgrade, words)
	if c.manager.clean != "" && !c.needsIndexAfter(at) {
		run += " && " + c.manager.clean
	}
	lines := []string{run}
	if user := c.userAfter(at); !isRoot(user) {
		if user == c.Base.User && !dockerfile.IsPlain(user) {
			return fixer.Refusal(fmt.Sprintf("the user of %s, %q, cannot be written in a USER instruction", c.image, user))
		}
		lines = []string{"USER 0", run, "USER " + user}
	}
	c.edits = append(c.edits, c.file.InsertAfter(c.history[at], lines...))
	return nil
}

// userAfter returns who runs commands after an instruction of the history, as a USER would name them.
func (j *job) userAfter(at int) string {
	for _, in := range slices.Backward(j.history[:at+1]) {
		if in.Keyword == "USER" && len(in.Args) > 0 {
			if isRoot(in.Args[0].String()) {
				return "0"
			}
			return strings.TrimSpace(in.Text[len("USER"):])
		}
	}
	return j.Base.User
}

func isRoot(user string) bool {
	name, _, _ := strings.Cut(user, ":")
	return name == "" || name == "root" || name == "0"
}

// needsIndexAfter reports whether a later apt-get counts on lists that are there already.
func (j *job) needsIndexAfter(at int) bool {
	for _, in := range j.history[at+1:] {
		for _, command := range j.commands[in] {
			if name := command.Name(); (name == "apt-get" || name == "apt") && (refreshes(command) || containsAny(lineOf(command), " install", "upgrade", " build-dep")) {
				return !refreshes(command)
			}
		}
	}
	return false
}

// follows reports whether a call is shipped, and comes once the package manager is set up.
func (j *job) follows(c *call) bool {
	at, setup := slices.Index(j.history, c.in), j.setup
	if at != setup {
		return at > setup
	}
	commands := j.commands[c.in]
	return !slices.ContainsFunc(commands[slices.Index(commands, c.Command):], func(c *dockerfile.Command) bool { return namesRepository(lineOf(c)) })
}

// setsUp reports whether an instruction tells the package manager where or how to fetch.
func setsUp(in *dockerfile.Instruction, commands []*dockerfile.Command) bool {
	said := strings.ToLower(in.Text)
	return slices.ContainsFunc(commands, func(c *dockerfile.Command) bool { return namesRepository(lineOf(c)) }) || in.Keyword != "LABEL" &&
		(namesRepository(said) || containsAny(said, "http_proxy", "https_proxy", "/etc/apt/apt.conf", "/etc/apt/auth.conf", "/etc/apk/keys", "update-ca-certificates", "update-ca-trust"))
}

// addsRepository reports whether an instruction may give the build packages that the base image cannot see.
// A sed is taken for a change of mirror, and a script piped into a shell for a vendor's.
func addsRepository(in *dockerfile.Instruction, commands []*dockerfile.Command) bool {
	if len(commands) == 0 {
		return namesRepository(in.Text)
	}
	return slices.ContainsFunc(commands, func(c *dockerfile.Command) bool {
		return namesRepository(lineOf(c)) && (c.Name() != "sed" || c.Output != "") || slices.Contains([]string{"sh", "bash"}, c.Name()) && c.Input != nil
	})
}

func lineOf(c *dockerfile.Command) string {
	return c.Name() + " " + strings.Join(c.Words(), " ") + " " + c.Output
}

func namesRepository(line string) bool {
	return containsAny(line, "sources.list", "add-apt-repository", "apt-add-repository", "/etc/apk/repositories", "yum.repos.d",
		"config-manager", "epel-release", "module enable", "addrepo", "zypper ar ", "zypp/repos.d")
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
