package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
)

// shareAdvisories copies some ecosystems' advisories, and returns the copy and
// the environment in which osv-scanner reads the same files.
func (b *bench) shareAdvisories(ecosystems ...string) (dir, peerEnv string, err error) {
	parent, err := os.MkdirTemp(b.scratch, "advisories-")
	if err != nil {
		return "", "", err
	}
	dir = filepath.Join(parent, "osv-scanner")
	for _, name := range ecosystems {
		if err := os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(b.advisories, name))); err != nil {
			return "", "", fmt.Errorf("copying the %s advisories: %w", name, err)
		}
	}
	// The folder's name depends on the version.
	return dir, "OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY=" + parent, os.Symlink(dir, filepath.Join(parent, "osv-scalibr"))
}

func (b *bench) scan() error {
	_, peerEnv, err := b.shareAdvisories("Go")
	if err != nil {
		return err
	}
	env := []string{"CAULK_HOME=" + filepath.Join(b.scratch, "scan"), peerEnv}
	ours := []string{b.caulk, "scan", b.repository, "--advisories", b.advisories, "--format", "json"}
	peer := []string{"osv-scanner", "scan", "source", "--offline", "--no-call-analysis", "go", "--format", "json", "--recursive", "--no-ignore", b.repository}
	medians, err := race(2, 15,
		func() (sample, error) { return execute(b.repository, env, true, ours...) },
		func() (sample, error) { return execute(b.repository, env, true, peer...) })
	if err != nil {
		return err
	}
	printTimes("warm scan, against osv-scanner", medians[0], medians[1], atMost(0.2))
	peaks, err := race(0, 3, func() (sample, error) { return peakOf(env, ours...) }, func() (sample, error) { return peakOf(env, peer...) })
	if err != nil {
		return err
	}
	printPeaks("its peak memory", peaks[0].peakKiB, peaks[1].peakKiB, atMost(1))
	return compareFindings(medians[0].stdout, medians[1].stdout)
}

type peerReport struct {
	Results []struct {
		Packages []struct {
			Package struct {
				Name, Version, Ecosystem string
				Installed                string `json:"os_package_name"`
			}
			Groups []struct{ IDs []string }
		}
	}
}

// compareFindings leaves out Go itself, whose release the two tools choose differently.
func compareFindings(ours, theirs []byte) error {
	var result scan.Result
	var peer peerReport
	if err := errors.Join(json.Unmarshal(ours, &result), json.Unmarshal(theirs, &peer)); err != nil {
		return err
	}
	found := finding.Select(result.Findings, func(f finding.Finding) bool { return !gomod.IsGo(f.Package) })
	peerCount, shared := 0, 0
	for _, source := range peer.Results {
		for _, pkg := range source.Packages {
			if pkg.Package.Ecosystem != "Go" || gomod.IsGo(pkg.Package.Name) {
				continue
			}
			for _, group := range pkg.Groups {
				if peerCount++; slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Package == pkg.Package.Name && f.Is(group.IDs[0]) }) {
					shared++
				}
			}
		}
	}
	printRow("its findings in dependencies", fmt.Sprint(len(found)), fmt.Sprint(peerCount), fmt.Sprint(shared, " shared"), verdict("the same", shared == peerCount && shared == len(found)))
	return nil
}
