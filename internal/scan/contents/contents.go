// Package contents lists the packages in a container image. Each layer is read
// once, as a stream, into an inventory that depends on no other layer.
package contents

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/finding"
)

// inventoryFormat must rise whenever a layer would be read differently.
const inventoryFormat = 1

const maxParallelLayers = 4

// Contents is what an image's file system holds.
type Contents struct {
	// OS is the distribution as OSV names it, or "" if no file says.
	OS       string
	Packages []Package
	Problems []Problem
}

// Package is a package, with the number of the layer that brought it.
type Package struct {
	finding.Package
	// Guessed means that a jar does not name its Maven group, and Name has only the likely start of it.
	Guessed bool
}

// Problem is a file that should list packages, and could not be read.
type Problem struct {
	File, Reason string
	Kind         finding.Kind
}

// inventory is all that matters of one layer.
type inventory struct {
	Format int             `json:"format"`
	Files  map[string]file `json:"files"`
	// Touched says what the layer hides of those below.
	Touched pathSet `json:"touched"`
}

// file is what one file says.
type file struct {
	Kind     finding.Kind `json:"kind,omitempty"`
	Packages []entry      `json:"packages,omitempty"`
	// Owns are the files that a distribution's packages installed.
	Owns    pathSet  `json:"owns,omitempty"`
	Program *program `json:"program,omitempty"`
	// System and Link are an os-release file's.
	System  *system `json:"system,omitempty"`
	Link    string  `json:"link,omitempty"`
	Problem string  `json:"problem,omitempty"`
}

// entry is a package. A distribution's has no ecosystem, since another layer may name that.
type entry struct {
	Ecosystem     string `json:"ecosystem,omitempty"`
	Name          string `json:"name"`
	Version       string `json:"version"`
	Source        string `json:"source,omitempty"`
	SourceVersion string `json:"source_version,omitempty"`
	Guessed       bool   `json:"guessed,omitempty"`
}

// Read lists an image's packages. The directory cache, unless it is "", keeps
// the layers' inventories by digest.
func Read(ctx context.Context, img v1.Image, cache string) (Contents, error) {
	layers, err := img.Layers()
	if err != nil {
		return Contents{}, err
	}
	inventories := make([]inventory, len(layers))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0)+1, maxParallelLayers))
	for i, layer := range layers {
		group.Go(func() (err error) {
			if inventories[i], err = inventoryOf(ctx, layer, cache); err != nil {
				return fmt.Errorf("layer %d: %w", i+1, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return Contents{}, err
	}
	return stack(inventories).contents(), nil
}

func inventoryOf(ctx context.Context, layer v1.Layer, cache string) (inventory, error) {
	if cache == "" {
		return readLayer(ctx, layer)
	}
	digest, err := layer.Digest()
	if err != nil {
		return inventory{}, err
	}
	path := filepath.Join(cache, digest.Algorithm+"-"+digest.Hex+".json")
	if kept, ok := loadInventory(path); ok {
		return kept, nil
	}
	if err := disk.MkdirUnversioned(cache); err != nil {
		return inventory{}, err
	}
	// Scans that run side by side read a shared base once. A lost lock only costs time.
	lock, err := disk.WaitLock(ctx, path+".lock")
	if err != nil {
		return inventory{}, err
	}
	defer func() { _ = os.Remove(path + ".lock"); lock.Release() }()
	if kept, ok := loadInventory(path); ok {
		return kept, nil
	}
	found, err := readLayer(ctx, layer)
	if err != nil {
		return inventory{}, err
	}
	return found, disk.WriteJSON(path, found)
}

func loadInventory(path string) (kept inventory, ok bool) {
	if disk.ReadJSON(path, &kept) != nil || kept.Format != inventoryFormat {
		return inventory{}, false
	}
	return kept, true
}
