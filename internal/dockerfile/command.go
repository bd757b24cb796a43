package dockerfile

import (
	"path"
	"slices"
	"strings"
)

// Command is one simple command of a RUN, with its words expanded.
type Command struct {
	// Args are without a leading sudo, env or the like. There is at least one.
	Args []Value
	// Places has, for each of Args, the word of the script that it came from.
	Places []Place
	// Place is the whole command, with its assignments and redirections.
	Place Place
	Dir   string
	// Input is the command that pipes into it.
	Input *Command
	// Stdin is what it reads, if that is known. Output is the file that it writes to with >.
	Stdin  Value
	Output string
	// Certain means that it runs whenever the RUN succeeds, for this platform.
	Certain bool
	// Nested means that it is in a branch, loop, function, pipe or substitution.
	Nested bool
}

// Place is a range of the file. It is empty for a script that is itself a
// string or an array, where new text would need quoting.
type Place struct{ Start, End int }

// Name returns the program's name without its directory.
func (c *Command) Name() string { return path.Base(c.Args[0].text) }

// Words returns the arguments after the program's name.
func (c *Command) Words() []string { return texts(c.Args[1:]) }

func texts(values []Value) []string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = v.text
	}
	return words
}

// Commands returns what a RUN would run on its stage's platform, in order. It
// follows variables, case, if, for, functions and sh -c as far as the file tells
// their outcome, and assumes that commands succeed. Other instructions have none.
func (in *Instruction) Commands() ([]*Command, error) {
	if in.Keyword != "RUN" || len(in.Args) == 0 {
		return nil, nil
	}
	w := &walker{
		expander: expander{escape: '\\', variables: in.Variables, open: true, work: maxWork - in.allowance},
		machine:  machineOf(in.Stage.runsOn), dir: in.Dir, functions: map[string]function{},
	}
	if in.JSON {
		w.call(&Command{Args: in.Args, Places: make([]Place, len(in.Args))})
	} else if err := w.run(script{in.script(), true}); err != nil {
		return nil, lineError(in.Line, "its shell script cannot be read: %s", err)
	}
	if w.spent() {
		return nil, lineError(in.Line, "its shell script expands to more than %d bytes", in.allowance)
	}
	return w.commands, nil
}

// script returns what the shell gets: a lone heredoc's body, or the line and its heredocs.
func (in *Instruction) script() Value {
	if len(in.Heredocs) == 1 && strings.HasPrefix(in.Args[0].text, "<<") && len(strings.Fields(strings.TrimLeft(in.Args[0].text, "<- "))) == 1 {
		return in.Heredocs[0].Body
	}
	parts := []Value{in.Args[0], unwritten("\n", computed)}
	for _, document := range in.Heredocs {
		parts = append(parts, document.Body, unwritten(document.Name+"\n", computed))
	}
	return join(parts...)
}

// unwrap drops the programs that only start the next one.
func (c *Command) unwrap() {
	for len(c.Args) > 1 && slices.Contains([]string{"sudo", "env", "exec", "eatmydata", "nice", "busybox"}, c.Name()) {
		skip := 1
		for skip+1 < len(c.Args) && (strings.HasPrefix(c.Args[skip].text, "-") || strings.Contains(c.Args[skip].text, "=")) {
			skip++
		}
		c.Args, c.Places = c.Args[skip:], c.Places[skip:]
	}
}

// Option is one option of a command line, named with its dashes.
type Option struct {
	Name  string
	Value Value
}

// Options reads the arguments as getopt would. Valued lists the options that
// take a value, with spaces between. Operands are indexes of Args.
func (c *Command) Options(valued string) (options []Option, operands []int) {
	takesValue := strings.Fields(valued)
	for i, ended := 1, false; i < len(c.Args); i++ {
		arg := c.Args[i]
		add := func(name string, value Value) bool {
			takes := slices.Contains(takesValue, name)
			if takes && value.Len() == 0 && i+1 < len(c.Args) {
				i++
				value = c.Args[i]
			}
			options = append(options, Option{name, value})
			return takes
		}
		switch {
		case ended || arg.Len() < 2 || arg.text[0] != '-':
			operands = append(operands, i)
		case arg.text == "--":
			ended = true
		case arg.text[1] == '-':
			name, value, _ := arg.Cut("=")
			add(name.text, value)
		default:
			for j := 1; j < arg.Len() && !add("-"+arg.text[j:j+1], arg.from(j+1)); j++ {
				options[len(options)-1].Value = Value{}
			}
		}
	}
	return options, operands
}

// Find returns the value of the last option with one of these names.
func Find(options []Option, names ...string) (Value, bool) {
	for _, option := range slices.Backward(options) {
		if slices.Contains(names, option.Name) {
			return option.Value, true
		}
	}
	return Value{}, false
}
