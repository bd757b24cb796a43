package docker

import (
	"encoding/csv"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
)

// mountFlag quotes as the clients read, since a path may hold a comma.
func mountFlag(fields ...string) []string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // a builder takes all
	return []string{"--mount", strings.TrimSuffix(line.String(), "\n")}
}

func bindFlag(source, target string, more ...string) []string {
	return mountFlag(append([]string{"type=bind", "source=" + source, "target=" + target}, more...)...)
}

// leavesOverlaysToGVisor holds for Podman, which asks the runtime for an overlay in words that runsc takes for an empty directory.
func (e Engine) leavesOverlaysToGVisor() bool { return e.Podman && e.Runtime != "" }

func (e Engine) mount(dir, name string, m driver.Mount) ([]string, error) {
	if m.Access == driver.ReadOnly {
		return bindFlag(m.Source, m.Target, "ro=true"), nil
	}
	if m.Access == driver.Writable {
		return bindFlag(m.Source, m.Target), nil
	}
	upper, work := filepath.Join(dir, driver.ChangesDir, name), filepath.Join(dir, "overlay-"+name)
	if err := driver.MkdirOwned(filepath.Dir(upper)); err != nil {
		return nil, err
	}
	if e.leavesOverlaysToGVisor() {
		return bindFlag(m.Source, m.Target), nil
	}
	if cloned, err := clone(m.Source, work); cloned {
		return bindFlag(work, m.Target), err
	}
	if strings.ContainsAny(m.Source+dir, `,:\`) {
		return nil, fmt.Errorf("%s takes no comma, colon or backslash in an overlay's path; set CAULK_HOME to a directory without one", e.name())
	}
	err := errors.Join(driver.MkdirOwned(upper), driver.MkdirOwned(work))
	if e.Podman {
		return []string{"--volume", fmt.Sprintf("%s:%s:O,upperdir=%s,workdir=%s", m.Source, m.Target, upper, work)}, err
	}
	return mountFlag("type=volume", "target="+m.Target, "volume-nocopy", "volume-driver=local", "volume-opt=type=overlay", "volume-opt=device=overlay",
		fmt.Sprintf("volume-opt=o=nosuid,nodev,lowerdir=%s,upperdir=%s,workdir=%s", m.Source, upper, work)), err
}
