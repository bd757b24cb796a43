package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const twoFiles = `diff --git a/x y b/x y
old mode 100644
new mode 100755
--- a/x y
+++ b/x y
@@ -7,2 +7,2 @@ f
 same
--- a/x y
+++ b/x y
\ No newline at end of file
--- a/plain
+++ b/plain
@@ -0,0 +1 @@
+index 1
`

func TestADiffHidesNoLineThatLooksLikeAHeader(t *testing.T) {
	var got []string
	for _, file := range diffFiles(twoFiles) {
		got = append(got, fmt.Sprint(file.Name, " ", file.Added, file.Removed))
		for _, line := range file.Lines {
			got = append(got, fmt.Sprint(line.Kind, " ", line.Old, line.New, " ", line.Text))
		}
	}
	if diff := cmp.Diff([]string{
		"x y 1 1", "note 0 0 old mode 100644", "note 0 0 new mode 100755", "hunk 0 0 @@ -7,2 +7,2 @@ f", "same 7 7  same", "del 8 0 --- a/x y", "add 0 8 +++ b/x y", `note 0 0 \ No newline at end of file`,
		"plain 1 0", "note 0 0 --- a/plain", "hunk 0 0 @@ -0,0 +1 @@", "add 0 1 +index 1",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzDiffFiles(f *testing.F) {
	f.Add(twoFiles)
	f.Fuzz(func(t *testing.T, diff string) {
		shown := 0
		for _, file := range diffFiles(diff) {
			for _, line := range file.Lines {
				shown += strings.Count(line.Text, "!")
			}
		}
		for line := range strings.Lines(diff) {
			if len(line) > 1 && line[1] == '!' {
				shown--
			}
		}
		if shown < 0 {
			t.Error("a line is hidden")
		}
	})
}
