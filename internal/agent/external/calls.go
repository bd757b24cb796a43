package external

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	serverName = "caulk"
	// toolPrefix is what Claude Code and Codex put before the role's tools. Other programs have their own, like servedTool.
	toolPrefix = "mcp__" + serverName + "__"
	// withheldTool stands in for a call that must not reach the program. It has no such tool, says so, and goes on.
	withheldTool = "withheld_by_caulk"
)

var servedTool = text.Pattern(`^(?:mcp[_-]+)?` + serverName + `[_-]+(.+)$`)

func (d *desk) isOfRole(name string) bool {
	return slices.ContainsFunc(d.session.Tools(), func(t model.Tool) bool { return t.Name == name })
}

// offers reports whether the model may be told of a tool that the program lists.
func (d *desk) offers(listed string) bool {
	name, prefixed := strings.CutPrefix(listed, toolPrefix)
	return d.ownTools || prefixed && d.isOfRole(name)
}

// vet returns a reply's calls as the program may see them.
func (d *desk) vet(ctx context.Context, calls []model.Call) ([]model.Call, error) {
	calls = slices.Clone(calls)
	for i, call := range calls {
		var refusal *model.Result
		var err error
		if d.ownTools {
			refusal, err = d.vetOwn(ctx, call)
		} else if refusal, err = d.expect(ctx, call); refusal == nil {
			calls[i].Tool = toolPrefix + strings.TrimPrefix(call.Tool, toolPrefix)
		}
		if err != nil {
			return nil, err
		}
		if refusal != nil {
			d.corrections[call.ID], calls[i] = *refusal, model.Call{ID: call.ID, Tool: withheldTool, Input: "{}"}
		}
	}
	return calls, nil
}

// expect lets a call to one of the role's tools through. The session counts and refuses any other.
func (d *desk) expect(ctx context.Context, call model.Call) (refusal *model.Result, _ error) {
	if call.Tool = strings.TrimPrefix(call.Tool, toolPrefix); d.isOfRole(call.Tool) && objectOf(call.Input) != nil {
		d.expected = append(d.expected, call)
		return nil, nil
	}
	result, err := d.call(ctx, call)
	return &result, err
}

// vetOwn counts a call to a tool of the program's, and puts it to the hook. One to the role's tools gets both when it arrives over MCP.
func (d *desk) vetOwn(ctx context.Context, call model.Call) (refusal *model.Result, err error) {
	if served := servedTool().FindStringSubmatch(call.Tool); served != nil && d.isOfRole(served[1]) && objectOf(call.Input) != nil {
		return nil, nil
	}
	result, recalled := d.recall(call)
	if !recalled {
		result, err = d.session.Witness(ctx, call)
	} else if !result.Failed { // the program is about to run it again, and the hook may be a new one
		err = d.session.PermitOwn(ctx, call)
		if mistake, refused := errors.AsType[agent.Mistake](err); refused {
			result, err = model.Result{Text: string(mistake), Failed: true}, nil
		}
	}
	if result.Failed {
		return &result, err
	}
	return nil, err
}

func (d *desk) call(ctx context.Context, call model.Call) (result model.Result, err error) {
	result, recalled := d.recall(model.Call{ID: call.ID, Tool: call.Tool, Input: d.session.RedactJSON(call.Input)}) // as the transcript has it
	if !recalled {
		result, err = d.session.Call(ctx, call)
	}
	d.lastResult = result
	return result, err
}

// callUnasked makes a call that need be in no reply of the model's, and so has no ID.
func (d *desk) callUnasked(ctx context.Context, tool, input string) (model.Result, error) {
	return d.call(ctx, model.Call{Tool: tool, Input: input})
}

// callExpected makes the model's call that a program's stands for, with the input that the model gave.
func (d *desk) callExpected(ctx context.Context, tool, input string) (model.Result, error) {
	i := slices.IndexFunc(d.expected, func(call model.Call) bool {
		return call.Tool == tool && reflect.DeepEqual(objectOf(call.Input), objectOf(input))
	})
	if i < 0 {
		return model.Result{Text: "Not done: the model has made no such call.", Failed: true}, nil
	}
	call := d.expected[i]
	d.expected = slices.Delete(d.expected, i, i+1)
	return d.call(ctx, call)
}

// answerSkipped makes the calls that the program has altered, or answered by itself.
func (d *desk) answerSkipped(ctx context.Context) (err error) {
	for ; len(d.expected) > 0 && err == nil; d.expected = d.expected[1:] {
		d.corrections[d.expected[0].ID], err = d.call(ctx, d.expected[0])
	}
	return err
}

// objectOf returns nil for anything but a JSON object.
func objectOf(input string) (object map[string]any) {
	if json.Unmarshal([]byte(input), &object) != nil {
		return nil
	}
	return object
}
