package external

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	taskFile   = "task.md"
	schemaFile = "schema.json"
	resultFile = "result.json"
)

// command is the operator's own shell line. It runs in the repository, with whatever tools it has.
type command struct {
	line, program string
	env           []string
}

// Drive implements agent.Driver. Each further run follows a tool call, so the limits on those bound the runs.
func (c command) Drive(ctx context.Context, s *agent.Session) error {
	d, err := newDesk(s, true, model.Messages, model.Chat, model.Responses)
	if err != nil {
		return err
	}
	defer d.close()
	workspace := s.Lodge(agent.Lodger{Program: c.program, Handler: d.handler()})
	if err := s.Restore(ctx); err != nil {
		return err
	}
	for evidence := ""; !s.IsClosing(); {
		if evidence, err = c.round(ctx, d, workspace, evidence); err != nil || evidence == "" {
			return err
		}
	}
	return nil
}

// round runs the command once, and returns what the next run must be told, or "" if there is none.
func (c command) round(ctx context.Context, d *desk, workspace *agent.Workspace, evidence string) (string, error) {
	box, err := workspace.Sandbox(ctx)
	if err == nil {
		err = box.PutIn(filesDir, filesFor(d.session, evidence))
	}
	if err != nil {
		return "", err
	}
	end, err := d.attend(ctx, box, sandbox.Command{Args: sandbox.Shell(c.line), Env: c.variables(d.session.Model())})
	if err != nil || d.session.IsClosing() {
		return "", err
	}
	if now, err := workspace.Sandbox(ctx); err != nil || now != box {
		return "A tool gave you a new sandbox. It said:\n" + d.lastResult.Text, err
	}
	if end.err != nil {
		return "", d.blame("the command", end)
	}
	written, err := workspace.ReadFile(ctx, path.Join(filesDir, resultFile), maxCallBytes)
	if mistake, mistaken := errors.AsType[agent.Mistake](err); mistaken {
		return "", model.Error{Trouble: model.Rejected, Message: "the command's result is unusable: " + string(mistake)}
	} else if err != nil {
		return "", err
	}
	if len(bytes.TrimSpace(written)) == 0 {
		return "", d.blame("the command", end)
	}
	return d.submitAll(ctx, written)
}

func filesFor(s *agent.Session, evidence string) tree.Edits {
	prompt, task := s.Task()
	if evidence != "" {
		task += "\n\n# Your last run\nYou have worked on this before, and your files are as you left them.\n" + evidence
	}
	file := func(text string) *tree.File { return tree.NewFile(tree.Regular, []byte(text)) }
	files := tree.Edits{promptFile: file(prompt), taskFile: file(task), resultFile: file("")}
	for _, tool := range s.Tools() {
		if tool.Name == role.Submit {
			files[schemaFile] = file(string(tool.Schema))
		}
	}
	return files
}

func (c command) variables(m *agent.Model) []string {
	base, prefix := sandbox.HandlerURL+"/v1", "OPENAI"
	if m.Endpoint.Provider == model.Anthropic {
		base, prefix = sandbox.HandlerURL, "ANTHROPIC"
	}
	env := []string{
		prefix + "_BASE_URL=" + base, prefix + "_API_KEY=" + standInKey, "CAULK_MODEL=" + m.Endpoint.Name, "CAULK_MCP_URL=" + mcpURL,
		"CAULK_PROMPT_FILE=" + promptPath, "CAULK_TASK_FILE=" + path.Join(filesDir, taskFile),
		"CAULK_SCHEMA_FILE=" + path.Join(filesDir, schemaFile), "CAULK_RESULT_FILE=" + path.Join(filesDir, resultFile),
	}
	if c.program != "" {
		env = append(env, "CAULK_PROGRAM="+sandbox.ShownPath(c.program))
	}
	return slices.Concat(env, c.env)
}

// submitAll submits each JSON value of a result file, and returns what was said against them.
func (d *desk) submitAll(ctx context.Context, written []byte) (evidence string, _ error) {
	for decoder, more := json.NewDecoder(bytes.NewReader(written)), true; more && !d.session.IsClosing(); {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil { // the tool says what is wrong with it
			value, more = written[decoder.InputOffset():], false
		}
		result, err := d.callUnasked(ctx, role.Submit, string(value))
		if err != nil {
			return "", err
		}
		if result.Failed {
			evidence += fmt.Sprintf("A result that you wrote was turned down. %s\n", result.Text)
		}
	}
	return evidence, nil
}
