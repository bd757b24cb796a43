package build

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/tree"
)

func (r *rewrite) run(in *dockerfile.Instruction, node *parser.Node) (string, error) {
	words := append([]string{"RUN"}, r.runWords...)
	for _, flag := range node.Flags {
		switch name, value, _ := strings.Cut(flag, "="); {
		case name == "--mount":
			mount, err := r.mount(in, value)
			if err != nil {
				return "", err
			}
			words = append(words, mount...)
		case name == "--network" || flag == "--security=sandbox": // the egress policy rules every step
		default:
			return "", lineError(in, "caulk's sandbox cannot give a step %.40q; build this image elsewhere, and scan it", flag)
		}
	}
	command := strings.Join(wordsOf(node), " ")
	switch {
	case in.JSON:
		command = asJSON(wordsOf(node)...)
	case len(in.Heredocs) > 0:
		command = r.heredocCommand(in, command)
	}
	return strings.Join(append(words, command), " "), nil
}

func wordsOf(node *parser.Node) (words []string) {
	for word := node.Next; word != nil; word = word.Next {
		words = append(words, word.Value)
	}
	return words
}

// heredocCommand has the stage's shell read a file with what BuildKit would hand it.
func (r *rewrite) heredocCommand(in *dockerfile.Instruction, command string) string {
	if body := in.Heredocs[0].Body.String(); len(in.Heredocs) == 1 && parser.MustParseHeredoc(command) != nil {
		if strings.HasPrefix(body, "#!") {
			return r.addScript(body)
		}
		return ". " + r.addScript(body)
	}
	script := command + "\n"
	for _, document := range in.Heredocs {
		script += document.Body.String() + document.Name + "\n"
	}
	return ". " + r.addScript(script)
}

func (r *rewrite) addScript(content string) string {
	name := fmt.Sprint("script", len(r.scripts))
	r.scripts[name] = tree.NewFile(tree.Executable, []byte(content))
	return path.Join(sharedDir, name)
}

// mount returns the flag for a mount, or none for a secret that the step can do without.
func (r *rewrite) mount(in *dockerfile.Instruction, written string) ([]string, error) {
	expanded, err := r.expand(in, written, false)
	if err != nil {
		return nil, err
	}
	kind, required := "bind", false
	var options []string
	for option := range strings.SplitSeq(expanded, ",") {
		key, value, _ := strings.Cut(option, "=")
		switch key = strings.ToLower(key); key {
		case "type":
			kind = strings.ToLower(value)
		case "required":
			required = value != "false"
		case "sharing": // one step runs at a time
		case "from":
			if i := slices.IndexFunc(in.Sources, func(s dockerfile.Source) bool { return s.Name.String() == value }); i >= 0 {
				options = append(options, "from="+r.source(in, in.Sources[i]))
			}
		case "target", "dst", "destination":
			options = append(options, "target="+dockerfile.Within(r.dirOf(in), value))
		case "rw", "readwrite", "ro", "readonly":
			options = append(options, map[bool]string{true: "ro", false: "rw"}[strings.Contains(key, "o") != (value == "false")])
		default:
			options = append(options, option)
		}
	}
	if isSecret := kind == "secret" || kind == "ssh"; isSecret && required {
		return nil, lineError(in, "it requires a secret, and none enters a sandbox; make it optional, since the host logs in to package registries itself")
	} else if isSecret {
		return nil, nil
	}
	return []string{quotedFlag("--mount", strings.Join(append([]string{"type=" + kind}, options...), ","))}, nil
}

func quotedFlag(name, value string) string {
	if strings.ContainsAny(value, " \t") {
		value = `"` + value + `"`
	}
	return name + "=" + value
}

// dirOf returns an instruction's working directory, which starts as the base image's.
func (r *rewrite) dirOf(in *dockerfile.Instruction) string {
	dir := "/"
	if base := r.bases.under(in.Stage); base != nil {
		dir = cmp.Or(base.settings.Config.WorkingDir, dir)
	}
	for _, earlier := range in.Stage.History() {
		if earlier == in {
			break
		}
		if earlier.Keyword == "WORKDIR" {
			name, _ := r.expand(earlier, strings.Join(wordsOf(r.nodes[earlier.Line]), " "), false) // buildah reports a bad one
			dir = dockerfile.Within(dir, name)
		}
	}
	return dir
}
