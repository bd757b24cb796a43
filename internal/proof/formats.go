package proof

import (
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// format recognises the results of one family of test runners. It sees every
// line of a test command's output, without colour codes or line ending, and
// must pass over those of other runners.
type format interface {
	read(line string, record recorder)
}

// recorder takes a test's result. The group is its file, class or crate, and may be empty.
type recorder func(group, test string, status Status)

func newFormats() []format {
	return []format{&nodeTests{}, &pythonTests{}, &cargoTests{}, &javaTests{}}
}

func (t *testReader) readOtherFormats(line []byte) {
	if t.formats == nil {
		t.formats = newFormats()
	}
	plain := strings.TrimRight(text.WithoutColour(string(line)), "\r\n")
	for _, f := range t.formats {
		f.read(plain, t.results.recordNamed)
	}
}

// recordNamed spells a test so that it is taken for no package and no subtest of Go's.
func (r Results) recordNamed(group, test string, status Status) {
	if group = strings.Join(strings.Fields(group), "_"); group == "" {
		group = "test:"
	}
	r.record(group, strings.ReplaceAll(test, "/", "|"), status)
}
