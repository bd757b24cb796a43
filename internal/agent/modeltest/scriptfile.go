package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// entry is the part of a script for one role, or for any if Role is empty.
type entry struct {
	Role  string
	Task  *regexp.Regexp
	Turns []turn
}

type turn struct {
	Expect *regexp.Regexp
	Say    string
	Calls  []scriptedCall
	Fail   []fault
	Repeat bool
}

type scriptedCall struct {
	Tool  string
	Input jsonText
	// Raw is sent in place of Input as it is, valid or not.
	Raw string
}

// ParseScript reads a script:
//
//	# The first entry that matches wins.
//	- role: patcher      # the prompt has the line "Your role: patcher."
//	  task: fix (\S+)    # matches the first message; ${1} is its first group
//	  turns:
//	    - expect: regexp # on the last message and its results
//	      say: text
//	      calls: [{tool: read, input: {path: "${1}"}}, {tool: read, raw: "{no JSON"}]
//	      fail: [429, cut, error, hang] # for the first requests of this turn
//	      repeat: true   # this turn answers all later ones too
func ParseScript(source []byte) (*Script, error) {
	script := &Script{failed: map[*turn]int{}}
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	decoder.KnownFields(true)
	if err := decoder.Decode(&script.entries); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("model script: %w", err)
	}
	return script, nil
}

func (c scriptedCall) input(group string) string {
	if c.Raw != "" {
		return strings.ReplaceAll(c.Raw, "${1}", group)
	}
	if c.Input == "" {
		return "{}"
	}
	// In JSON, ${1} can only be inside a string.
	quoted, _ := json.Marshal(group)
	return strings.ReplaceAll(string(c.Input), "${1}", string(quoted[1:len(quoted)-1]))
}

// jsonText is a YAML value as JSON.
type jsonText string

func (j *jsonText) UnmarshalYAML(node *yaml.Node) error {
	var value any
	if err := node.Decode(&value); err != nil {
		return err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	*j = jsonText(encoded)
	return nil
}

type fault Answer

func (f *fault) UnmarshalYAML(node *yaml.Node) error {
	status, _ := strconv.Atoi(node.Value)
	*f = fault{Status: status, Cut: node.Value == "cut", ErrorEvent: node.Value == "error", Hang: node.Value == "hang"}
	if (status < 300 || status > 599) && !f.Cut && !f.ErrorEvent && !f.Hang {
		return fmt.Errorf("line %d: a fault is an HTTP status, cut, error or hang, not %q", node.Line, node.Value)
	}
	return nil
}

// spoil returns the fault, with the answer to break off if it is one that streams.
func (f fault) spoil(answer Answer) Answer {
	if f.Status == 0 {
		f.Text, f.Calls = answer.Text, answer.Calls
	}
	return Answer(f)
}
