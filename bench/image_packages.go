package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/scan/sbom"
)

// packageSet holds a scanner's OS and Go packages.
type packageSet map[string]bool

func (s packageSet) add(ecosystem, name, version string) {
	if ecosystem == advisory.Go || advisory.IsDistribution(ecosystem) {
		s[name+" "+strings.TrimLeft(version, "gov")] = true
	}
}

func packagesInSBOM(data []byte) (packageSet, error) {
	document, err := sbom.Read(bytes.NewReader(data), "the SBOM")
	set := packageSet{}
	for _, p := range document.Packages {
		set.add(p.Ecosystem, p.Name, p.Version)
	}
	return set, err
}

func packagesOfOSVScanner(data []byte) (packageSet, error) {
	var report peerReport
	err := json.Unmarshal(data, &report)
	set := packageSet{}
	for _, source := range report.Results {
		for _, p := range source.Packages {
			set.add(p.Package.Ecosystem, cmp.Or(p.Package.Installed, p.Package.Name), p.Package.Version)
		}
	}
	return set, err
}

func comparePackages(caulk, osvScanner, syft []byte) error {
	ours, err1 := packagesInSBOM(caulk)
	first, err2 := packagesOfOSVScanner(osvScanner)
	second, err3 := packagesInSBOM(syft)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	agreed, missed := 0, 0
	for p := range first {
		if !second[p] {
			continue
		}
		if agreed++; !ours[p] {
			missed++
			fmt.Fprintln(os.Stderr, "caulk misses", p)
		}
	}
	if agreed == 0 {
		return errors.New("the peers agree on no package, so there is nothing to compare")
	}
	printRow("its OS and Go packages, against those that both see", fmt.Sprint(len(ours)), fmt.Sprint(agreed), fmt.Sprint(missed, " lacking"), verdict("none lacking", missed == 0))
	return nil
}
