package manifest

import (
	"testing"

	"github.com/caulk-project/caulk/internal/tree"
)

func TestCarriageReturnsAloneEndLines(t *testing.T) {
	for written, want := range map[string]string{"# lock\ra\r": "# lock\na\n", "a\r\nb\r": "a\r\nb\r"} {
		files, _ := tree.Tree{}.With(tree.Edits{"f": tree.NewFile(tree.Regular, []byte(written))})
		if got, err := ReadFile(files, "f"); err != nil || string(got) != want {
			t.Errorf("%q gives %q, %v", written, got, err)
		}
	}
}
