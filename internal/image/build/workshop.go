package build

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// Places in the sandbox.
const (
	contextDir = sandbox.WorkDir + "/context"
	inlineDir  = sandbox.WorkDir + "/inline"
	outDir     = sandbox.WorkDir + "/out"
	// sharedDir is seen by RUN instructions, and leaves no mount point in the image.
	sharedDir   = "/dev/shm/.caulk"
	bundleFile  = sharedDir + "/authorities.pem"
	probeOutput = sharedDir + "/probe"
)

const (
	// oldestMinor is that of the first buildah with named build contexts.
	oldestMinor   = 27
	maxProbeBytes = 32 << 20
)

//go:embed prepare.sh
var prepareScript string

// workshop is a sandbox in which buildah works.
type workshop struct {
	box  *sandbox.Sandbox
	gate *egress.Gate
	log  io.Writer

	program, version, storage string
	// env is what RUN instructions need to trust the host's authorities.
	env []string
	// volumes are flags that mount settings which no variable can give.
	volumes  []string
	refusals refusals

	plan *plan
	copy *rewrite
}

// findBuildah prefers the program that is beside caulk's engines.
func findBuildah(manager *sandbox.Manager) (string, error) {
	for _, candidate := range []string{filepath.Join(manager.Programs, "buildah"), "buildah"} {
		if program, err := exec.LookPath(candidate); err == nil {
			return filepath.EvalSymlinks(program)
		}
	}
	return "", fault.Input("building a Dockerfile needs buildah, which is not installed; run `caulk doctor --install --with buildah`")
}

// installation shows the program alone, but for a conda environment, whose libraries it needs.
func installation(program string) sandbox.Toolchain {
	prefix := filepath.Dir(filepath.Dir(program))
	parts := []string{strings.TrimPrefix(program, prefix)}
	if _, err := os.Stat(filepath.Join(prefix, "conda-meta")); err == nil {
		parts = append(parts, "lib")
	}
	return sandbox.Toolchain{Prefix: prefix, Parts: parts}
}

func (b Builder) start(ctx context.Context, spec sandbox.Spec, policy egress.Policy, log io.Writer) (_ *workshop, err error) {
	w := &workshop{log: log}
	if w.program, err = findBuildah(b.Manager); err != nil {
		return nil, err
	}
	w.gate = egress.NewGate(policy, egress.HostNetwork(), func(d egress.Decision) {
		if w.refusals.note(d); b.LogEgress != nil {
			b.LogEgress(d)
		}
	})
	spec.Level, spec.Limits, spec.ManyUsers, spec.Gate, spec.Toolchains = b.Level, b.Limits, true, w.gate, []sandbox.Toolchain{installation(w.program)}
	// Told that it is not the host's root, buildah stays in this user namespace and mounts as it may there.
	spec.Env = []string{
		"_CONTAINERS_USERNS_CONFIGURED=done", "_CONTAINERS_ROOTLESS_UID=1000", "BUILDAH_ISOLATION=chroot", "XDG_RUNTIME_DIR=/run", "TMPDIR=/var/tmp",
		"CONTAINERS_CONF=/run/containers.conf", "CONTAINERS_STORAGE_CONF=/run/storage.conf", "CONTAINERS_REGISTRIES_CONF=/run/registries.conf",
	}
	if w.box, err = b.Manager.Start(ctx, spec); err != nil {
		w.gate.Close()
		return nil, err
	}
	if err := w.prepare(); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// close leaves to the next sandbox what it cannot remove.
func (w *workshop) close() {
	_ = w.box.Close()
	w.gate.Close()
}

var versionLine = regexp.MustCompile(`buildah version ((\d+)\.(\d+)\S*)`)

func (w *workshop) prepare() error {
	var said bytes.Buffer
	if err := w.run(sandbox.Command{Args: []string{"sh", "-ec", prepareScript, "sh", w.program, sharedDir, bundleFile, registryAddress}, Stdout: &said}); err != nil {
		return fmt.Errorf("starting %s: %w", w.program, err)
	}
	match := versionLine.FindStringSubmatch(said.String())
	if match == nil {
		return fault.Input("%s does not say that it is buildah; install it again", w.program)
	}
	if minor, _ := strconv.Atoi(match[3]); match[2] == "1" && minor < oldestMinor {
		return fault.Input("%s is buildah %s, and caulk needs 1.%d or newer; put one on PATH, such as conda-forge's", w.program, match[1], oldestMinor)
	}
	w.version, w.storage = match[1], "vfs"
	if strings.Contains(said.String(), "has overlay\n") {
		w.storage = "overlay"
	}
	if strings.Contains(said.String(), "has crate mirror\n") {
		w.volumes = []string{"--volume", "/var/cargo:/.cargo:ro"}
	}
	if strings.Contains(said.String(), "has authorities\n") {
		w.env = append(sandbox.BundleEnv(bundleFile), "SYSTEM_WGETRC="+sharedDir+"/wgetrc")
	}
	return nil
}

// run is for caulk's own commands, whose failure is the machine's.
func (w *workshop) run(command sandbox.Command) error {
	var complaint text.Excerpt
	command.Stderr = &complaint
	status, err := w.box.Exec(command)
	if err == nil && status != 0 {
		err = fmt.Errorf("status %d: %s", status, text.Block(complaint.String()))
	}
	return err
}

func (w *workshop) read(name string, limit int64) ([]byte, error) {
	var content bytes.Buffer
	err := w.run(sandbox.Command{Args: []string{"head", "-c", strconv.FormatInt(limit+1, 10), name}, Stdout: &bounded{&content, limit}, Bulk: true})
	return content.Bytes(), err
}

var errTooLarge = errors.New("it is larger than its limit")

type bounded struct {
	to   io.Writer
	left int64
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.left -= int64(len(p)); b.left < 0 {
		return 0, errTooLarge
	}
	return b.to.Write(p)
}
