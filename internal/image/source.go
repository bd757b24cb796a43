package image

import (
	"bytes"
	"context"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/tidwall/gjson"
)

// Labelled returns the addresses that the image's annotations and labels give for its source.
func (i Image) Labelled() []string {
	manifest, manifestErr := i.Manifest()
	settings, err := i.ConfigFile()
	if manifestErr != nil || err != nil {
		return nil
	}
	var addresses []string
	for _, said := range []map[string]string{manifest.Annotations, settings.Config.Labels} {
		for _, key := range []string{"org.opencontainers.image.source", "org.label-schema.vcs-url"} {
			if said[key] != "" {
				addresses = append(addresses, said[key])
			}
		}
	}
	return addresses
}

// provenancePaths are where SLSA 0.2 and 1 statements, as BuildKit and GitHub write them, name the source.
var provenancePaths = []string{
	`predicate.metadata.https://mobyproject\.org/buildkit\@v1\#metadata.vcs.source`, "predicate.invocation.configSource.uri",
	"predicate.runDetails.metadata.buildkit_metadata.vcs.source", "predicate.buildDefinition.externalParameters.configSource.uri",
	"predicate.buildDefinition.externalParameters.workflow.repository",
}

// Provenance returns the source that an attestation in an image's index names, or "". No signature is checked.
func (r Registries) Provenance(ctx context.Context, img Image) string {
	reference, referenceErr := parseReference(img.Name)
	digest, err := img.Digest()
	if img.IndexDigest == "" || referenceErr != nil || err != nil {
		return ""
	}
	s, err := r.connect(reference.Context())
	if err != nil {
		return ""
	}
	defer s.close()
	top, err := s.Get(ctx, s.repository.Digest(img.IndexDigest))
	if err != nil {
		return ""
	}
	index, err := v1.ParseIndexManifest(bytes.NewReader(top.Manifest))
	if err != nil {
		return ""
	}
	for _, entry := range index.Manifests {
		if entry.Annotations["vnd.docker.reference.digest"] == digest.String() {
			return s.attestedSource(ctx, entry)
		}
	}
	return ""
}

func (s session) attestedSource(ctx context.Context, attestation v1.Descriptor) string {
	raw, _ := s.manifests(ctx).readJSON(attestation) // then it does not parse
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return ""
	}
	for _, layer := range manifest.Layers {
		if strings.HasPrefix(layer.Annotations["in-toto.io/predicate-type"], "https://slsa.dev/provenance/") {
			statement, _ := s.blobs(ctx).readJSON(layer)
			return sourceIn(statement)
		}
	}
	return ""
}

func sourceIn(statement []byte) string {
	for _, found := range gjson.GetManyBytes(statement, provenancePaths...) {
		if address := strings.TrimPrefix(found.Str, "git+"); address != "" {
			address, _, _ = strings.Cut(address, "@refs/")
			return address
		}
	}
	return ""
}
