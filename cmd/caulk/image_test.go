package main

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/caulk-project/caulk/internal/image/imagetest"
)

// scriptImages are a script's registry, and the images that it has made.
type scriptImages struct {
	registry *imagetest.Registry
	made     map[string]v1.Image
}

func imagesOf(ts *testscript.TestScript) *scriptImages {
	s := serverOf(ts)
	if s.images == nil {
		s.images = &scriptImages{made: map[string]v1.Image{}}
	}
	return s.images
}

func (s *scriptImages) named(ts *testscript.TestScript, tag string) v1.Image {
	if s.made[tag] == nil {
		ts.Fatalf("no image %s has been made", tag)
	}
	return s.made[tag]
}

// push sets $DIGEST. Without a registry, it does nothing more.
func (s *scriptImages) push(ts *testscript.TestScript, tag string, content remote.Taggable, digest func() (v1.Hash, error)) {
	hash, err := digest()
	ts.Check(err)
	if ts.Setenv("DIGEST", hash.String()); s.registry == nil {
		return
	}
	if !strings.Contains(tag, "/") {
		tag = "library/" + tag
	}
	_, err = s.registry.Push(tag, content)
	ts.Check(err)
}

// Registry [USER:PASSWORD] starts docker-registry at $REGISTRY, and makes it the
// default mirror in the operator's settings.
func (commands) Registry(ts *testscript.TestScript, _ bool, args []string) {
	registry, err := imagetest.Start(filepath.Join(ts.Getenv("WORK"), ".registry"), strings.Join(args, ""))
	ts.Check(err)
	ts.Defer(registry.Stop)
	imagesOf(ts).registry = registry
	ts.Setenv("REGISTRY", registry.Address)
	settings := filepath.Join(ts.Getenv("CAULK_HOME"), "config.yaml")
	ts.Check(writeFile(settings, []byte(strings.Replace(ts.ReadFile(settings), "default: "+ts.Getenv("ADDRESS"), "default: "+registry.Address, 1))))
}

// Image [-from IMAGE | -debian [-patched] | -arch A] NAME:TAG [DIR[=INSTRUCTION]]... makes an image with
// a layer for each directory, pushes it if there is a registry, and sets $DIGEST. A file
// that holds "-> TARGET" becomes a link, and "=INSTRUCTION" alone a line of history.
func (commands) Image(ts *testscript.TestScript, _ bool, args []string) {
	flags, images := flag.NewFlagSet("image", flag.ContinueOnError), imagesOf(ts)
	from := flags.String("from", "", "an image that was made before")
	debian := flags.Bool("debian", false, "start from a real Debian 12")
	patched := flags.Bool("patched", false, "with its security updates")
	architecture := flags.String("arch", "", "of an image from scratch")
	ts.Check(flags.Parse(args))
	img, err := imagetest.Scratch(*architecture)
	if *from != "" {
		img = images.named(ts, *from)
	} else if *debian {
		img, err = imagetest.Debian(context.Background(), *patched)
	}
	ts.Check(err)
	for _, arg := range flags.Args()[1:] {
		dir, instruction, isGiven := strings.Cut(arg, "=")
		layer := imagetest.Layer{Instruction: instruction}
		if !isGiven {
			layer.Instruction = "COPY " + dir + " /"
		}
		if dir != "" {
			layer.Files, err = imagetest.ReadFiles(ts.MkAbs(dir))
			ts.Check(err)
		}
		img, err = imagetest.Build(img, layer)
		ts.Check(err)
	}
	images.made[flags.Arg(0)] = img
	images.push(ts, flags.Arg(0), img, img.Digest)
}

// Imageindex NAME:TAG IMAGE... pushes a multi-platform index, and sets $DIGEST.
func (commands) Imageindex(ts *testscript.TestScript, _ bool, args []string) {
	var members []v1.Image
	for _, tag := range args[1:] {
		members = append(members, imagesOf(ts).named(ts, tag))
	}
	index, err := imagetest.Index(members...)
	ts.Check(err)
	imagesOf(ts).push(ts, args[0], index, index.Digest)
}

// Saveimage IMAGE PATH writes an archive as `docker save` does if PATH ends in .tar, or else an OCI layout.
func (commands) Saveimage(ts *testscript.TestScript, _ bool, args []string) {
	img, path := imagesOf(ts).named(ts, args[0]), ts.MkAbs(args[1])
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	if strings.HasSuffix(path, ".tar") {
		tag, err := name.NewTag(args[0])
		ts.Check(err)
		ts.Check(tarball.WriteToFile(path, tag, img))
		return
	}
	_, err := layout.Write(path, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: img}))
	ts.Check(err)
}

// Pulled N checks how many blobs, settings included, the registry has served so far.
func (commands) Pulled(ts *testscript.TestScript, _ bool, args []string) {
	if got := imagesOf(ts).registry.Pulled(); strconv.Itoa(got) != args[0] {
		ts.Fatalf("%d blobs were pulled, want %s", got, args[0])
	}
}
