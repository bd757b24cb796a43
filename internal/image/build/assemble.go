package build

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// ownLayer is one that the build made. It is not compressed, so its digest is its diff ID.
type ownLayer struct {
	content *io.SectionReader
	digest  v1.Hash
}

func (l ownLayer) Digest() (v1.Hash, error)          { return l.digest, nil }
func (l ownLayer) DiffID() (v1.Hash, error)          { return l.digest, nil }
func (l ownLayer) Size() (int64, error)              { return l.content.Size(), nil }
func (ownLayer) MediaType() (types.MediaType, error) { return types.OCIUncompressedLayer, nil }

func (l ownLayer) Compressed() (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(l.content, 0, l.content.Size())), nil
}

// assembled is an image of layers that are kept elsewhere.
type assembled struct {
	manifest, settings []byte
	layers             map[v1.Hash]partial.CompressedLayer
}

func assemble(settings *v1.ConfigFile, layers []partial.CompressedLayer) (_ v1.Image, err error) {
	a := &assembled{layers: map[v1.Hash]partial.CompressedLayer{}}
	if a.settings, err = json.Marshal(settings); err != nil {
		return nil, err
	}
	digest, size, _ := v1.SHA256(bytes.NewReader(a.settings)) // reading memory cannot fail
	a.layers[digest] = ownLayer{io.NewSectionReader(bytes.NewReader(a.settings), 0, size), digest}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: v1.Descriptor{MediaType: types.OCIConfigJSON, Digest: digest, Size: size}}
	for _, layer := range layers {
		described, err := partial.Descriptor(layer)
		if err != nil {
			return nil, err
		}
		manifest.Layers, a.layers[described.Digest] = append(manifest.Layers, *described), layer
	}
	if a.manifest, err = json.Marshal(manifest); err != nil {
		return nil, err
	}
	return partial.CompressedToImage(a)
}

func (a *assembled) RawManifest() ([]byte, error)        { return a.manifest, nil }
func (a *assembled) RawConfigFile() ([]byte, error)      { return a.settings, nil }
func (a *assembled) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

func (a *assembled) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	if layer, found := a.layers[digest]; found {
		return layer, nil
	}
	return nil, fmt.Errorf("the image has no layer %s", digest)
}
