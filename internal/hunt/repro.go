package hunt

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/caulk-project/caulk/internal/change"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// buildWith returns the build that has a bug: the run's own, unless the bug lies behind a patch.
func (j *job) buildWith(ctx context.Context, bug report.Bug) (*build, error) {
	if bug.Behind == "" {
		return j.ownBuild(ctx)
	}
	files, err := j.filesWith(bug)
	if err != nil {
		return nil, err
	}
	j.emit.Notef("this bug lies behind another; %s is applied first", j.dir.File(bug.Behind))
	return j.buildAsStep(ctx, "build", "bugs/"+bug.ID+"/build.log", recipe{name: bug.ID, files: files})
}

// filesWith returns the source that has a bug.
func (j *job) filesWith(bug report.Bug) (tree.Tree, error) {
	if bug.Behind == "" {
		return j.source, nil
	}
	diff, err := j.ledger.read(bug.Behind)
	if err != nil {
		return tree.Tree{}, err
	}
	files, err := change.Apply(j.source, diff)
	if err != nil {
		return files, fault.Input("the run is damaged: %s: %w; start a new one", bug.Behind, err)
	}
	return files, nil
}

func (b *build) harnessOf(bug report.Bug) (fuzz.Harness, error) {
	h, err := b.need(bug.Harness)
	if err != nil {
		return h, fault.Input("%w\nthe machine's tools may have changed; hunt again", err)
	}
	return h, nil
}

// Replay says how to try a bug again.
type Replay struct {
	Bug string
	// Input takes the place of the reproducer, and Diff is applied first, if they are not nil.
	Input, Diff []byte
	// Shell, if it is not nil, gets a shell in place of a replay.
	Shell *Terminal
}

// Terminal is where a shell reads and writes.
type Terminal struct {
	In  io.Reader
	Out io.Writer
}

// Repro tries a bug again in a fresh sandbox. It needs no claim, so it works while a hunt goes on.
func (p Pipeline) Repro(ctx context.Context, dir *run.Dir, request Request, replay Replay) (result report.Reproduced, err error) {
	j, err := p.open(dir, request)
	if err != nil {
		return result, err
	}
	defer j.close()
	j.emit = p.Show
	bug, err := j.ledger.choose(replay.Bug)
	if err != nil {
		return result, err
	}
	if replay.Input == nil {
		if replay.Input, err = j.ledger.read(bug.Reproducer); err != nil {
			return result, err
		}
	}
	b, err := j.buildWith(ctx, bug)
	if err == nil && replay.Diff != nil {
		if b, err = j.buildPatched(ctx, b.target.Files, replay.Diff); err == nil {
			defer b.remove()
		}
	}
	if err != nil {
		return result, err
	}
	if _, err := b.harnessOf(bug); err != nil {
		return result, err
	}
	l, err := b.lab(ctx, bug.Harness)
	if err != nil {
		return result, err
	}
	defer l.close()
	if replay.Shell != nil {
		return result, l.shell(replay.Input, *replay.Shell)
	}
	t, err := l.try(replay.Input)
	_, shown := t.shows(bug.Crash)
	return report.Reproduced{Run: dir.Path, Bug: bug.ID, Reproduced: shown, Crashes: append([]crash.Crash{}, t.crashes...), Output: string(t.output)}, err
}

func (j *job) buildPatched(ctx context.Context, files tree.Tree, diff []byte) (*build, error) {
	files, err := change.ApplyWithin(files, j.Scope, diff)
	if err != nil {
		return nil, fault.Input("the diff is refused: %w", err)
	}
	b, err := j.buildAsStep(ctx, "build with the diff", "repro/build.log", recipe{name: fmt.Sprint("repro", os.Getpid()), files: files})
	if sandbox.IsFailure(err) {
		return nil, fault.Input("%w", err)
	}
	return b, err
}

// shell has no terminal of its own: lines go in, and text comes out.
func (l *lab) shell(input []byte, terminal Terminal) error {
	staged, err := languageOf(l.harness).Stage(l.box, l.harness, [][]byte{input})
	if err != nil {
		return err
	}
	scripts := tree.Edits{}
	for name, line := range map[string]string{
		"repro": "ASAN_OPTIONS=$ASAN_OPTIONS:symbolize=1 UBSAN_OPTIONS=$UBSAN_OPTIONS:symbolize=1 exec " + text.ShellCommand(staged.Command.Args),
		// A debugger pauses the program, and cannot share it with the leak checker.
		"debug": `unset CAULK_HANG; ASAN_OPTIONS=$ASAN_OPTIONS:abort_on_error=1:detect_leaks=0 UBSAN_OPTIONS=$UBSAN_OPTIONS:abort_on_error=1 exec gdb -q "$@" --args ` + text.ShellCommand(staged.Debug),
	} {
		scripts[name] = tree.NewFile(tree.Executable, []byte("#!/bin/sh\ncd "+text.ShellWord(staged.Command.Dir)+"\n"+line+"\n"))
	}
	if err := l.box.PutIn("/tmp/bin", scripts); err != nil {
		return err
	}
	fmt.Fprintln(terminal.Out, "A fresh sandbox, with the source and the built harness. `repro` runs the input, and `debug` runs it under gdb. Nothing comes back; `exit` ends it.")
	_, err = l.box.Exec(sandbox.Command{
		Args: []string{"sh", "-c", `PATH=/tmp/bin:$PATH exec sh -i +m`}, Dir: staged.Command.Dir, Stdin: terminal.In, Stdout: terminal.Out, Service: true,
		Env: slices.Concat(staged.Command.Env, []string{"TERM=dumb", "PAGER=cat", "PS1=sandbox$ "}),
	})
	return err
}
