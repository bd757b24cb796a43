package secret

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// NetrcLogin returns a machine's login. As for go and pip, netrc's default entry never counts.
func NetrcLogin(machine string) Login {
	data, _ := os.ReadFile(cmp.Or(os.Getenv("NETRC"), filepath.Join(os.Getenv("HOME"), ".netrc")))
	entry := map[string]string{}
	for line := range strings.Lines(string(text.Decode(data))) {
		for words := strings.Fields(line); len(words) > 0 && !strings.HasPrefix(words[0], "#"); words = words[min(2, len(words)):] {
			if words[0] == "machine" || words[0] == "default" {
				clear(entry)
			}
			if words[0] == "default" || len(words) == 1 {
				break
			}
			entry[words[0]] = strings.Trim(words[1], `"`)
			if strings.EqualFold(entry["machine"], machine) && entry["login"] != "" && entry["password"] != "" {
				return NewLogin(entry["login"], entry["password"])
			}
		}
	}
	return Login{}
}
