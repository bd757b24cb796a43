package config

import (
	"maps"
	"regexp"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/caulk-project/caulk/internal/fault"
)

// App says how a throw-away copy of a web application is started. It has no field for an address.
type App struct {
	// Seed fills in made-up data, after the services have started.
	Seed []string `yaml:"seed" json:"seed,omitempty"`
	// Start listens on Port, which it finds in $PORT.
	Start string `yaml:"start" json:"start"`
	Port  uint16 `yaml:"port" json:"port,omitempty"`
	// Headers go with each request. One with {user} goes only with those that were logged with a user.
	Headers map[string]string `yaml:"headers" json:"headers,omitempty"`
	// Private are regular expressions for seeded data. Only Staff may see it, and whom its group named user names.
	Private []string `yaml:"private" json:"private,omitempty"`
	Staff   []string `yaml:"staff" json:"staff,omitempty"`
}

// Check takes a nil App too.
func (a *App) Check(file string) error {
	if a == nil {
		return nil
	} else if a.Start == "" {
		return fault.Input("%s: app needs `start:`, the command that serves it on $PORT", file)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(a.Headers[name]) {
			return fault.Input("%s: app.headers: %.60q is no header of one line; write it as Name: value", file, name)
		}
	}
	for _, pattern := range a.Private {
		if compiled, err := regexp.Compile(pattern); err != nil || compiled.MatchString("") {
			return fault.Input("%s: app.private: %.60q is no regular expression that needs some text; write it like 'KEY-\\w+'", file, pattern)
		}
	}
	return nil
}
