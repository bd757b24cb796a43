package agent

import (
	"bytes"
	"context"
	"encoding/hex"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// Place says what an agent's sandbox holds.
type Place struct {
	// Spec gives the root, the name, the snapshot, the cache and the environment. The role decides the rest.
	Spec sandbox.Spec
	// Files are the source that the agent works on, and Edits what the sandbox lacks of them.
	Files tree.Tree
	Edits tree.Edits
}

// Workspace is an agent's sandbox. It starts when it is first needed, and anew if it is lost.
type Workspace struct {
	session *Session
	find    func(context.Context) (Place, error)

	place *Place
	box   *sandbox.Sandbox
	// written are the files that outlast the sandbox.
	written tree.Edits
	// found is the source as the sandbox had it before the agent's first call.
	found *tree.Tree
	// lodger is the coding agent that runs in the sandbox, if one does.
	lodger Lodger
}

const killGrace = 10 * time.Second

// lostSandbox is any error of the agent's own sandbox, which the agent may have brought about.
type lostSandbox struct{ error }

func (w *Workspace) open(ctx context.Context) error {
	if w.box != nil {
		return nil
	}
	if w.place == nil {
		var place Place
		if err := w.OffClock(func() (err error) { place, err = w.find(ctx); return err }); err != nil {
			return err
		}
		w.place, w.written = &place, tree.Edits{}
	}
	s, spec := w.session, w.place.Spec
	gate := egress.NewGate(s.post.policy, egress.HostNetwork(), s.team.LogEgress)
	gate.Quota = s.countRequest
	spec.Level, spec.Limits, spec.Gate = s.Isolation(), s.team.Limits, gate
	if spec.Level == sandbox.MicroVM {
		spec.Images = dockerfile.ImagesIn(w.place.Files)
	}
	spec.Shown, spec.Handler = w.lodger.Program, w.lodger.Handler
	// Tests behave differently behind a proxy, and the guest's DNS serves what a role may reach.
	spec.Env = slices.Concat(spec.Env, sandbox.NoProxyEnv(), []string{"CARGO_TARGET_DIR=/tmp/target", "CARGO_NET_OFFLINE=true", "PAGER=cat"})
	box, err := s.team.Manager.Start(s.untimed, spec)
	if err != nil {
		return err
	}
	w.box = box
	if err := box.Put(w.place.Edits); err != nil {
		return err
	}
	if w.found == nil && slices.ContainsFunc(s.tools, func(t Tool) bool { return t.Changes }) {
		found, err := box.CollectKnown(w.place.Files, nil) // `setup` may have rewritten some
		if err != nil {
			return err
		}
		w.found = &found
	}
	return box.Put(w.written)
}

func (w *Workspace) close() {
	if w.box != nil {
		_ = w.box.Close() // what cannot be removed now is swept by the next sandbox
		w.box = nil
	}
}

// countRequest ends the agent at the first network request that is one too many.
func (s *Session) countRequest() error {
	one := Spent{NetworkRequests: 1}
	err := s.take(s.untimed, one)
	if err != nil {
		s.end(err)
		return err
	}
	return s.write(Entry{Kind: Used, Spent: one})
}

// exec runs a command for at most limit. The status is -1 if that ended it.
func (w *Workspace) exec(ctx context.Context, command sandbox.Command, limit time.Duration) (int, error) {
	if err := w.open(ctx); err != nil {
		return 0, err
	}
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	command.Kill, command.Service = timed.Done(), true
	box, returned := w.box, make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(timed, func() {
		select {
		case <-returned:
		case <-time.After(killGrace): // a guest that the agent has stopped heeds no kill
			box.End()
		}
	})()
	status, err := box.Exec(command)
	switch {
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case err != nil:
		return 0, lostSandbox{err}
	case timed.Err() != nil:
		return -1, nil
	}
	return status, nil
}

// ReadFile returns a file of the sandbox, or a Mistake if there is none or it has more than most bytes.
func (w *Workspace) ReadFile(ctx context.Context, name string, most int) ([]byte, error) {
	if name == "" || strings.ContainsRune(name, 0) {
		return nil, Mistake("Name a file.")
	}
	var data bytes.Buffer
	complaint := newClipper(300)
	script := `[ -f "$0" ] || { echo "it is no file" >&2; exit 1; }; exec head -c "$1" -- "$0"`
	status, err := w.exec(ctx, sandbox.Command{Args: []string{"sh", "-c", script, name, strconv.Itoa(most + 1)}, Stdout: &data, Stderr: complaint}, quickCommand)
	switch {
	case err != nil:
		return nil, err
	case status != 0:
		return nil, Mistakef("%s cannot be read: %s", name, complaint)
	case data.Len() > most:
		return nil, Mistakef("%s has more than the limit of %d bytes.", name, most)
	}
	return data.Bytes(), nil
}

// inSource returns a file's path in the source, or "" for one elsewhere.
func (w *Workspace) inSource(name string) string {
	name = strings.TrimPrefix(path.Clean(name), sandbox.Workspace(w.place.Spec.Name)+"/")
	if tree.CheckPath(name) != nil {
		return ""
	}
	return name
}

func (w *Workspace) writeFile(ctx context.Context, name string, data []byte) error {
	complaint := newClipper(300)
	script := `mkdir -p -- "$(dirname -- "$0")" && cat >"$0"`
	status, err := w.exec(ctx, sandbox.Command{Args: []string{"sh", "-c", script, name}, Stdin: bytes.NewReader(data), Stdout: io.Discard, Stderr: complaint}, quickCommand)
	if err == nil && status != 0 {
		return Mistakef("%s cannot be written: %s", name, complaint)
	}
	if name = w.inSource(name); err == nil && name != "" {
		if old := w.place.Files.File(name); old == nil {
			w.written[name] = tree.NewFile(tree.Regular, data)
		} else if old.Mode != tree.Symlink {
			w.written[name] = tree.NewFile(old.Mode, data)
		}
	}
	return err
}

// Changed returns the source as the agent has left it. Of new files it has only those written with edit, and those named.
func (w *Workspace) Changed(ctx context.Context, named []string) (tree.Tree, error) {
	if err := w.open(ctx); err != nil {
		return tree.Tree{}, err
	}
	more := w.written.Paths()
	for _, name := range named {
		if more = append(more, w.inSource(name)); w.inSource(name) == "" {
			return tree.Tree{}, Mistakef("%q is not a path inside the repository.", name)
		}
	}
	now, err := w.box.CollectKnown(*w.found, more)
	if err != nil {
		return now, lostSandbox{err}
	}
	edits, err := w.found.EditsTo(now)
	if err == nil {
		now, err = w.place.Files.With(edits)
	}
	if err != nil {
		return now, Mistakef("Your files cannot be taken: %v.", err)
	}
	return now, nil
}

// Replace has the agent go on with other files, in a new sandbox, which sees what the shared cache has gained.
func (w *Workspace) Replace(files tree.Tree) error {
	edits, err := w.place.Files.EditsTo(files)
	if err == nil {
		w.close()
		w.written = edits
	}
	return err
}

// Agent returns the ID of the agent whose sandbox this is.
func (w *Workspace) Agent() string { return path.Base(w.session.dir) }

// Bytes returns an input in whichever form the agent gave it.
func (w *Workspace) Bytes(ctx context.Context, in role.Input, most int) ([]byte, error) {
	switch {
	case in.File != "" && in.Text+in.Hex == "":
		return w.ReadFile(ctx, in.File, most)
	case in.File != "" || in.Text != "" && in.Hex != "" || len(in.Text)+len(in.Hex)/2 > most:
		return nil, Mistakef("Give one of text, hex and file, with at most %d bytes.", most)
	case in.Hex == "":
		return []byte(in.Text), nil
	}
	data, err := hex.DecodeString(strings.Join(strings.Fields(strings.TrimPrefix(in.Hex, "0x")), ""))
	if err != nil {
		return nil, Mistakef("The hex is not valid: %v.", err)
	}
	return data, nil
}
