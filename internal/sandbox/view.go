package sandbox

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// view is the read-only part of a sandbox's files, with the environment that goes with it.
type view struct {
	driver.Root
	env []string
	// onHost says that the system directories are the host's own.
	onHost bool
	// toolDirs come first on PATH.
	toolDirs []string
}

func newView(ctx context.Context, spec Spec) (*view, error) {
	root := spec.Root
	v := &view{Root: driver.Root{Files: map[string][]byte{}, Links: map[string]string{}}, onHost: root.IsHost()}
	guest, err := guestProgram()
	if err != nil {
		return nil, err
	}
	v.show(guest, wire.GuestProgram)
	if v.onHost {
		v.addHostSystem()
	} else if err := v.addPrepared(root); err != nil {
		return nil, fmt.Errorf("the root %s is gone; run the command again to make it anew: %w", root, err)
	}
	if spec.Shown != "" {
		v.show(spec.Shown, ShownPath(spec.Shown))
	}
	if spec.Level == MicroVM {
		v.toolDirs = append(v.toolDirs, link.ToolsDir)
	}
	if !root.hasGo && runtime.GOOS == "linux" {
		v.addGo(ctx)
	}
	for _, toolchain := range spec.Toolchains {
		if v.onHost {
			v.addToolchain(toolchain)
		}
	}
	if spec.Rust {
		if err := v.addRust(ctx, root.hasRust || runtime.GOOS != "linux"); err != nil {
			return nil, err
		}
	}
	v.env = slices.Concat([]string{"LANG=C.UTF-8"}, slices.DeleteFunc(slices.Clone(root.Env), namesWritableDir), []string{
		"HOME=" + wire.HomeDir, "USER=caulk", "PATH=" + strings.Join(append(v.toolDirs, root.searchPath()), ":"),
	})
	v.addCABundle()
	return v, nil
}

// guestProgram returns caulk's own binary, or on another system the Linux build that is shipped beside it.
func guestProgram() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", fmt.Errorf("finding caulk's own binary, which is the guest: %w", err)
	}
	if runtime.GOOS == "linux" {
		return self, nil
	}
	guest := filepath.Join(filepath.Dir(self), "caulk-linux-"+runtime.GOARCH)
	if _, err := os.Stat(guest); err != nil {
		return "", fmt.Errorf("a sandbox runs caulk's Linux build, and there is no %s; make it with `GOOS=linux CGO_ENABLED=0 go build -o %[1]s ./cmd/caulk`", guest)
	}
	return guest, nil
}

// ShownPath returns where a sandbox has the Shown of its Spec.
func ShownPath(source string) string {
	return path.Join(path.Dir(Program), "shown", filepath.Base(source))
}

// namesWritableDir picks the settings that would have tools write to a
// read-only image. Without them they use the home directory.
func namesWritableDir(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return slices.Contains([]string{"GOPATH", "GOCACHE", "GOMODCACHE", "CARGO_HOME", "XDG_CACHE_HOME", "TMPDIR"}, name)
}

func (v *view) show(source, target string) {
	if source, err := filepath.EvalSymlinks(source); err == nil {
		v.Mounts = append(v.Mounts, driver.Mount{Source: source, Target: target})
	}
}

// ownTopDirs hold every file and mount point that caulk adds to a prepared root.
var ownTopDirs = []string{"/proc", "/sys", "/dev", "/tmp", WorkDir, CacheDir, path.Dir(wire.HomeDir), path.Dir(Program), path.Dir(cargoSettingsInGuest)}

// addPrepared mounts a root entry by entry, and leaves out ownTopDirs. So
// nothing is ever laid over a path that the root's author chose.
func (v *view) addPrepared(root Root) error {
	files := filepath.Join(root.dir, rootFilesDir)
	entries, err := os.ReadDir(files)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		source, name := filepath.Join(files, entry.Name()), "/"+entry.Name()
		switch {
		case slices.Contains(ownTopDirs, name) || !utf8.ValidString(name): // a runtime's JSON cannot name it
		case entry.Type() == os.ModeSymlink:
			if v.Links[name], err = os.Readlink(source); err != nil {
				return err
			}
		default:
			v.show(source, name)
		}
	}
	return nil
}

// placeFor returns where to put an addition that has its usual place on the host's system.
func (v *view) placeFor(usual string) string {
	if v.onHost {
		return usual
	}
	return path.Dir(Program) + usual
}
