package build

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// registryAddress is where buildah finds the bases.
var registryAddress = strings.TrimPrefix(sandbox.HandlerURL, "http://")

// base is an image that the Dockerfile names.
type base struct {
	image.Image
	reference, platform string
	// local is its name for buildah.
	local    string
	settings *v1.ConfigFile
}

// bases are a registry that has just a build's images, and can only be read.
type bases struct {
	all []*base
	// digests are by reference, and mentions by instruction and reference.
	digests  map[string]string
	mentions map[mention]*base

	mu      sync.Mutex
	failure error
}

type mention struct {
	in        *dockerfile.Instruction
	reference string
}

func (b *bases) open(ctx context.Context, registries image.Registries, p *plan, pins map[string]string) error {
	images, err := p.file.Images(p.Target)
	if err != nil {
		return err
	}
	b.digests, b.mentions = map[string]string{}, map[mention]*base{}
	for _, named := range images {
		reference, platform := named.Ref.String(), cmp.Or(named.Platform, p.Platform)
		i := slices.IndexFunc(b.all, func(have *base) bool { return have.reference == reference && have.platform == platform })
		if i < 0 {
			i = len(b.all)
			if err := b.add(ctx, registries, reference, platform, cmp.Or(b.digests[reference], pins[reference])); err != nil {
				return fmt.Errorf("line %d: %w", named.Line, err)
			}
		}
		b.mentions[mention{named.Instruction, reference}] = b.all[i]
	}
	return nil
}

func (b *bases) add(ctx context.Context, registries image.Registries, reference, platform, pin string) error {
	wanted := reference
	if pin != "" && !strings.Contains(reference, "@") {
		wanted += "@" + pin
	}
	img, err := registries.Open(ctx, wanted, platform)
	if err != nil {
		return err
	}
	added := &base{Image: img, reference: reference, platform: platform, local: fmt.Sprintf("%s/base%d", registryAddress, len(b.all))}
	b.all = append(b.all, added)
	if added.settings, err = img.ConfigFile(); err != nil {
		return err
	}
	digest, err := img.Digest()
	b.digests[reference] = cmp.Or(img.IndexDigest, digest.String())
	return err
}

// under returns the image that a stage's layers lie on, or nil for scratch.
func (b *bases) under(stage *dockerfile.Stage) *base {
	first := stage.Lineage()[0]
	return b.mentions[mention{first.Instructions[0], first.Base.String()}]
}

func (b *bases) close() {
	for _, base := range b.all {
		base.Close()
	}
}

// pullFailure returns what kept the host from serving a layer.
func (b *bases) pullFailure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failure
}

func (b *bases) handler() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	for i, base := range b.all {
		prefix := "GET /v2/base" + strconv.Itoa(i)
		mux.HandleFunc(prefix+"/manifests/{reference}", base.serveManifest)
		mux.HandleFunc(prefix+"/blobs/{digest}", func(w http.ResponseWriter, r *http.Request) {
			if err := base.serveBlob(w, r); err != nil && r.Context().Err() == nil {
				b.mu.Lock()
				defer b.mu.Unlock()
				b.failure = fmt.Errorf("image %s: %w", base.reference, err)
				panic(http.ErrAbortHandler) // a cut layer must not look whole
			}
		})
	}
	return mux
}

// serveManifest has one answer, for a tag and for the digest that a client then asks for.
func (b *base) serveManifest(w http.ResponseWriter, _ *http.Request) {
	manifest, _ := b.RawManifest() // both were read as it was opened
	kind, _ := b.MediaType()
	w.Header().Set("Content-Type", string(kind))
	_, _ = w.Write(manifest)
}

// serveBlob returns only failures to read. Those to write are the sandbox's business.
func (b *base) serveBlob(w http.ResponseWriter, r *http.Request) error {
	digest, _ := v1.NewHash(r.PathValue("digest"))
	layer, err := b.LayerByDigest(digest)
	if err != nil {
		http.NotFound(w, r)
		return nil
	}
	content, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(lenient{w}, content)
	return err
}

type lenient struct{ to io.Writer }

func (l lenient) Write(p []byte) (int, error) {
	_, _ = l.to.Write(p)
	return len(p), nil
}
