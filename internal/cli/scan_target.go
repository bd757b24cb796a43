package cli

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

type targetKind int

const (
	directoryTarget targetKind = iota
	// documentTarget is an SBOM or a report, or a stream that may also be an archive.
	documentTarget
	localImage
	remoteImage
)

const standardInput = "-"

// chooseTarget lets a path that exists win. Another name goes to a registry only
// if it is no likely name for a file, so that a mistyped one stays on this machine.
func chooseTarget(written string) (kind targetKind, name string, err error) {
	if written == standardInput {
		return documentTarget, written, nil
	}
	if kind, err = kindOfPath(written); !errors.Is(err, fs.ErrNotExist) {
		return kind, written, err
	}
	scheme, rest, _ := strings.Cut(written, ":")
	switch {
	case rest == "":
	case scheme == "image" || scheme == "docker" && strings.HasPrefix(rest, "//"):
		return remoteImage, strings.TrimPrefix(rest, "//"), nil
	case slices.Contains([]string{"dir", "file", "sbom", "docker-archive", "oci-archive", "oci-dir", "oci"}, scheme): // as other scanners write it
		kind, err = kindOfPath(rest)
		return kind, rest, err
	case isReference(written):
		return remoteImage, written, nil
	}
	if image.IsPath(written) || written == "" {
		return 0, "", err
	}
	return 0, "", fault.Input("there is no file or directory %s; check the path, or write an image with its tag, as in %[1]s:latest", written)
}

func kindOfPath(name string) (targetKind, error) {
	switch info, err := os.Stat(name); {
	case err != nil:
		return 0, fault.Input("%w; check the path", err)
	case image.IsLocal(name):
		return localImage, nil
	case info.IsDir():
		return directoryTarget, nil
	}
	return documentTarget, nil
}

// isReference takes a name with a tag, a digest or a registry's port, but not the name of a saved file.
func isReference(written string) bool {
	isFile := slices.Contains([]string{".json", ".xml", ".spdx", ".tar", ".tgz", ".gz"}, strings.ToLower(path.Ext(written)))
	return !isFile && !image.IsPath(written) && !strings.ContainsAny(written, `\~ `) && !strings.Contains(written, ":/")
}

// optionsFor is for a target with no settings of its own. Ignore entries come from the
// caulk.yaml in the current directory, and from the operator's entries for name.
func (a *app) optionsFor(name string, flags *targetFlags) (options scan.Options, err error) {
	entries, _ := os.ReadDir(".") // one that cannot be listed has no settings
	var names []string
	for _, entry := range entries {
		if config.IsSettingsFile(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	files, err := tree.FromDir(".", names)
	if err != nil {
		return options, fault.Input("%w", err)
	}
	own, err := config.LoadRepository(files, ".")
	if err != nil {
		return options, err
	}
	options = scan.Options{Scope: ".", Settings: a.settings.Apply(name, own), Now: time.Now().UTC()}
	options.VEX, err = scan.ReadVEX(slices.Concat(a.settings.VEX, flags.vex))
	return options, err
}
