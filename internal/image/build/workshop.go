package build

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// Places in the sandbox.
const (
	contextDir = sandbox.WorkDir + "/context"
	inlineDir  = sandbox.WorkDir + "/inline"
	outDir     = sandbox.WorkDir + "/out"
	ignoreFile = sandbox.WorkDir + "/Dockerfile.dockerignore"
	// sharedDir is seen by RUN instructions, and leaves no mount point in the image.
	sharedDir   = "/dev/shm/.caulk"
	bundleFile  = sharedDir + "/authorities.pem"
	cargoDir    = sharedDir + "/cargo"
	probeOutput = sharedDir + "/probe"
)

const maxProbeBytes = 32 << 20

//go:embed prepare.sh
var prepareScript string

// tool is the program that builds.
type tool interface {
	// equip adds what it needs to its sandbox.
	equip(*sandbox.Spec)
	prepare(w *workshop, hasCrateMirror bool) (name, version string, _ error)
	dialect() dialect
	// build leaves a probe's output at probeOutput, or else the image in outDir.
	build(w *workshop, buildArgs []string) error
	// files returns where the image's settings and layers are.
	files(*workshop) (settings string, layers []string, _ error)
	// layered is false if a layer holds a whole stage.
	layered() bool
}

// workshop is a sandbox in which a tool works.
type workshop struct {
	box  *sandbox.Sandbox
	gate *egress.Gate
	log  io.Writer

	tool          tool
	name, version string
	// env is what RUN instructions need to trust the host's authorities.
	env      []string
	refusals refusals

	plan *plan
	copy *rewrite
}

func (b Builder) start(ctx context.Context, spec sandbox.Spec, policy egress.Policy, log io.Writer) (_ *workshop, err error) {
	w := &workshop{log: log, tool: &daemon{}}
	if b.Level != sandbox.MicroVM {
		program, err := findBuildah(b.Manager)
		if w.tool = (&buildah{program: program}); err != nil {
			return nil, err
		}
	}
	w.gate = egress.NewGate(policy, egress.HostNetwork(), func(d egress.Decision) {
		if w.refusals.note(d); b.LogEgress != nil {
			b.LogEgress(d)
		}
	})
	spec.Level, spec.Limits, spec.Gate = b.Level, b.Limits, w.gate
	w.tool.equip(&spec)
	if w.box, err = b.Manager.Start(ctx, spec); err != nil {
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
}

func (w *workshop) prepare() (err error) {
	var said bytes.Buffer
	if err := w.run(sandbox.Command{Args: []string{"sh", "-ec", prepareScript, "sh", sharedDir, bundleFile, cargoDir}, Stdout: &said}); err != nil {
		return err
	}
	if strings.Contains(said.String(), "has authorities\n") {
		w.env = append(sandbox.BundleEnv(bundleFile), "SYSTEM_WGETRC="+sharedDir+"/wgetrc")
	}
	w.name, w.version, err = w.tool.prepare(w, strings.Contains(said.String(), "has crate mirror\n"))
	return err
}

func (w *workshop) build() error {
	var args []string
	for _, name := range slices.Sorted(maps.Keys(w.copy.args)) {
		args = append(args, "--build-arg="+name+"="+w.copy.args[name])
	}
	fmt.Fprintf(w.log, "building %s with %s %s\n", text.Line(w.plan.Dockerfile), w.name, w.version)
	return w.tool.build(w, args)
}

// attempt runs the tool itself, whose failure may be the Dockerfile's.
func (w *workshop) attempt(command sandbox.Command, read func(line string), stopped func() stop) error {
	lines := text.EachLine(func(line string) { read(strings.TrimSpace(text.WithoutColour(line))) })
	command.Stdout = io.MultiWriter(w.log, lines)
	status, err := w.box.Exec(command)
	if err != nil || status == 0 {
		return err
	}
	fmt.Fprintln(lines) // the last may have no end
	return w.explain(stopped())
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
