package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/disk"
)

// downloads fetches the modules that caulk itself requires, into an empty cache, from this machine's own proxy.
// Both sides are timed by the same shell line, so neither pays for removing the files.
func (b *bench) downloads() error {
	project := filepath.Join(b.scratch, "modules")
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(name)
		if err := errors.Join(err, disk.Write(filepath.Join(project, name), content)); err != nil {
			return err
		}
	}
	const line = `cache=$(mktemp -d); began=$(date +%s%N); GOMODCACHE=$cache GOFLAGS=-modcacherw go mod download; echo $(($(date +%s%N) - began)) $(du -sm $cache/cache/download); rm -rf $cache`
	var mebibytes int
	timed := func(args ...string) func() (sample, error) {
		return func() (sample, error) {
			home, err := os.MkdirTemp(b.scratch, "downloads-") // so that the gate has kept nothing either
			if err != nil {
				return sample{}, err
			}
			s, err := execute(project, []string{"CAULK_HOME=" + home}, false, append(args, "sh", "-ec", line)...)
			if err == nil {
				_, err = fmt.Sscan(string(s.stdout), &s.elapsed, &mebibytes)
			}
			return s, errors.Join(err, disk.RemoveAll(home))
		}
	}
	medians, err := race(1, 5, timed(b.caulk, "sandbox", "run", "--preset", "go", "--"), timed())
	if err == nil {
		printTimes(fmt.Sprintf("downloading %d MiB of modules through the policy, against directly", mebibytes), medians[0], medians[1], atMost(1.2))
	}
	return err
}
