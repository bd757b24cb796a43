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
	"github.com/caulk-project/caulk/internal/text"
)

// install makes a root by unpacking packages, not by installing them: their
// maintainer scripts never run on the host.
func (r Roots) install(ctx context.Context, names []string) (root sandbox.Root, err error) {
	if err := config.CheckPackages(names); err != nil {
		return root, err
	}
	sources, err := aptSources(ctx)
	if err == nil {
		key := packagesKind + strings.Join(names, " ") + "\n" + sources
		root, err = r.ensure(ctx, key, "unpacked "+text.List(names, 5), func(draft *sandbox.Draft) error { return r.fillWithPackages(ctx, draft, names) })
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
	files, err := download(ctx, scratch, names)
	if err != nil {
		return err
	}
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} { // a merged /usr
		if err := errors.Join(draft.Mkdir("usr/"+dir), draft.Symlink(dir, "usr/"+dir)); err != nil {
			return err
		}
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
	cmd := exec.CommandContext(ctx, "dpkg-deb", "--fsys-tarfile", file)
	var complaint text.Excerpt
	cmd.Stderr = &complaint
	content, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err = draft.AddPackage(content)
	_ = content.Close() // ends dpkg-deb if unpacking gave up
	if failure := cmd.Wait(); err == nil && failure != nil {
		return fmt.Errorf("%s (%w)", complaint.String(), failure)
	}
	return err
}
