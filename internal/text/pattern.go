package text

import (
	"regexp"
	"sync"
	"testing"
)

// Pattern returns a regular expression that is compiled at its first use. Compiling all of
// caulk's would be a quarter of its start. Tests compile each at once, to find a bad one.
func Pattern(expression string) func() *regexp.Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	if testing.Testing() {
		compiled()
	}
	return compiled
}
