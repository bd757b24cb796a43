package agent

import (
	"context"
	"encoding/json"
	"net/http"
	"path"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// Lodger is a coding agent's program in a sandbox, with all that it can reach of the host.
type Lodger struct {
	// Program is its place on the host, or "".
	Program string
	Handler http.Handler
}

// Lodge puts a program into the agent's own sandbox. It must come before Restore.
func (s *Session) Lodge(l Lodger) *Workspace {
	s.workspace.lodger = l
	return s.workspace
}

// Sandbox returns the sandbox as it is now. A tool call may close it, and then the next one is another.
func (w *Workspace) Sandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	err := w.open(ctx)
	return w.box, err
}

// LodgeApart starts a sandbox for a program alone, with no file of the repository and no network. The caller closes it.
func (s *Session) LodgeApart(ctx context.Context, l Lodger) (*sandbox.Sandbox, error) {
	gate := egress.NewGate(egress.Policy{Advice: "a coding agent reaches only its model and its tools"}, egress.HostNetwork(), s.team.LogEgress)
	gate.Quota = s.countRequest
	return s.team.Manager.Start(ctx, sandbox.Spec{
		Level: s.Isolation(), Limits: s.team.Limits, Gate: gate, Name: "empty", Env: sandbox.NoProxyEnv(), Shown: l.Program, Handler: l.Handler,
	})
}

// Model returns the model that the session pays for.
func (s *Session) Model() *Model { return s.post.model }

// Task returns the system prompt and the brief.
func (s *Session) Task() (system, brief string) { return s.talk.system, s.talk.brief }

// Entries returns the transcript so far.
func (s *Session) Entries() ([]Entry, error) {
	return ReadTranscript(s.team.Dir.File(path.Join(s.dir, transcriptFile)))
}

// Closing returns the request for the model's last words, or "", and whether it has said them.
func (s *Session) Closing() (request string, answered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.talk.closing == nil {
		return "", false
	}
	return s.talk.closing.Text, s.talk.last().FromModel
}

// Witness is Call for a tool of a program's own. Unless the result has failed, the program may carry the call out.
func (s *Session) Witness(ctx context.Context, call model.Call) (model.Result, error) {
	return s.answer(ctx, Entry{Kind: Answered, Call: &call, Own: true})
}

// PermitOwn is Permit for a tool whose schema is not known.
func (s *Session) PermitOwn(ctx context.Context, call model.Call) error {
	var object map[string]any // decoded and written anew, so that no escape hides a word from the hook
	if json.Unmarshal([]byte(call.Input), &object) != nil || object == nil {
		return Mistake("Not done: the input is no JSON object.")
	}
	input, err := plainJSON(object)
	if err == nil {
		err = s.Permit(ctx, call.Tool, input)
	}
	if err == nil {
		s.Show("%s %s", call.Tool, gist(input))
	}
	return err
}
