// Package config reads the operator's settings and a repository's caulk.yaml,
// and says where caulk keeps its state.
package config

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/fault"
)

// Dirs are the places where caulk keeps things. Everything under Cache can be
// made again.
type Dirs struct {
	Config string
	Data   string
	State  string
	Cache  string
}

// FindDirs returns $CAULK_HOME's directories if it is set, else the XDG ones.
func FindDirs(getenv func(string) string) (Dirs, error) {
	if home := getenv("CAULK_HOME"); home != "" {
		home, err := filepath.Abs(home)
		return Dirs{Config: home, Data: filepath.Join(home, "data"), State: filepath.Join(home, "state"), Cache: filepath.Join(home, "cache")}, err
	}
	home := getenv("HOME")
	if home == "" {
		return Dirs{}, fault.Input("neither HOME nor CAULK_HOME is set; set CAULK_HOME to a directory for caulk's state")
	}
	xdg := func(variable, fallback string) string {
		dir := getenv(variable)
		if !filepath.IsAbs(dir) {
			dir = ""
		}
		return filepath.Join(cmp.Or(dir, filepath.Join(home, fallback)), "caulk")
	}
	return Dirs{
		Config: xdg("XDG_CONFIG_HOME", ".config"),
		Data:   xdg("XDG_DATA_HOME", ".local/share"),
		State:  xdg("XDG_STATE_HOME", ".local/state"),
		Cache:  xdg("XDG_CACHE_HOME", ".cache"),
	}, nil
}

// Advisories holds the advisory records.
func (d Dirs) Advisories() string { return filepath.Join(d.Data, "advisories") }

// Programs holds what `caulk doctor --install` built.
func (d Dirs) Programs() string { return filepath.Join(d.Data, "bin") }

// Corpora holds what each target's hunts keep for the next.
func (d Dirs) Corpora() string { return filepath.Join(d.Data, "corpora") }

// Mirrors holds copies of remote git repositories.
func (d Dirs) Mirrors() string { return filepath.Join(d.Cache, "mirrors") }

// Runs holds the run directories that --out did not place elsewhere.
func (d Dirs) Runs() string { return filepath.Join(d.State, "runs") }

// Fleet holds the fleet's database and artifacts, unless the settings put them elsewhere.
func (d Dirs) Fleet() string { return filepath.Join(d.Data, "fleet") }

// FleetWork holds a worker's checkouts and unfinished runs.
func (d Dirs) FleetWork() string { return filepath.Join(d.Cache, "fleet") }

// Viewed holds the fleet's runs that somebody has looked at.
func (d Dirs) Viewed() string { return filepath.Join(d.Cache, "viewed") }

// DashboardToken is the file of the token that `caulk serve` makes if the settings name none.
func (d Dirs) DashboardToken() string { return filepath.Join(d.Data, "dashboard-token") }

// Indexes holds the indexes of advisory records.
func (d Dirs) Indexes() string { return filepath.Join(d.Cache, "indexes") }

// GoManifests holds the go.mod files of dependencies.
func (d Dirs) GoManifests() string { return filepath.Join(d.Cache, "go-manifests") }

// POMs holds the POMs of dependencies.
func (d Dirs) POMs() string { return filepath.Join(d.Cache, "poms") }

// Layers holds what image layers were found to hold.
func (d Dirs) Layers() string { return filepath.Join(d.Cache, "layers") }

// Blobs holds the layers of base images.
func (d Dirs) Blobs() string { return filepath.Join(d.Cache, "blobs") }

// Downloads holds the files of registries that never change.
func (d Dirs) Downloads() string { return filepath.Join(d.Cache, "downloads") }

// Sandboxes holds live sandboxes, snapshots and download caches.
func (d Dirs) Sandboxes() string { return filepath.Join(d.Cache, "sandbox") }

func (d Dirs) defaultSettings() string {
	for _, name := range []string{"config.yaml", "config.yml"} {
		if _, err := os.Stat(filepath.Join(d.Config, name)); err == nil {
			return filepath.Join(d.Config, name)
		}
	}
	return ""
}
