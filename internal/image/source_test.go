package image_test

import (
	"errors"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/image/imagetest"
)

func TestProvenanceNamesTheSource(t *testing.T) {
	registry := imagetest.StartFor(t, "")
	img, err := imagetest.Build(nil, imagetest.Layer{Files: imagetest.Files{"a": "b"}})
	if err != nil {
		t.Fatal(err)
	}
	digest, _ := img.Digest()
	for predicate, want := range map[string]string{
		`{"metadata": {"https://mobyproject.org/buildkit@v1#metadata": {"vcs": {"source": "git@example.com:acme/a.git"}}}}`: "git@example.com:acme/a.git",
		`{"invocation": {"configSource": {"uri": "git+https://example.com/acme/b@refs/heads/main"}}}`:                       "https://example.com/acme/b",
		`{"buildDefinition": {"externalParameters": {"configSource": {"uri": "https://example.com/acme/c.git#main"}}}}`:     "https://example.com/acme/c.git#main",
		`{"invocation": 5}`: "",
	} {
		attestation, err := mutate.Append(mutate.MediaType(empty.Image, types.OCIManifestSchema1), mutate.Addendum{
			Layer:       static.NewLayer([]byte(`{"predicate": `+predicate+`}`), "application/vnd.in-toto+json"),
			Annotations: map[string]string{"in-toto.io/predicate-type": "https://slsa.dev/provenance/v0.2"},
		})
		name, pushErr := registry.Push("app:1", mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: img}, mutate.IndexAddendum{Add: attestation, Descriptor: v1.Descriptor{
			Annotations: map[string]string{"vnd.docker.reference.type": "attestation-manifest", "vnd.docker.reference.digest": digest.String()},
		}}))
		registries := image.Registries{}.Naming(name)
		opened, openErr := registries.Open(t.Context(), name, "")
		if err := errors.Join(err, pushErr, openErr); err != nil {
			t.Fatal(err)
		}
		if got := registries.Provenance(t.Context(), opened); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		opened.Close()
	}
}
