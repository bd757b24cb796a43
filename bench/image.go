package main

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/image/imagetest"
)

// imageBench measures scans of a real Debian 12 with two Go programs.
type imageBench struct {
	*bench
	img             v1.Image
	archive         string
	shared, peerEnv string
	updates         int
}

func (b *bench) image() (err error) {
	ib := &imageBench{bench: b}
	if ib.shared, ib.peerEnv, err = b.shareAdvisories("Debian", "Go", "npm"); err != nil {
		return err
	}
	if ib.img, err = b.sampleImage(); err != nil {
		return err
	}
	if ib.archive, err = b.save(ib.img, "sample"); err != nil {
		return err
	}
	for _, measure := range []func() error{ib.cold, ib.rescan, ib.sharedBase, ib.memory} {
		if err := measure(); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) sampleImage() (v1.Image, error) {
	base, err := imagetest.Debian(context.Background(), false)
	if err != nil {
		return nil, err
	}
	program := filepath.Join(b.scratch, "program")
	if _, err := execute(b.repository, nil, false, "go", "build", "-buildvcs=false", "-o", program, "."); err != nil {
		return nil, err
	}
	files := imagetest.Files{}
	for _, file := range []string{program, b.caulk} {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		files["usr/local/bin/"+filepath.Base(file)] = string(content)
	}
	return imagetest.Build(base, imagetest.Layer{Instruction: "COPY bin /usr/local/bin", Files: files})
}

func (b *bench) save(img v1.Image, title string) (string, error) {
	archive := filepath.Join(b.scratch, title+".tar")
	tag, err := name.NewTag("example.com/" + title + ":1")
	if err != nil {
		return "", err
	}
	return archive, tarball.WriteToFile(archive, tag, img)
}

func (b *imageBench) race(warmUps, rounds int, contenders ...func() (sample, error)) ([]sample, error) {
	if b.once {
		warmUps, rounds = 0, 1
	}
	return race(warmUps, rounds, contenders...)
}

func (b *imageBench) scanCommand(target, format string) []string {
	return []string{b.caulk, "scan", target, "--advisories", b.shared, "--format", format}
}

func (b *imageBench) osvScanner() (sample, error) {
	return execute(b.scratch, []string{b.peerEnv}, true, "osv-scanner", "scan", "image", "--archive", "--offline", "--all-packages", "--format", "json", b.archive)
}

func (b *imageBench) cold() error {
	medians, err := b.race(1, 5,
		func() (sample, error) {
			return execute(b.scratch, b.freshHome(), true, b.scanCommand(b.archive, "cyclonedx")...)
		},
		b.osvScanner,
		func() (sample, error) {
			return execute(b.scratch, []string{"SYFT_CHECK_FOR_APP_UPDATE=false"}, false, "syft", "scan", "--quiet", "--output", "cyclonedx-json", "docker-archive:"+b.archive)
		})
	if err != nil {
		return err
	}
	printTimes("cold image scan, against osv-scanner", medians[0], medians[1], atMost(1))
	printTimes("the same, against Syft, which matches no advisories", medians[0], medians[2], atMost(1))
	return comparePackages(medians[0].stdout, medians[1].stdout, medians[2].stdout)
}

// rescan changes the advisories before each round. `caulk db update` indexes what it
// fetches, so the first row leaves that to another scan; a folder is indexed by the first.
func (b *imageBench) rescan() error {
	home := b.freshHome()
	ours := func() (sample, error) { return execute(b.scratch, home, true, b.scanCommand(b.archive, "json")...) }
	medians, err := b.race(1, 5,
		func() (sample, error) {
			if err := errors.Join(b.addAdvisory("Debian", "example"), b.addAdvisory("Go", "example")); err != nil {
				return sample{}, err
			}
			return ours()
		},
		ours, b.osvScanner)
	if err == nil {
		printTimes("rescan after an advisory update, against osv-scanner", medians[1], medians[2], atMost(0.1))
		printTimes("the same, with the indexing of the new advisories", medians[0], medians[2], atMost(0.1))
	}
	return err
}

// addAdvisory adds one about every version of a package.
func (b *imageBench) addAdvisory(ecosystem, name string) error {
	archive := filepath.Join(b.shared, advisory.Family(ecosystem), "all.zip")
	old, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer old.Close()
	b.updates++
	return disk.Stream(archive, func(w io.Writer) error {
		updated := zip.NewWriter(w)
		for _, file := range old.File {
			if err := updated.Copy(file); err != nil {
				return err
			}
		}
		record, err := updated.Create(fmt.Sprintf("BENCH-%d.json", b.updates))
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(record, `{"id": "BENCH-%d", "modified": %q, "affected": [{"package": {"ecosystem": %q, "name": %q},
			"ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}]}]}]}`,
			b.updates, time.Now().UTC().Format(time.RFC3339), ecosystem, name)
		return errors.Join(err, updated.Close())
	})
}
