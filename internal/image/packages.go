package image

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/apt"
	"github.com/caulk-project/caulk/internal/text"
)

// install makes a root by unpacking packages, not by installing them: their
// maintainer scripts never run on the host.
func (r Roots) install(ctx context.Context, names []string) (root sandbox.Root, err error) {
	if err := config.CheckPackages(names); err != nil {
		return root, err
	}
	sources, err := apt.Sources(ctx)
	if err == nil {
		key := packagesKind + strings.Join(names, " ") + "\n" + sources
		root, err = r.ensure(ctx, key, "unpacked "+text.List(names, 5), func(draft *sandbox.Draft) error { return r.fillWithPackages(ctx, draft, names) })
	}
	if errors.Is(err, apt.ErrMissing) {
		err = fmt.Errorf("%w; use a Debian or Ubuntu machine, or name an `image` instead", err)
	}
	if err != nil {
		return root, fmt.Errorf("packages: %w", err)
	}
	return root, nil
}

func (r Roots) fillWithPackages(ctx context.Context, draft *sandbox.Draft, names []string) error {
	scratch, err := filepath.Abs(draft.Scratch)
	if err != nil {
		return err
	}
	files, err := apt.Download(ctx, scratch, names)
	if err != nil {
		return err
	}
	if err := apt.MergeUsr(draft.Dir); err != nil {
		return err
	}
	digest := sha256.New()
	var scripts [][]byte
	for _, file := range files {
		if err := addPackage(ctx, draft, file, digest); err != nil {
			return fmt.Errorf("unpacking %s: %w", filepath.Base(file), err)
		}
		// This fails for a package that has no such script.
		script, _ := exec.CommandContext(ctx, "dpkg-deb", "--info", file, "postinst").Output()
		if bytes.Contains(script, []byte("update-alternatives")) {
			scripts = append(scripts, script)
		}
	}
	draft.Origin = sandbox.Origin{Identity: fmt.Sprintf("%ssha256:%x", packagesKind, digest.Sum(nil)), Packages: names}
	return r.configure(ctx, draft, scripts)
}

// addPackage unpacks a .deb file, and writes it to digest.
func addPackage(ctx context.Context, draft *sandbox.Draft, file string, digest io.Writer) error {
	archive, err := os.Open(file)
	if err != nil {
		return err
	}
	defer archive.Close()
	if _, err := io.Copy(digest, archive); err != nil {
		return err
	}
	return apt.Unpack(ctx, draft.Dir, file)
}
