package sandbox

import "testing"

func TestEachPathAddsToTheOneBefore(t *testing.T) {
	if got := extendPath([]string{"PATH=/bin", "PATH=/a:$PATH", "OTHER=$PATH", "PATH=${PATH}:/b"}); got[3] != "PATH=/a:/bin:/b" || got[2] != "OTHER=$PATH" {
		t.Error(got)
	}
}
