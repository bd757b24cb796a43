package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

// Registries reads images from container registries, with Docker's logins.
type Registries struct {
	// Policy names the private addresses that may be reached, and denies public ones.
	Policy egress.Policy
	// Mirrors maps a registry's name to the one that is asked instead, which may
	// end in a path. A mirror may have a private address.
	Mirrors map[string]string
	// LogEgress may be nil.
	LogEgress func(egress.Decision)
	// BlobCache, if set, is a directory that keeps the layers that are read.
	BlobCache string
}

// IsPath reports whether an image's name is written as a file's path.
func IsPath(image string) bool { return strings.HasPrefix(image, "/") || strings.HasPrefix(image, ".") }

func parseReference(image string) (name.Reference, error) {
	reference, err := name.ParseReference(image)
	if err != nil || IsPath(image) {
		return nil, fault.Input("image: %q does not name an image in a registry; write it as REGISTRY/NAME:TAG", text.Shorten(image, 200))
	}
	return reference, nil
}

// session is a connection to the place that serves one repository.
type session struct {
	*remote.Puller
	repository name.Repository
	close      func()
}

func (r Registries) connect(repository name.Repository) (session, error) {
	repository, policy, err := r.route(repository)
	if err != nil {
		return session{}, err
	}
	log := r.LogEgress
	if log == nil {
		log = func(egress.Decision) {}
	}
	// Redirects and token servers go through the gate too.
	gate := egress.NewGate(policy.WithPublic(), egress.HostNetwork(), log)
	puller, err := remote.NewPuller(remote.WithTransport(bounded{gate}), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	return session{puller, repository, gate.Close}, err
}

func (s session) get(ctx context.Context, reference name.Reference) (*remote.Descriptor, error) {
	if _, isPinned := reference.(name.Digest); isPinned {
		return s.Get(ctx, s.repository.Digest(reference.Identifier()))
	}
	return s.Get(ctx, s.repository.Tag(reference.Identifier()))
}

// Open returns an image for a platform such as "linux/arm64". With "", that is
// Linux on this machine's architecture, or else the only image that there is.
// Layers can be read until ctx ends.
func (r Registries) Open(ctx context.Context, image, platform string) (Image, error) {
	reference, err := parseReference(image)
	if err != nil {
		return Image{}, err
	}
	img, err := r.open(ctx, reference, platform)
	if err != nil {
		return Image{}, fmt.Errorf("image %s: %w", image, explainPull(err))
	}
	img.Name = image
	return img, nil
}

func (r Registries) open(ctx context.Context, reference name.Reference, platform string) (img Image, err error) {
	c, err := newChooser(platform)
	if err != nil {
		return img, err
	}
	s, err := r.connect(reference.Context())
	if err != nil {
		return img, err
	}
	c.manifests, c.blobs = s.manifests(ctx), s.blobs(ctx)
	if r.BlobCache != "" {
		c.blobs = c.blobs.keptIn(r.BlobCache)
	}
	top, err := s.get(ctx, reference)
	if err == nil {
		img, err = c.choose(top.Manifest)
	}
	if err != nil {
		s.close()
		return Image{}, err
	}
	img.layersOf = r.baseFinder(ctx, reference.Context().Registry, platform)
	if img.release = s.close; top.MediaType.IsIndex() {
		img.IndexDigest = top.Digest.String()
	}
	return img, nil
}

func (s session) manifests(ctx context.Context) store {
	return func(d v1.Descriptor) (io.ReadCloser, error) {
		found, err := s.Get(ctx, s.repository.Digest(d.Digest.String()))
		if err != nil {
			return nil, err
		}
		return io.NopCloser(bytes.NewReader(found.Manifest)), nil
	}
}

func (s session) blobs(ctx context.Context) store {
	return func(d v1.Descriptor) (io.ReadCloser, error) {
		layer, err := s.Layer(expecting(ctx, d.Size), s.repository.Digest(d.Digest.String()))
		var body io.ReadCloser
		if err == nil {
			body, err = layer.Compressed() // it checks the digest
		}
		if err != nil {
			return nil, explainPull(err)
		}
		return &blobDownload{body, d.Size}, nil
	}
}

// blobDownload ends a transfer that outgrows its declared size.
type blobDownload struct {
	io.ReadCloser
	left int64
}

func (d *blobDownload) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if d.left -= int64(n); d.left < 0 {
		return 0, errors.New("the registry sent more than the manifest says")
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped one is no end
		err = explainPull(err)
	}
	return n, err
}

// Digest returns what a reference points to now: an index, or a manifest.
func (r Registries) Digest(ctx context.Context, image string) (string, error) {
	reference, err := parseReference(image)
	if err != nil {
		return "", err
	}
	if _, isPinned := reference.(name.Digest); isPinned {
		return reference.Identifier(), nil
	}
	s, err := r.connect(reference.Context())
	if err != nil {
		return "", err
	}
	defer s.close()
	// Registries that count pulls do not count this, but not all answer it.
	if top, err := s.Head(ctx, s.repository.Tag(reference.Identifier())); err == nil {
		return top.Digest.String(), nil
	}
	top, err := s.get(ctx, reference)
	if err != nil {
		return "", fmt.Errorf("image %s: %w", image, explainPull(err))
	}
	return top.Digest.String(), nil
}

// explainPull says whose failure a pull's is, and keeps a registry's words to one line.
func explainPull(err error) error {
	if refusal, ok := errors.AsType[egress.Refusal](err); ok {
		return fault.Input("%w", refusal)
	}
	if fault.IsInput(err) || errors.Is(err, context.Canceled) {
		return err
	}
	const advice = "check the name, and `docker login` if the image is private"
	said := text.Shorten(text.Line(err.Error()), 500)
	switch answer, ok := errors.AsType[*transport.Error](err); {
	case ok && answer.StatusCode == http.StatusNotFound:
		return fault.Input("%w (%s); %s", ErrNotFound, said, advice)
	case ok && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden}, answer.StatusCode):
		return fault.Input("%s; %s", said, advice)
	}
	return errors.New(said)
}
