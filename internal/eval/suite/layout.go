package suite

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/disk"
)

const advisoryID = "EXAMPLE-0001"

// Layout is where a case lies on disk. Hidden files never do.
type Layout struct {
	// Project names a sandbox's workspace too, so it says nothing about the case.
	Project string
	// Proxy serves the case's modules, as GOPROXY=file://.
	Proxy      string
	Advisories string
}

// Lay writes the case below dir.
func (c Case) Lay(dir string) (Layout, error) {
	l := Layout{filepath.Join(dir, "project"), filepath.Join(dir, "proxy"), filepath.Join(dir, "advisories")}
	if err := writeAll(l.Project, c.below(projectDir)); err != nil || c.Advisory.Module == "" {
		return l, err
	}
	return l, errors.Join(c.publish(l.Proxy), c.writeSums(l.Project), disk.WriteJSON(filepath.Join(l.Advisories, advisory.Go, advisoryID+".json"), c.Advisory.record()))
}

func writeAll(dir string, files map[string]string) error {
	for name, content := range files {
		if err := disk.Write(filepath.Join(dir, name), []byte(content)); err != nil {
			return err
		}
	}
	return nil
}

// releases are the directories modules/PATH@VERSION.
func (c Case) releases() []module.Version {
	var found []module.Version
	for name := range c.below(modulesDir) {
		if release, isManifest := strings.CutSuffix(name, "/go.mod"); isManifest {
			path, version, _ := strings.Cut(release, "@")
			found = append(found, module.Version{Path: path, Version: version})
		}
	}
	module.Sort(found)
	return found
}

// filesOf names a release's files as its zip does.
func (c Case) filesOf(release module.Version) map[string]string {
	files := c.below(modulesDir)
	maps.DeleteFunc(files, func(name, _ string) bool { return !strings.HasPrefix(name, release.String()+"/") })
	return files
}

func (c Case) publish(proxy string) error {
	served := map[string]string{}
	for _, release := range c.releases() {
		files, versions := c.filesOf(release), release.Path+"/@v/"
		archive, err := zipOf(files)
		if err != nil {
			return err
		}
		served[versions+"list"] += release.Version + "\n"
		served[versions+release.Version+".info"] = fmt.Sprintf(`{"Version":%q,"Time":"2025-01-01T00:00:00Z"}`, release.Version)
		served[versions+release.Version+".mod"] = files[release.String()+"/go.mod"]
		served[versions+release.Version+".zip"] = archive
	}
	return writeAll(proxy, served)
}

func zipOf(files map[string]string) (string, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := archive.Create(name)
		if err == nil {
			_, err = io.WriteString(w, files[name])
		}
		if err != nil {
			return "", err
		}
	}
	err := archive.Close()
	return out.String(), err
}

// writeSums derives go.sum, so that a case's modules can be edited like its other files.
func (c Case) writeSums(project string) error {
	manifest, err := modfile.Parse("go.mod", []byte(c.files[projectDir+"go.mod"]), nil)
	if err != nil {
		return err
	}
	var sums []byte
	for _, required := range manifest.Require {
		release, files := required.Mod, c.filesOf(required.Mod)
		whole, wholeErr := sumOf(files)
		alone, aloneErr := sumOf(map[string]string{"go.mod": files[release.String()+"/go.mod"]})
		if err := errors.Join(wholeErr, aloneErr); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%[1]s %[2]s %[3]s\n%[1]s %[2]s/go.mod %[4]s\n", release.Path, release.Version, whole, alone)
	}
	return disk.Write(filepath.Join(project, "go.sum"), sums)
}

func sumOf(files map[string]string) (string, error) {
	return dirhash.Hash1(slices.Collect(maps.Keys(files)), func(name string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(files[name])), nil
	})
}

func (a Advisory) record() advisory.Record {
	events := []advisory.Event{{Introduced: "0"}}
	if a.Fixed != "" {
		events = append(events, advisory.Event{Fixed: a.Fixed})
	}
	return advisory.Record{
		ID: advisoryID, Modified: time.Now().UTC().Format(time.RFC3339), Summary: a.Summary, Details: a.Details, Database: advisory.Specific{Severity: "HIGH"},
		Affected: []advisory.Affected{{Package: advisory.Package{Ecosystem: advisory.Go, Name: a.Module}, Ranges: []advisory.Range{{Type: "SEMVER", Events: events}}}},
	}
}
