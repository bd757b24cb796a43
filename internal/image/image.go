package image

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/caulk-project/caulk/internal/fault"
)

const (
	maxLayers     = 256
	maxJSONBytes  = 4 << 20
	maxLayerBytes = 20 << 30
)

// ErrNotFound means that there is no such repository or tag, or no image for the platform.
var ErrNotFound = errors.New("not found")

// Image is one platform's image. Its layers are read on demand, and a reader
// that reaches the end of one has checked its digest. It must be closed.
type Image struct {
	v1.Image
	// Name is the reference or path that it was opened by.
	Name string
	// IndexDigest is that of the multi-platform index that it came from, or "".
	IndexDigest string

	release func()
	// layersOf may be nil. It returns the diff IDs of another image, or nil.
	layersOf func(reference string) []string
}

// Close ends the reading of layers. It may be called on the zero Image.
func (i Image) Close() {
	if i.release != nil {
		i.release()
	}
}

// DiffIDs returns the digests of the unpacked layers, lowest first. The list is never nil.
func (i Image) DiffIDs() ([]string, error) {
	settings, err := i.ConfigFile()
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(settings.RootFS.DiffIDs))
	for n, id := range settings.RootFS.DiffIDs {
		ids[n] = id.String()
	}
	return ids, nil
}

// A store gives the content that a descriptor names, and checks it at its end.
type store func(v1.Descriptor) (io.ReadCloser, error)

func (s store) readJSON(d v1.Descriptor) ([]byte, error) {
	if d.Size < 0 || d.Size > maxJSONBytes {
		return nil, fault.Input("its manifest or settings exceed the limit of %d MiB", maxJSONBytes>>20)
	}
	content, err := s(d)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// storedImage is an image whose layers are in a store.
type storedImage struct {
	store                  store
	manifest               *v1.Manifest
	rawManifest, rawConfig []byte
	settings               *v1.ConfigFile
}

// load refuses an image before any layer is read.
func (s store) load(rawManifest []byte) (*storedImage, error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(rawManifest))
	if err != nil || manifest.SchemaVersion != 2 || !manifest.Config.MediaType.IsConfig() {
		return nil, errNoImage
	}
	tooLarge := func(d v1.Descriptor) bool { return d.Size < 0 || d.Size > maxLayerBytes }
	if len(manifest.Layers) > maxLayers || slices.ContainsFunc(manifest.Layers, tooLarge) {
		return nil, fault.Input("it has more than %d layers, or one of more than %d GiB; use a smaller image", maxLayers, maxLayerBytes>>30)
	}
	rawConfig, err := s.readJSON(manifest.Config)
	if err != nil {
		return nil, err
	}
	settings, err := v1.ParseConfigFile(bytes.NewReader(rawConfig))
	if err != nil || len(settings.RootFS.DiffIDs) != len(manifest.Layers) {
		return nil, fault.Input("its settings do not describe its layers; build it again")
	}
	return &storedImage{s, manifest, rawManifest, rawConfig, settings}, nil
}

func (i *storedImage) RawManifest() ([]byte, error)   { return i.rawManifest, nil }
func (i *storedImage) RawConfigFile() ([]byte, error) { return i.rawConfig, nil }

func (i *storedImage) MediaType() (types.MediaType, error) {
	return cmp.Or(i.manifest.MediaType, types.OCIManifestSchema1), nil
}

func (i *storedImage) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	if digest == i.manifest.Config.Digest {
		return storedLayer{i.store, i.manifest.Config, digest}, nil
	}
	for n, d := range i.manifest.Layers {
		if d.Digest == digest {
			return storedLayer{i.store, d, i.settings.RootFS.DiffIDs[n]}, nil
		}
	}
	return nil, fmt.Errorf("the image has no layer %s", digest)
}

type storedLayer struct {
	store      store
	descriptor v1.Descriptor
	diffID     v1.Hash
}

func (l storedLayer) Digest() (v1.Hash, error)            { return l.descriptor.Digest, nil }
func (l storedLayer) DiffID() (v1.Hash, error)            { return l.diffID, nil }
func (l storedLayer) Size() (int64, error)                { return l.descriptor.Size, nil }
func (l storedLayer) MediaType() (types.MediaType, error) { return l.descriptor.MediaType, nil }
func (l storedLayer) Compressed() (io.ReadCloser, error)  { return l.store(l.descriptor) }
