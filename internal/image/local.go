package image

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/caulk-project/caulk/internal/fault"
)

const (
	ociIndexFile    = "index.json"
	dockerIndexFile = "manifest.json"
)

var errSeveralImages = errors.New("it holds several images; save each by itself")

// IsLocal reports whether path is an OCI layout directory, or a tar archive,
// compressed or not. Only OpenLocal can tell whether an archive holds an image.
func IsLocal(path string) bool {
	switch info, err := os.Stat(path); {
	case err != nil:
		return false
	case info.IsDir():
		_, err := os.Stat(filepath.Join(path, "oci-layout"))
		return err == nil
	default:
		return info.Mode().IsRegular() && isTar(path)
	}
}

// OpenLocal returns the image in an OCI layout directory, an OCI archive or an
// archive from `docker save`. The platform is chosen as by Registries.Open.
func OpenLocal(path, platform string) (Image, error) {
	c, err := newChooser(platform)
	if err != nil {
		return Image{}, err
	}
	files, err := openFolder(path)
	if err != nil {
		return Image{}, fault.Input("image %s: %w; name an OCI layout directory, or an archive from `docker save`", path, err)
	}
	img, err := files.image(c)
	if err != nil {
		files.close()
		return Image{}, fault.Input("image %s: %w", path, err)
	}
	img.Name, img.release = path, files.close
	return img, nil
}

func (f folder) image(c *chooser) (Image, error) {
	raw, err := f.read(ociIndexFile)
	if errors.Is(err, fs.ErrNotExist) {
		return f.dockerImage(c)
	} else if err != nil {
		return Image{}, err
	}
	index, err := v1.ParseIndexManifest(bytes.NewReader(raw))
	if err != nil {
		return Image{}, fmt.Errorf("%s is damaged (%w); save the image again", ociIndexFile, err)
	}
	names := map[string]bool{}
	for _, entry := range imagesIn(index) {
		names[cmp.Or(entry.Annotations["io.containerd.image.name"], entry.Annotations["org.opencontainers.image.ref.name"])] = true
	}
	if len(names) > 1 {
		return Image{}, errSeveralImages
	}
	c.blobs = f.store(blobPath)
	c.manifests, c.has = c.blobs, func(d v1.Descriptor) bool { return f.has(blobPath(d)) }
	return c.choose(raw)
}

func blobPath(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }

func (f folder) store(nameOf func(v1.Descriptor) string) store {
	return func(d v1.Descriptor) (io.ReadCloser, error) {
		content, _, err := f.open(nameOf(d))
		if err != nil {
			return nil, fault.Input("%w; save the image again", err)
		}
		return checked(content, d, func() error { return fault.Input("%s fails its checksum; save the image again", d.Digest) })
	}
}

// dockerImage makes up the manifest that Docker's older format lacks.
func (f folder) dockerImage(c *chooser) (Image, error) {
	var saved []struct {
		Config string
		Layers []string
	}
	raw, err := f.read(dockerIndexFile)
	if err != nil || json.Unmarshal(raw, &saved) != nil || len(saved) == 0 {
		return Image{}, errors.New("it lists no image; name an OCI layout directory, or an archive from `docker save` (not `docker export`)")
	}
	if len(saved) > 1 {
		return Image{}, errSeveralImages
	}
	if raw, err = f.read(saved[0].Config); err != nil {
		return Image{}, fmt.Errorf("%w; save the image again", err)
	}
	settings, err := v1.ParseConfigFile(bytes.NewReader(raw))
	if err != nil || len(settings.RootFS.DiffIDs) != len(saved[0].Layers) || len(saved[0].Layers) > maxLayers {
		return Image{}, fmt.Errorf("its settings do not describe its layers, or it has more than %d; build it again", maxLayers)
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.DockerManifestSchema2, Config: v1.Descriptor{MediaType: types.DockerConfigJSON}}
	manifest.Config.Digest, manifest.Config.Size, _ = v1.SHA256(bytes.NewReader(raw)) // memory does not fail
	names := map[v1.Hash]string{manifest.Config.Digest: saved[0].Config}
	for i, name := range saved[0].Layers {
		layer, err := f.describeLayer(name, settings.RootFS.DiffIDs[i])
		if err != nil {
			return Image{}, fmt.Errorf("%w; save the image again", err)
		}
		manifest.Layers, names[layer.Digest] = append(manifest.Layers, layer), name
	}
	if raw, err = json.Marshal(manifest); err != nil {
		return Image{}, err
	}
	c.blobs = f.store(func(d v1.Descriptor) string { return names[d.Digest] })
	return c.choose(raw)
}

// describeLayer takes a digest from what the archive claims, since reading the layer checks it.
func (f folder) describeLayer(name string, diffID v1.Hash) (v1.Descriptor, error) {
	content, size, err := f.open(name)
	if err != nil {
		return v1.Descriptor{}, err
	}
	defer content.Close()
	start := make([]byte, len(zstdMagic))
	if _, err := io.ReadFull(content, start); err != nil || !isCompressed(start) {
		return v1.Descriptor{MediaType: types.DockerUncompressedLayer, Size: size, Digest: diffID}, nil
	}
	digest, err := v1.NewHash("sha256:" + strings.TrimSuffix(path.Base(name), ".tar.gz"))
	if err != nil {
		digest, _, err = v1.SHA256(io.MultiReader(bytes.NewReader(start), content))
	}
	return v1.Descriptor{MediaType: types.DockerLayer, Size: size, Digest: digest}, err
}
