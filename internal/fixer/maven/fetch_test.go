package maven

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The mvn here stands in for an old compiler plugin, which fails after it has written its classes.
func TestAFailedCompilationLeavesNoClassForTheBuildToTrust(t *testing.T) {
	dir := t.TempDir()
	const mvn = "#!/bin/sh\nmkdir -p a/target/classes; touch a/target/classes/A.class; echo '[ERROR] COMPILATION ERROR :'\n"
	script, err := filepath.Abs("fetch.sh")
	fetch := exec.Command("sh", script)
	fetch.Dir, fetch.Env = dir, []string{"HOME=" + dir, "PATH=" + dir + ":" + os.Getenv("PATH")}
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "mvn"), []byte(mvn), 0o700), fetch.Run()); err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(filepath.Join(dir, "a", "target", "classes")); err != nil || len(left) > 0 {
		t.Errorf("got %v, %v", left, err)
	}
}
