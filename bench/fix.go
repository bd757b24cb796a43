package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
)

// fix gives each side a fresh copy of the repository, and empty module, build
// and advisory caches.
func (b *bench) fix() error {
	var result report.Fix
	medians, err := race(0, 3,
		func() (sample, error) {
			dir, env, err := b.coldCopy()
			if err != nil {
				return sample{}, err
			}
			s, err := execute(dir, env, true, b.caulk, "fix", ".", "--advisories", b.advisories, "--format", "json")
			if err == nil {
				err = json.Unmarshal(s.stdout, &result)
			}
			if err == nil && result.Proof.Verdict != proof.Proven {
				err = fmt.Errorf("the verdict is %s", result.Proof.Verdict)
			}
			return s, err
		},
		func() (sample, error) { return b.byHand(result) })
	if err == nil {
		printTimes("cold fix, against the go commands by hand", medians[0], medians[1], atMost(1.3))
	}
	return err
}

func (b *bench) coldCopy() (dir string, env []string, err error) {
	home, err := os.MkdirTemp(b.scratch, "cold-")
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(home, "repository")
	env = []string{"CAULK_HOME=" + filepath.Join(home, "caulk"), "GOPATH=" + filepath.Join(home, "go"), "GOMODCACHE=", "GOCACHE=" + filepath.Join(home, "build"), "CGO_ENABLED="}
	return dir, env, os.CopyFS(dir, os.DirFS(b.repository))
}

// byHand is told the versions, which caulk had to work out.
func (b *bench) byHand(result report.Fix) (sample, error) {
	dir, env, err := b.coldCopy()
	if err != nil {
		return sample{}, err
	}
	get := []string{"go", "get"}
	for _, move := range result.Changes {
		if len(move.Clears) > 0 && move.To != "" && !move.IsGo() {
			get = append(get, move.Package+"@"+move.To)
		}
	}
	build, test := []string{"go", "build", "-o", os.DevNull, "./..."}, []string{"go", "test", "-count=1", "./..."}
	var total sample
	for _, command := range [][]string{build, test, get, {"go", "mod", "tidy"}, build, test} {
		s, err := execute(dir, env, command[1] == "test", command...)
		if err != nil {
			return sample{}, err
		}
		total.elapsed += s.elapsed
	}
	return total, nil
}
