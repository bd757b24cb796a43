package sandbox

import (
	"errors"
	"testing"

	_ "github.com/caulk-project/caulk/internal/sandbox/guest" // the test's binary is its sandboxes' guest
)

// The other guarantees are tested by package conformance. This one must change what is hidden.
func TestAToolsSettingsAmongTheSystemsFilesAreBlank(t *testing.T) {
	before := hiddenFiles
	defer func() { hiddenFiles = before }()
	hiddenFiles = []string{"/usr/bin/ye[s]"} // a test may not write below /usr
	for _, level := range ContainerLevels() {
		box, err := (&Manager{Dir: t.TempDir()}).Start(t.Context(), Spec{Level: level})
		if err != nil {
			t.Fatal(err)
		}
		status, err := box.Exec(Command{Args: Shell("test -f /usr/bin/yes; test ! -s /usr/bin/yes && test -s /usr/bin/env")})
		if err := errors.Join(err, box.Close()); err != nil || status != 0 {
			t.Errorf("%s: status %d, %v", level, status, err)
		}
	}
}
