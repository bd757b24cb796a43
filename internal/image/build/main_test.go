package build_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/image/build"
	"github.com/caulk-project/caulk/internal/image/imagetest"
	"github.com/caulk-project/caulk/internal/sandbox"
	_ "github.com/caulk-project/caulk/internal/sandbox/guest" // the test's binary is its sandboxes' guest
	"github.com/caulk-project/caulk/internal/tree"
)

// levels are those under test; most tests take the first. With kits, all share one virtual machine's disks.
var levels, kits = sandbox.ContainerLevels(), ""

const password = "correct-horse-battery"

// lab has a builder, and a private registry that stands in for Docker's and has the image "small".
type lab struct {
	*testing.T
	build.Builder
	registry *imagetest.Registry
	log      bytes.Buffer
}

func newLab(t *testing.T, level sandbox.Level) *lab {
	t.Helper()
	if _, err := exec.LookPath("buildah"); err != nil {
		t.Skip(err)
	}
	dir, docker := t.TempDir(), t.TempDir()
	t.Cleanup(func() { must(t, disk.RemoveAll(dir)) })
	l := &lab{T: t, registry: imagetest.StartFor(t, "builder:"+password)}
	login := fmt.Sprintf(`{"auths": {%q: {"username": "builder", "password": %q}}}`, l.registry.Address, password)
	must(t, os.WriteFile(filepath.Join(docker, "config.json"), []byte(login), 0o600))
	t.Setenv("DOCKER_CONFIG", docker)
	l.Builder = build.Builder{
		Manager: &sandbox.Manager{Dir: dir, Kits: kits}, Level: level, Presets: &preset.Source{Has: preset.Names()},
		Registries: image.Registries{Mirrors: map[string]string{"default": l.registry.Address}},
	}
	l.push("library/small:latest", l.system("", "first"))
	return l
}

func atEachLevel(t *testing.T, test func(*lab)) {
	t.Helper()
	for _, level := range levels {
		t.Run(string(level), func(t *testing.T) { test(newLab(t, level)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// system is an image with a few of the host's programs, and a file /mark.
func (l *lab) system(architecture, mark string) v1.Image {
	files := imagetest.Files{"mark": mark, "etc/passwd": "root:x:0:0::/:/bin/sh\napp:x:1234:1234::/:/bin/sh\n", "etc/group": "root:x:0:\napp:x:1234:\n", "bin/sh": "-> bash"}
	sources, programs := map[string]string{}, []string{}
	for _, name := range []string{"bash", "cat", "chown", "mkdir", "rm"} {
		program, err := exec.LookPath(name)
		must(l.T, err)
		sources["bin/"+name], programs = program, append(programs, program)
	}
	listing, err := exec.Command("ldd", programs...).Output()
	must(l.T, err)
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(listing), -1) {
		sources[match[1][1:]] = match[1]
	}
	for name, source := range sources {
		content, err := os.ReadFile(source)
		must(l.T, err)
		files[name] = string(content)
	}
	scratch, err := imagetest.Scratch(architecture)
	must(l.T, err)
	img, err := imagetest.Build(scratch, imagetest.Layer{Instruction: "ADD system /", Files: files})
	must(l.T, err)
	img, err = mutate.Config(img, v1.Config{Env: []string{"PATH=/bin", "HOME_OF=/srv"}, WorkingDir: "/srv"})
	must(l.T, err)
	return img
}

func (l *lab) push(tag string, content remote.Taggable) {
	_, err := l.registry.Push(tag, content)
	must(l.T, err)
}

func (l *lab) allow(rule string) {
	parsed, err := egress.ParseAllow(rule, "test")
	must(l.T, err)
	l.Presets.Base.Policy.Allow = append(l.Presets.Base.Policy.Allow, parsed)
}

// source takes a Dockerfile, and then names with their contents.
func (l *lab) source(dockerfile string, more ...string) tree.Tree {
	edits := tree.Edits{"Dockerfile": tree.NewFile(tree.Regular, []byte(dockerfile))}
	for i := 0; i < len(more); i += 2 {
		edits[more[i]] = tree.NewFile(tree.Regular, []byte(more[i+1]))
	}
	files, err := tree.Tree{}.With(edits)
	must(l.T, err)
	return files
}

var plain = config.ImageBuild{Dockerfile: "Dockerfile"}

func (l *lab) build(files tree.Tree, recipe config.ImageBuild, pins map[string]string) *build.Built {
	l.Helper()
	l.log.Reset()
	built, err := l.Build(l.Context(), files, recipe, pins, &l.log)
	if err != nil {
		l.Fatalf("%v\n%s", err, &l.log)
	}
	l.Cleanup(built.Close)
	return built
}

func (l *lab) fail(files tree.Tree, recipe config.ImageBuild, is func(error) bool, words ...string) {
	l.Helper()
	l.log.Reset()
	_, err := l.Build(l.Context(), files, recipe, nil, &l.log)
	for _, word := range words {
		if !is(err) || !strings.Contains(err.Error(), word) {
			l.Fatalf("got %v, want another kind of error, or one with %q\n%s", err, word, &l.log)
		}
	}
}

// expect takes names, each with "OWNER MODE CONTENT", or with "" if there must be no such file.
func (l *lab) expect(built *build.Built, want map[string]string) {
	l.Helper()
	flat := mutate.Extract(built.Image)
	defer flat.Close()
	got := map[string]string{}
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(l.T, err)
		content, err := io.ReadAll(archive)
		must(l.T, err)
		got[filepath.Clean(header.Name)] = fmt.Sprintf("%d %o %s", header.Uid, header.Mode&0o7777, bytes.TrimSpace(content))
	}
	for name, content := range want {
		if got[name] != content {
			l.Errorf("%s is %q, want %q", name, got[name], content)
		}
	}
}
