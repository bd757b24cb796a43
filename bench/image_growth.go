package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/image/imagetest"
)

const manyImages = 100

// sharedBase scans images in a registry that differ in one small layer. It
// compares that with scanning the base once, and each small layer as an image of its own.
func (b *imageBench) sharedBase() error {
	registry, err := imagetest.Start(filepath.Join(b.scratch, "registry"), "")
	if err != nil {
		return err
	}
	defer registry.Stop()
	push := func(tag string, base v1.Image, layers ...imagetest.Layer) (string, error) {
		img, err := imagetest.Build(base, layers...)
		if err == nil {
			_, err = registry.Push(tag, img)
		}
		return registry.Address + "/" + tag, err
	}
	together, apart := make([]string, manyImages), make([]string, manyImages+1)
	if apart[manyImages], err = push("app:base", b.img); err != nil {
		return err
	}
	for i := range manyImages {
		small := imagetest.Layer{Instruction: "COPY . /app", Files: imagetest.Files{
			"app/node_modules/lodash/package.json": `{"name": "lodash", "version": "4.17.20"}`, "app/index.js": fmt.Sprint("// ", i),
		}}
		if together[i], err = push(fmt.Sprint("app:whole-", i), b.img, small); err != nil {
			return err
		}
		if apart[i], err = push(fmt.Sprint("app:small-", i), nil, small); err != nil {
			return err
		}
	}
	medians, err := b.race(0, 3, func() (sample, error) { return b.scanAll(together) }, func() (sample, error) { return b.scanAll(apart) })
	if err == nil {
		printTimes(fmt.Sprintf("%d images on one base, against the base and %[1]d small layers", manyImages), medians[0], medians[1], flat)
	}
	return err
}

func (b *imageBench) scanAll(images []string) (total sample, err error) {
	home := b.freshHome()
	for _, image := range images {
		s, err := execute(b.scratch, home, true, b.scanCommand(image, "json")...)
		if err != nil {
			return sample{}, err
		}
		total.elapsed += s.elapsed
	}
	return total, nil
}

// memory grows the image by nine copies of all its files, programs included.
func (b *imageBench) memory() error {
	large := b.img
	for i := range 9 {
		file := filepath.Join(b.scratch, fmt.Sprint("copy-", i))
		if err := disk.Stream(file, func(w io.Writer) error { return copyBelow(w, b.img, fmt.Sprint("opt/copy-", i)) }); err != nil {
			return err
		}
		layer, err := tarball.LayerFromFile(file)
		if err != nil {
			return err
		}
		if large, err = mutate.AppendLayers(large, layer); err != nil {
			return err
		}
	}
	archive, err := b.save(large, "large")
	if err != nil {
		return err
	}
	peak := func(archive string) func() (sample, error) {
		return func() (sample, error) { return peakOf(b.freshHome(), b.scanCommand(archive, "json")...) }
	}
	medians, err := b.race(0, 3, peak(archive), peak(b.archive))
	if err == nil {
		printPeaks("peak memory for ten times the image, against the image", medians[0].peakKiB, medians[1].peakKiB, flat)
	}
	return err
}

func copyBelow(w io.Writer, img v1.Image, dir string) error {
	files := mutate.Extract(img)
	defer files.Close()
	for from, to := tar.NewReader(files), tar.NewWriter(w); ; {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		} else if err != nil {
			return err
		}
		if header.Name, header.Format = path.Join(dir, header.Name), tar.FormatPAX; header.Typeflag == tar.TypeLink {
			header.Linkname = path.Join(dir, header.Linkname)
		}
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil {
			return err
		}
	}
}
