package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

func platform() v1.Platform { return v1.Platform{OS: "linux", Architecture: runtime.GOARCH} }

// IsPath reports whether an image's name is written as a file's path.
func IsPath(image string) bool { return strings.HasPrefix(image, "/") || strings.HasPrefix(image, ".") }

func (r Roots) pull(ctx context.Context, image string) (sandbox.Root, error) {
	reference, err := name.ParseReference(image)
	if err != nil || IsPath(image) {
		return sandbox.Root{}, fault.Input("image: %q does not name an image in a registry; write it as REGISTRY/NAME:TAG", text.Shorten(image, 200))
	}
	log := r.LogEgress
	if log == nil {
		log = func(egress.Decision) {}
	}
	// Redirects, token servers and foreign layers all go through the gate too.
	gate := egress.NewGate(r.Policy.WithPublic(), egress.HostNetwork(), log)
	defer gate.Close()
	root, err := r.pullWith(ctx, reference, []remote.Option{
		remote.WithContext(ctx), remote.WithTransport(gate), remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithPlatform(platform()),
	})
	if err != nil {
		return root, fmt.Errorf("image %s: %w", reference, explainPull(err))
	}
	return root, nil
}

func (r Roots) pullWith(ctx context.Context, reference name.Reference, options []remote.Option) (sandbox.Root, error) {
	digest := reference.Identifier()
	if _, isPinned := reference.(name.Digest); !isPinned {
		descriptor, err := remote.Get(reference, options...)
		if err != nil {
			return sandbox.Root{}, err
		}
		digest = descriptor.Digest.String()
	}
	pinned := reference.Context().Digest(digest)
	identity := imageKind + pinned.Name()
	return r.ensure(ctx, identity, "pulled "+reference.String(), func(draft *sandbox.Draft) error {
		img, err := remote.Image(pinned, options...)
		if err != nil {
			return err
		}
		return unpack(ctx, img, identity, draft)
	})
}

// explainPull says whose failure a pull's is, and keeps a registry's words to one line.
func explainPull(err error) error {
	if refusal, ok := errors.AsType[egress.Refusal](err); ok {
		return fault.Input("%w", refusal)
	}
	if fault.IsInput(err) || errors.Is(err, context.Canceled) {
		return err
	}
	said := text.Shorten(text.Line(err.Error()), 500)
	answer, ok := errors.AsType[*transport.Error](err)
	if ok && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, answer.StatusCode) {
		return fault.Input("%s; check the name, and `docker login` if the image is private", said)
	}
	return errors.New(said)
}
