package image

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/text"
)

// Served answers a sandbox's Docker daemon in every registry's name. It can only be read, and keeps the logins to itself.
//
// A name that is pulled reaches its registry, and so could carry data out. Hence only some may be.
type Served struct {
	Registries Registries
	// Patterns admit every tag of some repositories. Docker's library is always admitted.
	Patterns []string
	// Exact admits single references.
	Exact []string
	// Other takes the requests that are for no registry.
	Other http.Handler

	// parts are the manifests and blobs that served manifests name, by "REPOSITORY@DIGEST".
	parts sync.Map
}

var registryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

func (s *Served) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	match := registryPath.FindStringSubmatch(r.URL.Path)
	switch {
	case !strings.HasPrefix(r.URL.Path, "/v2/"):
		s.Other.ServeHTTP(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		s.refuse(w, r.URL.Host, "a sandbox cannot push an image")
	case match == nil:
		w.Header().Set("Docker-Distribution-API-Version", "registry/2.0") // it asks whether there is a registry
	default:
		separator := map[bool]string{true: "@", false: ":"}[strings.Contains(match[3], ":")]
		reference, err := parseReference(registryAt(r.URL.Host) + "/" + match[1] + separator + match[3])
		if err != nil {
			answerError(w, http.StatusBadRequest, "NAME_INVALID", err)
		} else if err := s.serve(w, r, reference, match[2] == "blobs"); errors.Is(err, ErrNotFound) {
			answerError(w, http.StatusNotFound, "MANIFEST_UNKNOWN", err)
		} else if err != nil {
			answerError(w, http.StatusBadRequest, "UNSUPPORTED", err) // a daemon shows its words, and does not try again
		}
	}
}

// registryAt undoes a daemon's asking another host of the default registry's domain.
func registryAt(host string) string {
	if _, domain, _ := strings.Cut(name.DefaultRegistry, "."); strings.HasSuffix(host, "."+domain) {
		return name.DefaultRegistry
	}
	return host
}

func answerError(w http.ResponseWriter, status int, code string, err error) {
	type problem struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string][]problem{"errors": {{code, err.Error()}}})
}

func (s *Served) refuse(w http.ResponseWriter, what, reason string) {
	decision := egress.Decision{Destination: text.Shorten(text.Line(what), 200), Reason: reason}
	if s.Registries.LogEgress != nil {
		s.Registries.LogEgress(decision)
	}
	answerError(w, http.StatusBadRequest, "UNSUPPORTED", egress.Refusal{Decision: decision}) // "denied" would be shown as a missing login
}

// familiar returns a repository's name as people write it.
func familiar(repository name.Repository) string {
	return strings.TrimPrefix(repository.Name(), name.DefaultRegistry+"/")
}

func (s *Served) admits(reference name.Reference) bool {
	written := familiar(reference.Context())
	return path.Dir(written) == "library" && reference.Context().RegistryStr() == name.DefaultRegistry ||
		slices.ContainsFunc(s.Patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, written) }) ||
		slices.ContainsFunc(s.Exact, func(exact string) bool {
			named, err := parseReference(exact)
			return err == nil && named.Context().Name() == reference.Context().Name() && named.Identifier() == reference.Identifier()
		})
}

func (s *Served) serve(w http.ResponseWriter, r *http.Request, reference name.Reference, isBlob bool) error {
	part, isPart := s.parts.Load(reference.Name())
	if !isPart && (isBlob || !s.admits(reference)) {
		s.refuse(w, reference.Name(), fmt.Sprintf("no Dockerfile of the repository names that image; to allow it, list %s under microvm.images", familiar(reference.Context())))
		return nil
	}
	registries := s.Registries
	if slices.ContainsFunc(s.Patterns, func(pattern string) bool { return strings.HasPrefix(pattern, reference.Context().RegistryStr()+"/") }) {
		registries = registries.Naming(reference.Name()) // the operator wrote that registry down
	}
	session, err := registries.connect(reference.Context())
	if err != nil {
		return err
	}
	defer session.close()
	if isBlob {
		return s.serveBlob(w, r, session, part.(v1.Descriptor))
	}
	found, err := session.get(r.Context(), reference)
	if err != nil {
		return explainPull(err)
	}
	var named struct {
		Config            v1.Descriptor
		Layers, Manifests []v1.Descriptor
	}
	_ = json.Unmarshal(found.Manifest, &named) // the daemon judges it
	for _, d := range slices.Concat(named.Layers, named.Manifests, []v1.Descriptor{named.Config, found.Descriptor}) {
		s.parts.Store(reference.Context().Digest(d.Digest.String()).Name(), d)
	}
	send(w, r, found.Descriptor, bytes.NewReader(found.Manifest))
	return nil
}

func (s *Served) serveBlob(w http.ResponseWriter, r *http.Request, session session, d v1.Descriptor) error {
	blobs := session.blobs(r.Context())
	if s.Registries.BlobCache != "" {
		blobs = blobs.keptIn(s.Registries.BlobCache)
	}
	content, err := blobs(d)
	if err != nil {
		return err
	}
	defer content.Close()
	send(w, r, d, content)
	return nil
}

func send(w http.ResponseWriter, r *http.Request, d v1.Descriptor, content io.Reader) {
	w.Header().Set("Content-Type", cmp.Or(string(d.MediaType), "application/octet-stream"))
	w.Header().Set("Content-Length", strconv.FormatInt(d.Size, 10))
	w.Header().Set("Docker-Content-Digest", d.Digest.String())
	if r.Method == http.MethodHead {
		return
	}
	if _, err := io.Copy(w, content); err != nil {
		panic(http.ErrAbortHandler) // a cut layer must not look whole
	}
}
