package sandbox

import (
	"cmp"
	"io"
)

// StandInForGit makes the workspace a repository of one tagged commit, for builds that ask git for a version.
func (s *Sandbox) StandInForGit(tag string, log io.Writer) error {
	const script = `git init -q . && git add -A -f && git -c user.name=caulk -c user.email=caulk@localhost commit -qm stand-in && git tag -a -m stand-in -- "$1"`
	env := []string{"GIT_COMMITTER_NAME=caulk", "GIT_COMMITTER_EMAIL=caulk@localhost", "GIT_CONFIG_PARAMETERS='core.compression=0' 'gc.auto=0'"}
	_, err := s.Exec(Command{Args: []string{"sh", "-c", script, "sh", cmp.Or(tag, "v0.0.0")}, Env: env, Stdout: log})
	return err
}
