// Package apt downloads and unpacks Debian packages, from the host's own
// sources. It installs nothing, and no code of a package's runs.
package apt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

const maxDownloadBytes = 4 << 30

// aptSettings follow the host's own. They keep its sources, keys, proxies and
// pins, drop its hooks, and start from a system with nothing installed.
const aptSettings = `#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Install::Pre-Invoke;
#clear APT::Install::Post-Invoke-Success;
#clear AptCli::Hooks;
#clear APT::Architectures;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::DEP-11-icons;
#clear Acquire::IndexTargets::deb::DEP-11-icons-small;
#clear Acquire::IndexTargets::deb::Contents-deb;
#clear Acquire::IndexTargets::deb::CNF;
Dir::State::Lists "%[1]s/lists";
Dir::State::Status "%[1]s/status";
Dir::State::Extended_States "%[1]s/extended_states";
Dir::Cache "%[1]s";
Dir::Cache::Archives "%[1]s/archives";
Dir::Cache::PkgCache "pkgcache.bin";
Dir::Cache::SrcPkgCache "srcpkgcache.bin";
Dir::Log "%[1]s";
Debug::NoLocking "true";
Acquire::Languages "none";
APT::Update::Error-Mode "any";
APT::Architectures { "%[2]s"; };
APT::Install-Recommends "false";
APT::Install-Suggests "false";
APT::Cmd::Pattern-Only "true";
APT::Get::Download-Only "true";
APT::Get::Assume-Yes "true";
`

// essential selects what every package may rely on without saying so.
const essential = "?essential"

// ErrMissing is the error on a machine that has no apt.
var ErrMissing = errors.New("apt-get is not installed")

// aptError holds what apt-get complained of.
type aptError struct{ said string }

func (e aptError) Error() string { return e.said }

func aptGet(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "apt-get", args...)
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "LC_ALL=C")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	switch {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return "", ErrMissing
	}
	var complaints []string
	for line := range strings.Lines(stderr.String() + string(out)) {
		if complaint, ok := strings.CutPrefix(line, "E: "); ok || strings.Contains(line, " : Conflicts: ") || strings.Contains(line, " : Depends: ") {
			complaints = append(complaints, text.Line(strings.TrimSpace(complaint)))
		}
	}
	return "", aptError{fmt.Sprintf("apt-get: %s (%v)", text.List(complaints, 5), err)}
}

// Sources describes where the host takes packages from.
func Sources(ctx context.Context) (string, error) {
	// Given the host's lists, apt-get would spend most of a second reading them.
	return aptGet(ctx, "-o", "Dir::State::Lists=/nonexistent", "-o", "Dir::State::Status=/dev/null", "-o", "Dir::Cache::PkgCache=", "-o", "Dir::Cache::SrcPkgCache=",
		"indextargets", "--no-release-info", "--format", "$(URI)", "Identifier: Packages")
}

// admit judges the sources by the policy for caulk's own connections, which apt makes by itself.
func admit(ctx context.Context) error {
	if !egress.HasPerimeter() {
		return nil
	}
	sources, err := Sources(ctx)
	for source := range strings.FieldsSeq(sources) {
		if u, parseErr := url.Parse(source); err == nil && parseErr == nil && u.Host != "" {
			var d egress.Destination
			if d, err = egress.DestinationOf(u); err == nil {
				err = egress.CheckOwn(ctx, d)
			}
		}
	}
	return err
}

// Download fetches the named packages, the essential ones and all that they
// depend on into dir, and returns the files.
func Download(ctx context.Context, dir string, names []string) ([]string, error) {
	if err := admit(ctx); err != nil {
		return nil, err
	}
	architecture, err := exec.CommandContext(ctx, "dpkg", "--print-architecture").Output()
	if err != nil {
		return nil, fmt.Errorf("asking dpkg for the architecture: %w", err)
	}
	settings := filepath.Join(dir, "apt.conf")
	if err := errors.Join(
		os.MkdirAll(filepath.Join(dir, "lists", "partial"), 0o700), os.MkdirAll(filepath.Join(dir, "archives", "partial"), 0o700),
		os.WriteFile(filepath.Join(dir, "status"), nil, 0o600), os.WriteFile(settings, fmt.Appendf(nil, aptSettings, dir, bytes.TrimSpace(architecture)), 0o600),
	); err != nil {
		return nil, err
	}
	// One broken source need not matter, but then a missing package is not the repository's fault.
	_, updateErr := aptGet(ctx, "-c", settings, "update")
	install := slices.Concat([]string{"-c", settings, "install", "--", essential}, names)
	listing, err := aptGet(ctx, append([]string{"--print-uris"}, install...)...)
	if _, complained := errors.AsType[aptError](err); complained && updateErr == nil {
		return nil, fault.Input("%w; name packages that `apt-cache search` finds on this machine", err)
	} else if complained {
		return nil, fmt.Errorf("%w; check the network and apt's sources", updateErr)
	} else if err != nil {
		return nil, err
	}
	files, size := parseListing(listing, filepath.Join(dir, "archives"))
	if size > maxDownloadBytes {
		return nil, fault.Input("they come to %s, and the most is %s; name fewer", humanize.IBytes(size), humanize.IBytes(maxDownloadBytes))
	}
	if _, err := aptGet(ctx, install...); err != nil {
		return nil, fmt.Errorf("%w; check the network and apt's sources", err)
	}
	return files, nil
}

// parseListing reads lines of "'URI' FILE SIZE HASH", and returns where the files will be.
func parseListing(listing, archives string) (files []string, total uint64) {
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		if len(fields) < 3 || !strings.HasPrefix(line, "'") {
			continue
		}
		file := filepath.Join(archives, fields[1])
		if u, err := url.Parse(strings.Trim(fields[0], "'")); err == nil && u.Scheme == "file" {
			file = u.Path // apt does not copy these
		}
		size, _ := strconv.ParseUint(fields[2], 10, 64)
		files, total = append(files, file), total+size
	}
	slices.SortFunc(files, func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) })
	return files, total
}
