package build

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// The images of a daemon's build.
const (
	sharedImage = "caulk-shared"
	builtImage  = "caulk-built"
)

// probeInImage is where a probe writes, since the daemon mounts nothing that a step can change.
const probeInImage = "/.caulk-probe"

// daemon builds with BuildKit, in a virtual machine's own Docker.
type daemon struct{ hasCrateMirror bool }

func (*daemon) equip(spec *sandbox.Spec) { spec.Env = []string{"DOCKER_BUILDKIT=1"} }
func (*daemon) layered() bool            { return true }

func (d *daemon) prepare(w *workshop, hasCrateMirror bool) (name, version string, _ error) {
	var said text.Excerpt
	d.hasCrateMirror = hasCrateMirror
	if err := w.run(sandbox.Command{Args: sandbox.Shell("docker version --format '{{.Server.Version}}' || { tail -n 5 " + sandbox.DockerLog + " >&2; exit 1; }"), Stdout: &said}); err != nil {
		return "", "", fmt.Errorf("starting the virtual machine's Docker daemon: %w", err)
	}
	return "docker", text.Line(said.String()), nil
}

func (d *daemon) dialect() dialect {
	words := []string{"--mount=type=bind,from=" + sharedImage + ",target=" + sharedDir}
	if d.hasCrateMirror {
		words = append(words, "--mount=type=bind,from="+sharedImage+",source="+path.Base(cargoDir)+",target=/.cargo")
	}
	return dialect{words, probeInImage}
}

func (*daemon) build(w *workshop, buildArgs []string) error {
	// An old daemon has no named contexts, and takes images in their place.
	const asImages = `while [ $# != 0 ]; do tar --create --owner 0 --group 0 --directory "$1" . | docker import - "$2" >/dev/null; shift 2; done`
	images := []string{"sh", "-ec", asImages, "sh", sharedDir, sharedImage}
	if len(w.copy.inline)+len(w.copy.downloads) > 0 {
		images = append(images, inlineDir, inlineContext)
	}
	if err := w.run(sandbox.Command{Args: images}); err != nil {
		return err
	}
	args := []string{"docker", "build", "--progress=plain", "--network=host", "--file", sandbox.WorkDir + "/Dockerfile", "--tag", builtImage}
	for _, variable := range sandbox.ProxyEnv() {
		args = append(args, "--build-arg="+variable)
	}
	progress := buildKitLog{plan: w.plan, steps: map[string]*stop{}}
	if err := w.attempt(sandbox.Command{Args: slices.Concat(args, buildArgs, []string{contextDir})}, progress.read, progress.stop); err != nil {
		return err
	}
	if w.plan.probe != "" {
		return w.run(sandbox.Command{Args: sandbox.Shell(fmt.Sprintf(`docker cp "$(docker create %s none):%s" %s`, builtImage, probeInImage, probeOutput))})
	}
	return w.run(sandbox.Command{Args: sandbox.Shell(fmt.Sprintf("docker save %s | tar --extract --directory %s", builtImage, outDir))})
}

func (*daemon) files(w *workshop) (settings string, layers []string, _ error) {
	var saved []struct {
		Config string
		Layers []string
	}
	if err := w.readJSON(outDir+"/manifest.json", &saved); err != nil || len(saved) != 1 {
		return "", nil, errors.Join(errors.New("docker did not save one image"), err)
	}
	for _, layer := range saved[0].Layers {
		layers = append(layers, path.Join(outDir, layer))
	}
	return path.Join(outDir, saved[0].Config), layers, nil
}

// buildKitLog follows steps that run side by side, each under its number.
type buildKitLog struct {
	plan   *plan
	steps  map[string]*stop
	failed *stop
	// rest has the lines that belong to no step.
	rest stop
}

var (
	numberedLine = text.Pattern(`^#(\d+) (?:\d+\.\d+(?: |$))?(.*)`)
	stepHeading  = text.Pattern(`^\[(?:stage(\d+) +)? *(\d+)/(\d+)\] `)
	// The command that BuildKit quotes is the copy's.
	quotedCommand = text.Pattern(`^ERROR: (executor failed running \[.*\]: |process ".*" did not complete successfully: )?`)
)

func (l *buildKitLog) read(line string) {
	const mostSteps = 10_000
	match := numberedLine().FindStringSubmatch(line)
	if match == nil {
		l.rest.keep(line)
		return
	}
	step, said := l.steps[match[1]], match[2]
	if step == nil {
		if step = (&stop{numbered: isNumbered}); len(l.steps) < mostSteps {
			l.steps[match[1]] = step
		}
	}
	switch heading := stepHeading().FindStringSubmatch(said); {
	case heading != nil && !step.begun:
		step.begun, step.left = true, number(heading[3])-number(heading[2])
		step.stage = max(slices.IndexFunc(l.plan.stages, func(s *dockerfile.Stage) bool { return s.Index == number(heading[1]) }), 0)
	case heading != nil || strings.HasPrefix(said, "sha256:") || said == "...":
	case strings.HasPrefix(said, "ERROR: "):
		step.keep(quotedCommand().ReplaceAllString(said, ""))
		l.failed = cmp.Or(l.failed, step)
	default:
		step.keep(said)
	}
}

func (l *buildKitLog) stop() stop {
	at := *cmp.Or(l.failed, &l.rest)
	if l.plan.probe != "" && at.stage == len(l.plan.stages)-1 {
		at.left-- // the probe is a last step, and no instruction
	}
	return at
}

func isNumbered(in *dockerfile.Instruction) bool {
	return in != nil && slices.Contains([]string{"FROM", "RUN", "COPY", "ADD", "WORKDIR"}, in.Keyword)
}
