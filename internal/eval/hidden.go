package eval

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/fuzz/clang"
	"github.com/caulk-project/caulk/internal/fuzz/golang"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// hiddenTime ends a patch that hangs. It leaves out the compiling of Go's own packages, which a busy machine makes slow.
const hiddenTime = 5 * time.Minute

// patched returns the project with the delivered patch.
func (t *trial) patched(ctx context.Context) (tree.Tree, error) {
	files, err := git.Files(ctx, t.layout.Project)
	if err != nil {
		return files, err
	}
	diff, err := os.ReadFile(t.patch)
	if err != nil {
		return files, err
	}
	return change.Apply(files, diff)
}

// checkHidden runs the case's check in a fresh sandbox, once all agents have ended.
func (t *trial) checkHidden(ctx context.Context, patched tree.Tree) (verdict, error) {
	files, err := patched.With(t.Hidden())
	if err != nil {
		return failf("proven, but the hidden tests do not fit over the patch: %v", err), nil
	}
	log, err := os.Create(filepath.Join(t.path, "hidden.log"))
	if err != nil {
		return verdict{}, err
	}
	defer log.Close()
	var language fuzz.Language = clang.Language{}
	if t.IsGo() {
		language = golang.Language{}
	}
	shop := fuzz.Workshop{Manager: t.Manager, Level: sandbox.Stronger(t.Isolation, hunt.Floor), Limits: t.Limits, Proving: true}
	box, err := language.Open(ctx, shop, fuzz.Target{Files: files, Scope: ".", Name: filepath.Base(t.layout.Project)}, log)
	if err != nil {
		return verdict{}, err
	}
	defer box.Close()
	timed, cancel := context.WithTimeout(ctx, hiddenTime)
	defer cancel()
	err = t.Show.Step("hidden tests", func() (string, error) {
		return "", fuzz.Run(box.Sandbox, t.Check, sandbox.Command{Args: sandbox.Shell(t.Check), Kill: timed.Done()}, log)
	})
	if _, limited := errors.AsType[sandbox.LimitError](err); limited || sandbox.IsFailure(err) {
		return failf("proven, but the hidden tests fail; see %s", log.Name()), nil
	}
	return passf("proven, and the hidden tests pass"), err
}
