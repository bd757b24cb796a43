package external

import (
	"context"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

const promptPath = filesDir + "/" + promptFile

// product is a coding agent that caulk knows how to strip of its tools.
type product struct {
	name, npmPackage string
	// native is the pattern of its binary's path in the package for a platform.
	native string
	route  model.Route
	// start returns its arguments and variables. It reads the task from its standard input.
	start func(*agent.Model) (args, env []string)
}

// lodgedApart runs a product away from the repository, whose files could otherwise give it orders, hooks or servers.
type lodgedApart struct {
	product
	program string
	env     []string
}

// Drive implements agent.Driver.
func (l lodgedApart) Drive(ctx context.Context, s *agent.Session) error {
	d, err := newDesk(s, false, l.route)
	if err != nil {
		return err
	}
	defer d.close()
	if err := s.Restore(ctx); err != nil || d.isOver() {
		return err
	}
	box, err := s.LodgeApart(ctx, agent.Lodger{Program: l.program, Handler: d.handler()})
	if err != nil {
		return err
	}
	defer box.Close()
	prompt, task := s.Task()
	if err := box.PutIn(filesDir, tree.Edits{promptFile: tree.NewFile(tree.Regular, []byte(prompt))}); err != nil {
		return err
	}
	args, env := l.start(s.Model())
	end, err := d.attend(ctx, box, sandbox.Command{
		Args: slices.Concat([]string{sandbox.ShownPath(l.program)}, args), Env: slices.Concat(env, l.env), Stdin: strings.NewReader(task),
	})
	if err != nil {
		return err
	}
	return d.blame(l.name, end)
}
