package imagetest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/caulk-project/caulk/internal/disk"
)

const (
	release        = "bookworm"
	debianPackages = "ca-certificates,openssl,libexpat1"
)

// Debian returns a real Debian 12 with apt, openssl and expat, made from
// "bookworm main" alone. Its apt sources also name the security archive, as the
// official image's do. With patched, that archive is used to make it too.
// It takes half a minute to make, and is then kept in the user's cache.
func Debian(ctx context.Context, patched bool) (v1.Image, error) {
	sources, err := aptSources(ctx)
	if err != nil {
		return nil, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(cache, "caulk-test", fmt.Sprintf("debian-%.6x", sha256.Sum256(fmt.Append(nil, sources, debianPackages, patched))))
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, err
	}
	lock, err := disk.WaitLock(ctx, dir+".lock")
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	if _, err := os.Stat(dir); err != nil {
		if err := makeDebian(ctx, dir, sources, patched); err != nil {
			return nil, err
		}
	}
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	return index.Image(manifest.Manifests[0].Digest)
}

// aptSources returns this machine's lines for the release, and for its security archive.
func aptSources(ctx context.Context) ([]string, error) {
	out, err := exec.CommandContext(ctx, "apt-get", "-o", "Dir::State::Lists=/nonexistent", "-o", "Dir::State::Status=/dev/null", "-o", "Dir::Cache::PkgCache=", "-o", "Dir::Cache::SrcPkgCache=",
		"indextargets", "--no-release-info", "--format", "deb $(REPO_URI) $(RELEASE) $(COMPONENT)", "Identifier: Packages").Output()
	if err != nil {
		return nil, fmt.Errorf("asking apt for its sources: %w", err)
	}
	var sources []string
	lines := strings.Split(string(out), "\n")
	for _, suite := range []string{release, release + "-security"} {
		at := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, " "+suite+" main") })
		if at < 0 {
			return nil, fmt.Errorf("this machine's apt sources lack %s main", suite)
		}
		sources = append(sources, lines[at])
	}
	return sources, nil
}

func makeDebian(ctx context.Context, dir string, sources []string, patched bool) error {
	scratch, err := os.MkdirTemp(filepath.Dir(dir), disk.PartialPattern)
	if err != nil {
		return err
	}
	defer func() { _ = disk.RemoveAll(scratch) }()
	archive, used := filepath.Join(scratch, "root.tar"), sources[:1]
	if patched {
		used = sources
	}
	cmd := exec.CommandContext(ctx, "mmdebstrap", append([]string{
		"--quiet", "--variant=apt", "--include=" + debianPackages, "--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*", `--customize-hook=echo "$SOURCES" >"$1/etc/apt/sources.list"`,
		release, archive,
	}, used...)...)
	cmd.Env = append(os.Environ(), "SOURCES="+strings.Join(sources, "\n"))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("mmdebstrap: %w\n%s", err, out)
	}
	layer, err := tarball.LayerFromFile(archive, tarball.WithCompressedCaching)
	img, scratchErr := Scratch("")
	if err := errors.Join(err, scratchErr); err != nil {
		return err
	}
	img, err = mutate.Append(img,
		mutate.Addendum{Layer: layer, History: v1.History{CreatedBy: "/bin/sh -c #(nop) ADD file:root.tar in / "}},
		mutate.Addendum{History: v1.History{CreatedBy: `/bin/sh -c #(nop)  CMD ["bash"]`, EmptyLayer: true}})
	if err != nil {
		return err
	}
	if _, err := layout.Write(filepath.Join(scratch, "layout"), mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: img})); err != nil {
		return err
	}
	return os.Rename(filepath.Join(scratch, "layout"), dir)
}
