package modeltest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/text"
)

const nothingMore = "Nothing more."

var roleLine = regexp.MustCompile(`(?m)^[ \t]*Your role: (.+)\.[ \t\r]*$`)

// Script is a model as data. It takes the turn from the request, so any number
// of agents can share it; only a turn's faults are counted, across all of them.
type Script struct {
	entries []entry

	mu       sync.Mutex
	failed   map[*turn]int
	problems []string
}

// Answer is the function to give to Start.
func (s *Script) Answer(seen Seen) Answer {
	request := seen.Request
	entry, group := s.match(request)
	number := 0
	for _, message := range request.Messages {
		if message.FromModel {
			number++
		}
	}
	turn := entry.turn(number)
	if turn == nil {
		return Answer{Text: nothingMore}
	}
	fill := strings.NewReplacer("${1}", group).Replace
	answer := Answer{Text: fill(turn.Say)}
	for _, call := range turn.Calls {
		answer.Calls = append(answer.Calls, model.Call{Tool: offeredName(call.Tool, request.Tools), Input: call.input(group)})
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.failed[turn]; n < len(turn.Fail) {
		s.failed[turn]++
		return turn.Fail[n].spoil(answer)
	}
	if heard := lastHeard(request); turn.Expect != nil && !turn.Expect.MatchString(heard) {
		s.problems = append(s.problems, fmt.Sprintf("%s, turn %d: expected /%s/ in %q", entry.Role, number+1, turn.Expect, text.Shorten(heard, 2000)))
	}
	return answer
}

// Problems lists the expectations that were not met.
func (s *Script) Problems() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.problems)
}

// match returns the first entry that fits, or an empty one, and the first group of its task.
func (s *Script) match(request model.Request) (_ entry, group string) {
	var task string
	for _, message := range request.Messages {
		if message.FromModel {
			break
		}
		addText(&task, message.Text)
	}
	role := roleOf(request)
	for _, e := range s.entries {
		if e.Role != "" && e.Role != role {
			continue
		}
		if e.Task == nil {
			return e, ""
		}
		if groups := e.Task.FindStringSubmatch(task); groups != nil {
			return e, append(groups, "")[1]
		}
	}
	return entry{}, ""
}

func (e entry) turn(number int) *turn {
	for i := range e.Turns {
		if i == number || e.Turns[i].Repeat {
			return &e.Turns[i]
		}
	}
	return nil
}

func roleOf(request model.Request) string {
	for _, message := range slices.Concat([]model.Message{{Text: request.System}}, request.Messages) {
		if line := roleLine.FindStringSubmatch(message.Text); line != nil && !message.FromModel {
			return line[1]
		}
	}
	return ""
}

func lastHeard(request model.Request) string {
	if len(request.Messages) == 0 {
		return ""
	}
	last := request.Messages[len(request.Messages)-1]
	var heard string
	for _, result := range last.Results {
		addText(&heard, result.Text)
	}
	addText(&heard, last.Text)
	return heard
}

// offeredName finds a tool under the prefix that a coding agent gives to those of an MCP server.
func offeredName(name string, tools []model.Tool) string {
	offered := name
	for _, tool := range slices.Backward(tools) {
		if tool.Name == name {
			return name
		}
		if strings.HasSuffix(tool.Name, "__"+name) {
			offered = tool.Name
		}
	}
	return offered
}
