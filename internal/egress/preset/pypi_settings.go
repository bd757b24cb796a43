package preset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// pythonIndex is an index as the operator wrote it, perhaps with a login.
type pythonIndex struct{ name, raw string }

type pythonIndexes struct {
	main  pythonIndex
	extra []pythonIndex
	// explicit ones serve only the packages that a project assigns to them.
	explicit []pythonIndex
}

func splitIndexes(list string) (indexes []pythonIndex) {
	for raw := range strings.FieldsSeq(list) {
		index := pythonIndex{raw: raw}
		if name, rest, named := strings.Cut(raw, "="); named && !strings.Contains(name, ":") {
			index = pythonIndex{name, rest}
		}
		indexes = append(indexes, index)
	}
	return indexes
}

func pipIndexes(ctx context.Context) pythonIndexes {
	listed, _ := ask(ctx, nil, "python3", "-m", "pip", "config", "list") // without pip, its variables still count
	settings := map[string]string{}
	for line := range strings.Lines(listed) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[key] = strings.TrimSpace(strings.ReplaceAll(strings.Trim(value, `'"`), `\n`, " "))
	}
	setting := func(variable, key string) string {
		return cmp.Or(os.Getenv(variable), settings["install."+key], settings["global."+key])
	}
	return pythonIndexes{main: pythonIndex{raw: setting("PIP_INDEX_URL", "index-url")}, extra: splitIndexes(setting("PIP_EXTRA_INDEX_URL", "extra-index-url"))}
}

// builtInIndex reads a tool's help, the only place where it tells its default.
func builtInIndex(ctx context.Context) (string, error) {
	for _, command := range [][]string{{"python3", "-m", "pip", "download", "--help"}, {"uv", "help", "lock"}} {
		help, _ := ask(ctx, []string{"COLUMNS=4000"}, command[0], command[1:]...)
		if match := regexp.MustCompile(`(?s)--index-url <(?:url|INDEX_URL)>.*?default:?\s+<?(http[^\s>)]+)`).FindStringSubmatch(help); match != nil {
			return match[1], nil
		}
	}
	return "", fault.Input("neither pip nor uv says which index it uses; install one of them, or set PIP_INDEX_URL")
}

type uvSettings struct {
	Main  string   `toml:"index-url"`
	Extra []string `toml:"extra-index-url,omitempty"`
	Index []struct {
		Name, URL         string
		Default, Explicit bool
	} `toml:"index,omitempty"`
}

func uvIndexes() (pythonIndexes, error) {
	found := pythonIndexes{extra: splitIndexes(os.Getenv("UV_INDEX") + " " + os.Getenv("UV_EXTRA_INDEX_URL"))}
	if main := splitIndexes(cmp.Or(os.Getenv("UV_DEFAULT_INDEX"), os.Getenv("UV_INDEX_URL"))); main != nil {
		found.main = main[0]
	}
	home, _ := os.UserHomeDir()
	names := []string{filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "uv", "uv.toml"), "/etc/uv/uv.toml"}
	if name := os.Getenv("UV_CONFIG_FILE"); name != "" {
		names = []string{name}
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !filepath.IsAbs(name) }) { // a relative one may be the repository's
		data, _ := os.ReadFile(name)
		var settings uvSettings
		if err := toml.Unmarshal(text.Decode(data), &settings); err != nil {
			if located, ok := errors.AsType[*toml.DecodeError](err); ok { // its text may quote a password
				line, _ := located.Position()
				name = fmt.Sprintf("%s, line %d,", name, line)
			}
			return found, fault.Input("%s is not valid; `uv cache dir` says why", name)
		}
		found.add(settings)
	}
	return found, nil
}

func (p *pythonIndexes) add(settings uvSettings) {
	for _, entry := range settings.Index {
		switch index := (pythonIndex{entry.Name, entry.URL}); {
		case entry.Explicit:
			p.explicit = append(p.explicit, index)
		case entry.Default:
			p.main = cmp.Or(p.main, index)
		default:
			p.extra = append(p.extra, index)
		}
	}
	p.main = cmp.Or(p.main, pythonIndex{raw: settings.Main})
	p.extra = append(p.extra, splitIndexes(strings.Join(settings.Extra, " "))...)
}

// uvLogin returns the login in the variables for a named index, or else otherwise.
func uvLogin(name string, otherwise secret.Login) secret.Login {
	prefix := "UV_INDEX_" + strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(name))
	if user, password := os.Getenv(prefix+"_USERNAME"), os.Getenv(prefix+"_PASSWORD"); user+password != "" {
		return secret.NewLogin(user, password)
	}
	return otherwise
}
