//go:build full

package scan_test

import (
	"archive/tar"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/image/imagetest"
)

func TestARealDebianHasWhatDpkgSays(t *testing.T) {
	debian, err := imagetest.Debian(t.Context(), false)
	noError(t, err)
	result, err := scannerKnowing(t, "A|Debian:12|expat|9").ScanImage(t.Context(), image.Image{Image: debian})
	noError(t, err)
	if len(result.Findings) != 1 || !slices.Equal(result.Findings[0].Image.Binaries, []string{"libexpat1"}) || len(result.Warnings) > 1 {
		t.Errorf("%+v", result)
	}
	dir, content := t.TempDir(), mutate.Extract(debian)
	defer content.Close()
	for archive, done := tar.NewReader(content), false; !done; {
		header, err := archive.Next()
		noError(t, err)
		if done = strings.HasSuffix(header.Name, "var/lib/dpkg/status"); done {
			status, err := io.ReadAll(archive)
			noError(t, err)
			noError(t, os.WriteFile(filepath.Join(dir, "status"), status, 0o644))
		}
	}
	want, err := exec.Command("dpkg-query", "--admindir", dir, "-W", "-f", "${Package} ${Version} ${source:Package} ${source:Version}\n").Output()
	noError(t, err)
	got := ""
	for _, p := range result.Packages {
		got += strings.Join([]string{p.Name, p.Version, p.Source, p.SourceVersion}, " ") + "\n"
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Error(diff)
	}
}
