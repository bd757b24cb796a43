package cli

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/skills"
	"github.com/caulk-project/caulk/internal/threat"
)

func checkCommandLine(words []string) error {
	cmd, rest, err := (&app{}).rootCommand().Find(words)
	if err != nil || !cmd.HasParent() {
		return errors.Join(err, errors.New("no such command"))
	}
	if err := cmd.ParseFlags(rest); err != nil || len(rest) == 0 { // a command may be named without its arguments
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func hasFlag(cmd *cobra.Command, name string) (found bool) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) { found = found || f.Name == name })
	for _, sub := range cmd.Commands() {
		found = found || hasFlag(sub, name)
	}
	return found
}

func TestSkillsMentionOnlyWhatExists(t *testing.T) {
	for _, wrong := range []string{"hnt .", "hunt . --hours 1", "skills remove", "report last --format pdf"} {
		if checkCommandLine(strings.Fields(wrong)) == nil {
			t.Errorf("the check lets %q through", wrong)
		}
	}
	tools, err := os.ReadFile("../mcp/tools.go")
	all, commands := skills.All(), 0
	if err != nil || len(all) != 6 {
		t.Fatal(len(all), err)
	}
	for _, skill := range all {
		content := string(skill.Content)
		for _, quoted := range regexp.MustCompile("`([^`\n]+)`").FindAllStringSubmatch(content, -1) {
			var err error
			switch words := strings.Fields(quoted[1]); {
			case words[0] == "caulk":
				err, commands = checkCommandLine(words[1:]), commands+1
			case strings.HasPrefix(words[0], "--") && !hasFlag((&app{}).rootCommand(), words[0][2:]):
				err = errors.New("no such flag")
			case regexp.MustCompile(`^(get|list|search|read)_`).MatchString(words[0]) && !strings.Contains(string(tools), `add(server, "`+words[0]+`"`):
				err = errors.New("no such tool")
			case regexp.MustCompile(`^(internal|cmd|docs)/`).MatchString(words[0]):
				_, err = os.Stat("../../" + words[0])
			}
			if err != nil {
				t.Errorf("%s: %s: %v", skill.Name, quoted[0], err)
			}
		}
		for _, example := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(content, -1) {
			switch data := []byte(example[2]); {
			case example[1] == "markdown":
				_, _, err = threat.Source{}.ParseModel("the example", data)
			case strings.Contains(example[2], "suspects:"):
				_, _, err = threat.Source{}.ParseSuspects("the example", data)
			default:
				err = config.Decode("the example", data, &config.Repository{})
			}
			if err != nil {
				t.Errorf("%s: %v", skill.Name, err)
			}
		}
		var head struct{ Name, Description string }
		err := yaml.Unmarshal([]byte(strings.Split(content, "---\n")[1]), &head)
		if err != nil || head.Name != skill.Name || !regexp.MustCompile(`^[a-z]+(-[a-z]+)*$`).MatchString(head.Name) || head.Description == "" || len(head.Description) > 1024 {
			t.Errorf("%s does not keep to the Agent Skills format: %+v, %v", skill.Name, head, err)
		}
	}
	if commands < 25 {
		t.Errorf("only %d commands were found", commands)
	}
}
