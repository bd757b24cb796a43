package model

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"
)

// FailedPrefix starts the text of a failed Result in OpenAI's protocol, which has no flag for it.
const FailedPrefix = "[failed] "

// reasoningField is where llama.cpp and others put thoughts. Some demand them back.
const reasoningField = "reasoning_content"

// chatAPI speaks OpenAI's Chat Completions protocol.
type chatAPI struct {
	endpoint Endpoint
	service  openai.ChatCompletionService
	// newBound chooses max_completion_tokens, which many other servers silently ignore, over max_tokens.
	newBound atomic.Bool
}

func newChatAPI(e Endpoint, base *url.URL) *chatAPI {
	// openai.NewClient would take keys and addresses from the environment.
	a := &chatAPI{endpoint: e, service: openai.NewChatCompletionService(
		option.WithBaseURL(base.JoinPath("/").String()), option.WithMaxRetries(0),
	)}
	a.newBound.Store(e.IsOpenAI())
	return a
}

func (a *chatAPI) stream(ctx context.Context, x *exchange, request Request, d *draft) error {
	newBound := a.newBound.Load()
	err := a.attempt(ctx, x, a.params(request, newBound), d)
	if !newBound && objectsToBound(err) {
		err = a.attempt(ctx, x, a.params(request, true), d)
		a.newBound.Store(!objectsToBound(err))
	}
	return err
}

func objectsToBound(err error) bool {
	failure, _ := errors.AsType[Error](err)
	return failure.Trouble == Rejected && strings.Contains(failure.Message, "max_completion_tokens")
}

func (a *chatAPI) attempt(ctx context.Context, x *exchange, params openai.ChatCompletionNewParams, d *draft) error {
	// Outside events mode, the SDK takes even "error": null for an error.
	chunks := a.service.NewStreaming(ctx, params, option.WithHTTPClient(x)).WithEventsMode()
	defer chunks.Close()
	reader := chunkReader{draft: d, calls: callJoiner{draft: d, open: map[int64]*openCall{}}}
	for chunks.Next() {
		chunk := chunks.Current()
		reader.read(&chunk)
		if failure := chunk.JSON.ExtraFields["error"].Raw(); failure != "" && failure != "null" || reader.finish == "error" {
			return a.endpoint.classifyEvent(chunk.RawJSON())
		}
		if d.oversized() {
			return errOversized
		}
	}
	if err := chunks.Err(); err != nil {
		return err
	}
	if reader.finish == "" && !x.body.endsWith("[DONE]") {
		return errUnfinished
	}
	d.cut = reader.finish == "length"
	d.declined = d.declined || reader.finish == "content_filter"
	return nil
}

func (a *chatAPI) params(request Request, newBound bool) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: a.endpoint.Name, ReasoningEffort: shared.ReasoningEffort(a.endpoint.Effort)}
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	if newBound {
		params.MaxCompletionTokens = openai.Int(request.MaxOutput)
	} else {
		params.MaxTokens = openai.Int(request.MaxOutput)
	}
	for _, tool := range request.Tools {
		function := shared.FunctionDefinitionParam{Name: tool.Name, Description: openai.String(tool.Description)}
		// The SDK's map would reorder the properties, and a model fills them in in order.
		function.SetExtraFields(map[string]any{"parameters": tool.schema()})
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
	}
	if request.NoCalls && len(request.Tools) > 0 {
		params.ToolChoice.OfAuto = openai.String("none")
	}
	if !isBlank(request.System) {
		params.Messages = append(params.Messages, openai.SystemMessage(request.System))
	}
	for _, message := range request.Messages {
		if message.FromModel {
			params.Messages = append(params.Messages, assistantMessage(message))
			continue
		}
		for _, result := range message.Results {
			if result.Failed {
				result.Text = FailedPrefix + result.Text
			}
			params.Messages = append(params.Messages, openai.ToolMessage(result.Text, result.ID))
		}
		if message.Text != "" {
			params.Messages = append(params.Messages, openai.UserMessage(message.Text))
		}
	}
	return params
}

func assistantMessage(message Message) openai.ChatCompletionMessageParamUnion {
	var assistant openai.ChatCompletionAssistantMessageParam
	if message.Text != "" {
		assistant.Content.OfString = openai.String(message.Text)
	}
	for _, call := range message.Calls {
		function := &openai.ChatCompletionMessageFunctionToolCallParam{ID: call.ID}
		function.Function.Name, function.Function.Arguments = call.Tool, call.Input
		assistant.ToolCalls = append(assistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: function})
	}
	var reasoning strings.Builder
	for _, thought := range message.Thoughts {
		// A signed thought is another provider's.
		if thought.Signature == "" {
			reasoning.WriteString(thought.Text)
		}
	}
	if reasoning.Len() > 0 {
		assistant.SetExtraFields(map[string]any{reasoningField: reasoning.String()})
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &assistant}
}

// chunkReader stands in for the SDK's accumulator, which trusts indexes and IDs.
type chunkReader struct {
	*draft
	calls  callJoiner
	finish string
}

func (r *chunkReader) read(chunk *openai.ChatCompletionChunk) {
	if prompt, output := tokens(chunk.Usage.PromptTokens), tokens(chunk.Usage.CompletionTokens); prompt+output > 0 {
		read := min(tokens(chunk.Usage.PromptTokensDetails.CachedTokens), prompt)
		written := min(tokens(chunk.Usage.PromptTokensDetails.CacheWriteTokens), prompt-read)
		r.usage = Usage{Input: prompt - read - written, CacheRead: read, CacheWrite: written, Output: output}
	}
	if len(chunk.Choices) == 0 {
		return
	}
	delta := &chunk.Choices[0].Delta
	if reason := chunk.Choices[0].FinishReason; reason != "" {
		r.finish = reason
	}
	r.write(&r.text, delta.Content+delta.Refusal)
	r.declined = r.declined || delta.Refusal != ""
	var reasoning string
	if json.Unmarshal([]byte(delta.JSON.ExtraFields[reasoningField].Raw()), &reasoning) == nil && reasoning != "" {
		if len(r.thoughts) == 0 {
			r.addThought("")
		}
		r.write(&r.thoughts[0].text, reasoning)
	}
	for _, call := range delta.ToolCalls {
		piece := callPiece{index: call.Index, indexed: call.JSON.Index.Valid(), id: call.ID, tool: call.Function.Name, input: call.Function.Arguments}
		// Some servers send the object itself, not a string that holds it.
		if raw := call.Function.JSON.Arguments.Raw(); strings.HasPrefix(raw, "{") {
			piece.input = raw
		}
		r.calls.add(piece)
	}
}
