package build

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const (
	maxJSONBytes = 4 << 20
	maxLayers    = 256
)

// collect takes the image out of the sandbox. The Dockerfile's commands could
// have written all of it, so sizes are bounded and every digest is checked.
func (w *workshop) collect(scratch string) (*Built, error) {
	file, err := disk.Partial(scratch)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // without a name, no crash can leave it behind
	built := &Built{Bases: w.plan.bases.digests, BaseLayers: []string{}, Builder: w.name, Version: w.version}
	if err := w.fill(built, file); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("reading the image that %s built: %w", w.plan.Dockerfile, err)
	}
	bases := w.plan.bases
	built.release = func() { _ = file.Close(); bases.close() }
	return built, nil
}

func (w *workshop) fill(built *Built, file *os.File) error {
	settings, err := w.readSettings()
	if err != nil {
		return err
	}
	var layers []partial.CompressedLayer
	if base := w.plan.bases.under(w.plan.last); base != nil {
		if layers, err = base.layersIn(settings); err != nil {
			return err
		}
		if built.BaseLayers, err = base.DiffIDs(); err != nil {
			return err
		}
	}
	room := &bounded{file, w.box.Spec().Limits.Disk}
	for i := len(layers); i < len(settings.RootFS.DiffIDs); i++ {
		start := room.left
		if err := w.copyLayer(room, settings.blobs[i], settings.RootFS.DiffIDs[i]); errors.Is(err, errTooLarge) {
			return sandbox.LimitError{Limit: sandbox.Disk, Limits: w.box.Spec().Limits}
		} else if err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
		layers = append(layers, ownLayer{io.NewSectionReader(file, w.box.Spec().Limits.Disk-start, start-room.left), settings.RootFS.DiffIDs[i]})
	}
	platform := w.plan.platformOf(w.plan.last)
	settings.OS, settings.Architecture, settings.Variant = platform.OS, platform.Architecture, platform.Variant
	built.Lines = w.copy.retell(settings.ConfigFile, len(built.BaseLayers), w.tool.layered())
	img, err := assemble(settings.ConfigFile, layers)
	built.Image = image.Image{Image: img, Name: w.plan.Dockerfile}
	return err
}

// imageSettings are an image's, with the name of each layer's file.
type imageSettings struct {
	*v1.ConfigFile
	blobs []string
}

func (w *workshop) readJSON(name string, into any) error {
	data, err := w.read(name, maxJSONBytes)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func (w *workshop) readSettings() (imageSettings, error) {
	name, blobs, err := w.tool.files(w)
	settings := imageSettings{&v1.ConfigFile{}, blobs}
	if err == nil {
		err = w.readJSON(name, settings.ConfigFile)
	}
	if err == nil && (len(blobs) != len(settings.RootFS.DiffIDs) || len(blobs) > maxLayers) {
		err = fmt.Errorf("it has more than %d layers, or settings that do not describe them", maxLayers)
	}
	return settings, err
}

// layersIn returns the base's layers, if the built image starts with them.
func (b *base) layersIn(built imageSettings) (layers []partial.CompressedLayer, _ error) {
	own := b.settings.RootFS.DiffIDs
	if len(built.RootFS.DiffIDs) < len(own) || !slices.Equal(built.RootFS.DiffIDs[:len(own)], own) {
		return nil, fmt.Errorf("its lowest layers are not those of %s", b.reference)
	}
	all, err := b.Layers()
	for _, layer := range all {
		layers = append(layers, layer)
	}
	return layers, err
}

func (w *workshop) copyLayer(to io.Writer, blob string, diffID v1.Hash) error {
	stored, sending := io.Pipe()
	var sender errgroup.Group
	sender.Go(func() error {
		return sending.CloseWithError(w.run(sandbox.Command{Args: []string{"cat", blob}, Stdout: sending, Bulk: true}))
	})
	defer func() { _, _ = stored.Close(), sender.Wait() }()
	content, err := image.Decompress(stored)
	if err != nil {
		return err
	}
	defer content.Close()
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, sum), content); err != nil {
		return err
	}
	if fmt.Sprintf("sha256:%x", sum.Sum(nil)) != diffID.String() {
		return errors.New("its content is not what its digest says")
	}
	return nil
}
