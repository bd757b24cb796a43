package starter

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/starter/recipe"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// withHarness returns the user's settings with a harness added to fuzz.build.
// link is its lines, and whole the build that they need, for settings that lack it.
func withHarness(settings saved, harness recipe.Harness, others []recipe.Harness, whole, link []string) (string, error) {
	before, err := load(settings.name, settings.data)
	if err != nil {
		return "", err
	}
	script := strings.Join(before.Fuzz.Build, "\n")
	if strings.Contains(script, harness.Source) {
		return string(settings.data), nil
	}
	added := linkingLines(script, harness, others, whole, link)
	edited := appendToBuild(string(settings.data), added)
	// The edit counts only if it changed what it was meant to, and nothing else.
	after, err := load(settings.name, []byte(edited))
	got := strings.Fields(strings.Join(after.Fuzz.Build, "\n"))
	after.Fuzz.Build = before.Fuzz.Build
	if err != nil || !reflect.DeepEqual(before, after) || !slices.Equal(got, strings.Fields(script+"\n"+joinLines(added))) {
		return "", fault.Input("cannot add the harness to %s as it is laid out; save it as UTF-8, with `build: |` on a line of its own under `fuzz:`", settings.name)
	}
	return edited, nil
}

func load(name string, data []byte) (config.Repository, error) {
	files, err := tree.Tree{}.With(tree.Edits{name: tree.NewFile(tree.Regular, data)})
	if err != nil {
		return config.Repository{}, err
	}
	return config.LoadRepository(files, ".")
}

var outputName = text.Pattern(`(-o\s*"?\$\{?OUT\}?"?/)[\w.-]+`)

func linkingLines(script string, harness recipe.Harness, others []recipe.Harness, whole, link []string) []string {
	if strings.Contains(script, recipe.LinkFunction+" # NAME SOURCE") {
		return link
	}
	// The user's own line for a harness in the same language knows best how to link another.
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", "")) {
		for _, other := range others {
			words := strings.Fields(line)
			at := slices.Index(words, other.Source)
			if at > 0 && strings.HasPrefix(strings.Trim(words[0], `"`), "$") && path.Ext(other.Source) == path.Ext(harness.Source) && outputName().MatchString(line) && !strings.Contains(script, "cd ") {
				line = strings.Replace(strings.TrimSpace(line), " "+other.Source, " "+harness.Source, 1)
				return []string{outputName().ReplaceAllString(line, "${1}"+harness.Name)}
			}
		}
	}
	if strings.TrimSpace(script) == "" {
		return slices.Concat(whole, link)
	}
	own := slices.DeleteFunc(slices.Clone(whole), func(line string) bool { return strings.HasPrefix(line, "harness ") })
	return slices.Concat([]string{"", "# A build of its own for the harnesses from `caulk init`.", `cd "$SRC"`, `WORK=$(mktemp -d "$WORK/init.XXXXXX")`}, own, link)
}
