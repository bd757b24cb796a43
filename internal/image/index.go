package image

import (
	"bytes"
	"cmp"
	"errors"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

// maxManifests bounds what is read of nested indexes.
const maxManifests = 64

var errNoImage = fault.Input("it is not a container image, or one in a format from before 2017; name an OCI or Docker image")

func platform() v1.Platform { return v1.Platform{OS: "linux", Architecture: runtime.GOARCH} }

// chooser finds one platform's image.
type chooser struct {
	manifests, blobs store
	// has, if set, tells which manifests are there. Docker saves an index with only the platforms that it pulled.
	has  func(v1.Descriptor) bool
	want v1.Platform
	// strict is unset if nobody named a platform. An image that stands alone then suits.
	strict bool
	read   int
	others []string
}

func newChooser(wanted string) (*chooser, error) {
	if wanted == "" {
		return &chooser{want: platform()}, nil
	}
	want, err := v1.ParsePlatform(strings.ToLower(wanted))
	if err != nil || want.OS == "" || want.Architecture == "" {
		return nil, fault.Input("%.80q is not a platform; write one like linux/arm64", wanted)
	}
	return &chooser{want: *want, strict: true}, nil
}

// choose takes a manifest or an index.
func (c *chooser) choose(raw []byte) (Image, error) {
	found, err := c.search(raw, !c.strict)
	if err == nil && found.Image == nil {
		if len(c.others) == 0 {
			return Image{}, errNoImage
		}
		slices.Sort(c.others)
		err = fault.Input("an image for %s was %w; choose a platform from: %s", c.want, ErrNotFound, text.List(slices.Compact(c.others), 12))
	}
	return found, err
}

// search returns the zero Image if nothing suits. With anyPlatform, an only image does.
func (c *chooser) search(raw []byte, anyPlatform bool) (Image, error) {
	index, err := v1.ParseIndexManifest(bytes.NewReader(raw))
	if err != nil || index.Manifests == nil {
		stored, err := c.blobs.load(raw)
		if err != nil || !anyPlatform && !c.suits(cmp.Or(stored.settings.Platform(), &v1.Platform{})) {
			return Image{}, err
		}
		img, err := partial.CompressedToImage(stored)
		return Image{Image: img}, err
	}
	entries := imagesIn(index)
	if c.has != nil {
		entries = slices.DeleteFunc(entries, func(d v1.Descriptor) bool { return !c.has(d) })
	}
	anyPlatform = anyPlatform && len(entries) == 1
	slices.SortStableFunc(entries, func(a, b v1.Descriptor) int { return c.distance(a.Platform) - c.distance(b.Platform) })
	for _, entry := range entries {
		if !anyPlatform && entry.Platform != nil && !c.suits(entry.Platform) {
			continue
		}
		if c.read++; c.read > maxManifests {
			return Image{}, fault.Input("its indexes hold more than %d manifests that may suit; name one by its digest", maxManifests)
		}
		inner, err := c.manifests.readJSON(entry)
		if err != nil {
			return Image{}, err
		}
		found, err := c.search(inner, anyPlatform || entry.Platform != nil && entry.MediaType.IsImage())
		if errors.Is(err, errNoImage) || err == nil && found.Image == nil {
			continue
		}
		if entry.MediaType.IsIndex() {
			found.IndexDigest = entry.Digest.String()
		}
		return found, err
	}
	return Image{}, nil
}

// imagesIn leaves out attestations, signatures and repeats.
func imagesIn(index *v1.IndexManifest) []v1.Descriptor {
	seen := map[v1.Hash]bool{}
	return slices.DeleteFunc(slices.Clone(index.Manifests), func(d v1.Descriptor) bool {
		repeated := seen[d.Digest] && d.Platform == nil
		seen[d.Digest] = true
		return repeated || !d.MediaType.IsImage() && !d.MediaType.IsIndex() || d.Platform != nil && d.Platform.OS == "unknown" ||
			d.Annotations["vnd.docker.reference.type"] != "" || d.Annotations["io.containerd.manifest.subject"] != ""
	})
}

func (c *chooser) suits(have *v1.Platform) bool {
	if have.OS == c.want.OS && have.Architecture == c.want.Architecture && (c.want.Variant == "" || c.distance(have) == 0) {
		return true
	}
	c.others = append(c.others, text.Shorten(have.String(), 40))
	return false
}

// distance is 0 for the wanted variant of a processor.
func (c *chooser) distance(have *v1.Platform) int {
	if have != nil && variantOf(*have) != variantOf(c.want) {
		return 1
	}
	return 0
}

func variantOf(p v1.Platform) string {
	if p.Variant != "" {
		return p.Variant
	}
	return map[string]string{"amd64": "v1", "arm64": "v8", "arm": "v7"}[p.Architecture]
}
