package dockerfile

import (
	"cmp"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// output returns what a command prints, for the few that Dockerfiles use to put a name together.
func (w *walker) output(c *Command) Value {
	const longest, filterWork = 256, 2000
	args, words, newline := c.Args[1:], c.Words(), unwritten("\n", computed)
	if answer, known := w.machine.answer(strings.Join(append([]string{c.Name()}, words...), " ")); known {
		return unwritten(answer+"\n", fromPlatform)
	}
	switch name := c.Name(); {
	case name == "echo" && len(words) > 0 && (words[0] == "-n" || words[0] == "-e"):
		return join(joinWords(args[1:]), newline)
	case name == "echo":
		return join(joinWords(args), newline)
	case name == "printf" && len(args) > 0:
		return printf(args[0], args[1:])
	case name == "mktemp":
		return unwritten("/tmp/tmp."+strconv.Itoa(len(w.commands)), computed)
	case name == "dirname" && len(args) == 1:
		return args[0].derive(path.Dir(words[0]))
	case name == "basename" && len(args) == 1:
		return args[0].derive(path.Base(words[0]))
	}
	line := c.Stdin.trimRight("\n")
	if line.Len() == 0 || !line.Known() || line.Len() > longest || len(strings.Join(words, "")) > longest {
		return unknown()
	}
	w.work += filterWork
	result, known := filter(c, line.text)
	if !known {
		return unknown()
	}
	return join(line.derive(result), newline)
}

func printf(format Value, args []Value) Value {
	var parts []Value
	for i, piece := range format.split("%s") {
		if i > 0 && i <= len(args) {
			parts = append(parts, args[i-1])
		}
		for j, line := range piece.split(`\n`) {
			parts = append(parts, unwritten(strings.Repeat("\n", min(j, 1)), computed), line)
		}
	}
	return join(parts...)
}

func filter(c *Command, line string) (string, bool) {
	switch c.Name() {
	case "cut":
		options, _ := c.Options("-d -f")
		separator, _ := Find(options, "-d")
		field, _ := Find(options, "-f")
		return fieldOf(line, separator.text, field.text)
	case "awk":
		options, operands := c.Options("-F")
		separator, _ := Find(options, "-F")
		if len(operands) == 1 {
			return fieldOf(line, cmp.Or(separator.text, " "), strings.TrimPrefix(strings.Trim(c.Args[operands[0]].text, "{} ;"), "print $"))
		}
	case "tr":
		return translate(line, c.Words())
	case "sed":
		return sed(c, line)
	}
	return "", false
}

func fieldOf(line, separator, number string) (string, bool) {
	fields := strings.Split(line, separator)
	n, err := strconv.Atoi(strings.Replace(number, "NF", strconv.Itoa(len(fields)), 1))
	if err != nil || n < 1 || separator == "" {
		return "", false
	}
	if n > len(fields) {
		return "", true
	}
	return fields[n-1], true
}

func translate(line string, words []string) (string, bool) {
	switch joined := strings.Join(words, " "); {
	case joined == "[:upper:] [:lower:]", joined == "A-Z a-z", joined == "[A-Z] [a-z]":
		return strings.ToLower(line), true
	case joined == "[:lower:] [:upper:]", joined == "a-z A-Z", joined == "[a-z] [A-Z]":
		return strings.ToUpper(line), true
	case len(words) == 2 && words[0] == "-d" && len(words[1]) == 1:
		return strings.ReplaceAll(line, words[1], ""), true
	case len(words) == 2 && len(joined) == 3:
		return strings.ReplaceAll(line, words[0], words[1]), true
	}
	return "", false
}

// sed knows substitutions whose patterns mean the same in every dialect.
func sed(c *Command, line string) (string, bool) {
	const longest = 1024
	options, operands := c.Options("-e")
	var programs []string
	for _, option := range options {
		programs = append(programs, option.Value.text)
	}
	for _, i := range operands {
		programs = append(programs, c.Args[i].text)
	}
	for program := range strings.SplitSeq(strings.Join(programs, ";"), ";") {
		if program = strings.TrimSpace(program); program == "" {
			continue
		}
		if len(program) < 4 || program[0] != 's' || strings.ContainsAny(program[2:], `\(+?{&`) || len(line) > longest {
			return "", false
		}
		parts := strings.Split(program[2:], program[1:2])
		pattern, err := regexp.Compile(strings.ReplaceAll(parts[0], "|", `\|`))
		if err != nil || len(parts) != 3 {
			return "", false
		}
		if at := pattern.FindStringIndex(line); parts[2] == "g" {
			line = pattern.ReplaceAllLiteralString(line, parts[1])
		} else if at != nil {
			line = line[:at[0]] + parts[1] + line[at[1]:]
		}
	}
	return line, true
}
