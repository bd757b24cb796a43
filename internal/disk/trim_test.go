package disk

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTrimKeepsWhatWasUsedLast(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{".gitignore", "used again", "old", "new"} {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, make([]byte, 10), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Unix(int64(i), 0)); err != nil {
			t.Fatal(err)
		}
	}
	Touch(filepath.Join(dir, "used again"))
	Trim(dir, 25)
	for name, want := range map[string]bool{".gitignore": true, "used again": true, "old": false, "new": true} {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: kept is %v", name, err == nil)
		}
	}
}
