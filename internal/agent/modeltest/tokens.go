package modeltest

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/agent/model"
)

const bytesPerToken = 4

func tokensIn(size int) int64 { return int64(size+bytesPerToken-1) / bytesPerToken }

// PromptTokens is the length of a request as the server counts it.
func PromptTokens(request model.Request) int64 {
	var total int64
	for _, segment := range segments(request) {
		total += tokensIn(len(segment))
	}
	return total
}

// segments renders a prompt: the tools and the system prompt first, then each message.
func segments(request model.Request) []string {
	var b strings.Builder
	for _, tool := range request.Tools {
		fmt.Fprintln(&b, tool.Name, tool.Description, string(tool.Schema))
	}
	all := []string{b.String() + request.System}
	for _, message := range request.Messages {
		b.Reset()
		for _, thought := range message.Thoughts {
			fmt.Fprintln(&b, thought.Text, thought.Sealed)
		}
		for _, result := range message.Results {
			fmt.Fprintln(&b, result.ID, result.Text)
		}
		fmt.Fprintln(&b, message.Text)
		for _, call := range message.Calls {
			fmt.Fprintln(&b, call.ID, call.Tool, call.Input)
		}
		all = append(all, b.String())
	}
	return all
}

// promptCache holds the hashes of prefixes. Unlike a real one, it has no least length and never forgets.
type promptCache map[string]bool

func (c promptCache) charge(in incoming) model.Usage {
	hash := sha256.New()
	fmt.Fprintln(hash, in.model, in.cachesAll)
	var total, known, read, marked int64
	for i, segment := range segments(in.request) {
		fmt.Fprintln(hash, len(segment), segment)
		prefix := string(hash.Sum(nil))
		if total += tokensIn(len(segment)); c[prefix] {
			known = total
		}
		if in.cachesAll || slices.Contains(in.cacheMarks, i) {
			c[prefix], read, marked = true, known, total
		}
	}
	if in.cachesAll {
		return model.Usage{Input: total - read, CacheRead: read}
	}
	return model.Usage{Input: total - marked, CacheRead: read, CacheWrite: marked - read}
}

// bounded makes of an answer the reply that the request allows, and counts its output.
func bounded(answer Answer, request model.Request) model.Reply {
	reply := model.Reply{Declined: answer.Declined}
	spent := 0
	take := func(s string) string {
		if request.MaxOutput > 0 && tokensIn(spent+len(s)) > request.MaxOutput {
			s, reply.Cut = s[:request.MaxOutput*bytesPerToken-int64(spent)], true
		}
		spent += len(s)
		return strings.ToValidUTF8(s, "")
	}
	for _, thought := range answer.Thoughts {
		if !reply.Cut {
			thought.Text = take(thought.Text)
			reply.Thoughts = append(reply.Thoughts, thought)
		}
	}
	reply.Text = take(answer.Text)
	for _, call := range answer.Calls {
		if !request.NoCalls && take(call.Tool) == call.Tool && !reply.Cut {
			call.Input = take(call.Input)
			reply.Calls = append(reply.Calls, call)
		}
	}
	reply.Usage.Output = max(tokensIn(spent), 1)
	return reply
}
