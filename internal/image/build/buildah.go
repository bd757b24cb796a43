package build

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// oldestMinor is that of the first buildah with named build contexts.
const oldestMinor = 27

//go:embed buildah.sh
var buildahScript string

// buildah builds in a sandbox with many users.
type buildah struct {
	program  string
	overlays bool
	// volumes are flags that mount settings which no variable can give.
	volumes []string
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

func (b *buildah) equip(spec *sandbox.Spec) {
	spec.ManyUsers, spec.Toolchains = true, []sandbox.Toolchain{installation(b.program)}
	// Told that it is not the host's root, buildah stays in this user namespace and mounts as it may there.
	spec.Env = []string{
		"_CONTAINERS_USERNS_CONFIGURED=done", "_CONTAINERS_ROOTLESS_UID=1000", "BUILDAH_ISOLATION=chroot", "XDG_RUNTIME_DIR=/run", "TMPDIR=/var/tmp",
		"CONTAINERS_CONF=/run/containers.conf", "CONTAINERS_STORAGE_CONF=/run/storage.conf", "CONTAINERS_REGISTRIES_CONF=/run/registries.conf",
	}
}

var versionLine = text.Pattern(`buildah version ((\d+)\.(\d+)\S*)`)

func (b *buildah) prepare(w *workshop, hasCrateMirror bool) (name, version string, _ error) {
	var said bytes.Buffer
	if err := w.run(sandbox.Command{Args: []string{"sh", "-ec", buildahScript, "sh", b.program, registryAddress}, Stdout: &said}); err != nil {
		return "", "", fmt.Errorf("starting %s: %w", b.program, err)
	}
	match := versionLine().FindStringSubmatch(said.String())
	if match == nil {
		return "", "", fault.Input("%s does not say that it is buildah; install it again", b.program)
	}
	if minor, _ := strconv.Atoi(match[3]); match[2] == "1" && minor < oldestMinor {
		return "", "", fault.Input("%s is buildah %s, and caulk needs 1.%d or newer; put one on PATH, such as conda-forge's", b.program, match[1], oldestMinor)
	}
	if b.overlays = strings.Contains(said.String(), "has overlay\n"); hasCrateMirror {
		b.volumes = []string{"--volume", cargoDir + ":/.cargo:ro"}
	}
	return "buildah", match[1], nil
}

func (*buildah) dialect() dialect { return dialect{probeOutput: probeOutput} }

// layered needs overlays: without them, each layer would be a copy of all files.
func (b *buildah) layered() bool { return b.overlays }

func (b *buildah) build(w *workshop, buildArgs []string) error {
	args := slices.Concat([]string{
		b.program, "build", "--format", "docker", "--network", "host", "--no-cache", "--identity-label=false", "--retry", "0",
		"--file", sandbox.WorkDir + "/Dockerfile", "--ignorefile", ignoreFile, "--build-context", inlineContext + "=" + inlineDir, fmt.Sprint("--layers=", b.layered()),
	}, b.volumes, buildArgs)
	if w.plan.probe == "" {
		args = append(args, "--tag", "oci:"+outDir)
	}
	var at stop
	return w.attempt(sandbox.Command{Args: append(args, contextDir)}, at.readBuildah, func() stop { return at })
}

var (
	stepLine = text.Pattern(`^(?:\[(\d+)/\d+\] )?STEP (\d+)/(\d+): `)
	chatter  = text.Pattern(`^(-->|(\[\d+/\d+\] )?COMMIT\b|Copying |Getting image|Trying to pull|Writing manifest|Storing signatures|subprocess exited|time="[^"]*" level=warning)`)
	// The step that buildah quotes is the copy's, and the failure names the Dockerfile's own.
	quotedStep = text.Pattern(`^[Ee]rror:? building at STEP ".*?": (while running runtime: )?`)
)

func (s *stop) readBuildah(line string) {
	if match := stepLine().FindStringSubmatch(line); match != nil {
		*s = stop{begun: true, stage: max(number(match[1])-1, 0), left: number(match[3]) - number(match[2])}
	} else if !chatter().MatchString(line) {
		s.keep(quotedStep().ReplaceAllString(line, ""))
	}
}

func blobPath(digest v1.Hash) string { return path.Join(outDir, "blobs", digest.Algorithm, digest.Hex) }

func (*buildah) files(w *workshop) (settings string, layers []string, _ error) {
	var index v1.IndexManifest
	var manifest v1.Manifest
	if err := w.readJSON(outDir+"/index.json", &index); err != nil || len(index.Manifests) != 1 {
		return "", nil, errors.Join(errors.New("buildah did not write one image"), err)
	}
	err := w.readJSON(blobPath(index.Manifests[0].Digest), &manifest)
	for _, layer := range manifest.Layers {
		layers = append(layers, blobPath(layer.Digest))
	}
	return blobPath(manifest.Config.Digest), layers, err
}
