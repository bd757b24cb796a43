package cli

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/config"
)

func TestDeployFilesUseCommandsAndSettingsThatExist(t *testing.T) {
	if _, err := config.LoadOperator("../../deploy/config.yaml", config.Dirs{}); err != nil {
		t.Error(err)
	}
	commandLine := regexp.MustCompile(`(?m)(?:ExecStart=\S+ |- caulk |(?:command|args): \[)(.*?)\]?$`)
	for name, want := range map[string]int{"caulk.service": 1, "compose.yaml": 2, "kubernetes.yaml": 2, "gitlab-ci.yml": 3} {
		data, err := os.ReadFile("../../deploy/" + name)
		lines := commandLine.FindAllStringSubmatch(string(data), -1)
		if err != nil || len(lines) != want {
			t.Fatalf("%s has %d command lines, %v", name, len(lines), err)
		}
		for _, line := range lines {
			cmd, flags, err := (&app{}).rootCommand().Find(strings.Fields(strings.NewReplacer(",", "", `"`, "").Replace(line[1])))
			if err == nil {
				err = errors.Join(cmd.ParseFlags(flags), cmd.ValidateArgs(cmd.Flags().Args()))
			}
			if err != nil {
				t.Errorf("%s: %s: %v", name, line[1], err)
			}
		}
	}
}
