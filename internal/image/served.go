package image

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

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

	// Room is the most bytes that may be pulled in all.
	Room int64
	// Quota, if it is set, is asked before a registry is asked for a manifest.
	Quota func() error

	mu sync.Mutex
	// manifests are by reference. Each is fetched once, so that repeating a pull tells its registry nothing.
	manifests map[string]*remote.Descriptor
	// parts are the manifests and blobs that those name, by "REPOSITORY@DIGEST".
	parts map[string]part
	used  int64
}

type part struct {
	v1.Descriptor
	// charged means that it has been counted against the Room.
	charged bool
}

// What a sandbox can make the host keep in memory.
const (
	mostManifests     = 256
	mostParts         = 20_000
	mostManifestBytes = 1 << 20
)

var registryPath = text.Pattern(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

func (s *Served) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	match := registryPath().FindStringSubmatch(r.URL.Path)
	switch {
	case !strings.HasPrefix(r.URL.Path, "/v2/"):
		s.Other.ServeHTTP(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		s.refuse(w, r.URL.Host, "a sandbox cannot push an image")
	case match != nil && path.Clean("/"+match[1]) != "/"+match[1]: // it would match one pattern, and name another repository
		answerError(w, http.StatusBadRequest, "NAME_INVALID", errors.New("that is no repository's name"))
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
	s.mu.Lock()
	known, isPart := s.parts[reference.Name()]
	s.mu.Unlock()
	switch {
	case !isPart && (isBlob || !s.admits(reference)):
		s.refuse(w, reference.Name(), fmt.Sprintf("no Dockerfile of the repository names that image; to allow it, list %s under microvm.images", familiar(reference.Context())))
		return nil
	case isBlob:
		return s.serveBlob(w, r, reference, known.Descriptor)
	}
	found, err := s.manifest(r.Context(), reference)
	if err == nil {
		send(w, r, found.Descriptor, bytes.NewReader(found.Manifest))
	}
	return err
}

func (s *Served) connect(reference name.Reference) (session, error) {
	registries := s.Registries
	if slices.ContainsFunc(s.Patterns, func(pattern string) bool { return strings.HasPrefix(pattern, reference.Context().RegistryStr()+"/") }) {
		registries = registries.Naming(reference.Name()) // the operator wrote that registry down
	}
	return registries.connect(reference.Context())
}

func (s *Served) manifest(ctx context.Context, reference name.Reference) (*remote.Descriptor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.manifests == nil {
		s.manifests, s.parts = map[string]*remote.Descriptor{}, map[string]part{}
	}
	if known := s.manifests[reference.Name()]; known != nil {
		return known, nil
	}
	if s.Quota != nil {
		if err := s.Quota(); err != nil {
			return nil, err
		}
	}
	session, err := s.connect(reference)
	if err != nil {
		return nil, err
	}
	defer session.close()
	found, err := session.get(ctx, reference)
	if err != nil {
		return nil, explainPull(err)
	}
	var named struct {
		Config            v1.Descriptor
		Layers, Manifests []v1.Descriptor
	}
	if len(found.Manifest) <= mostManifestBytes {
		_ = json.Unmarshal(found.Manifest, &named) // the daemon judges it
	}
	if len(found.Manifest) > mostManifestBytes || len(s.manifests) >= mostManifests || len(s.parts)+len(named.Layers)+len(named.Manifests) > mostParts {
		return nil, errors.New("the image's manifest is too large, or this sandbox has pulled too many")
	}
	s.manifests[reference.Name()], s.manifests[reference.Context().Digest(found.Digest.String()).Name()] = found, found
	for _, d := range slices.Concat(named.Layers, named.Manifests, []v1.Descriptor{named.Config, found.Descriptor}) {
		if key := reference.Context().Digest(d.Digest.String()).Name(); s.parts[key].Size == 0 && d.Size >= 0 {
			s.parts[key] = part{Descriptor: v1.Descriptor{Digest: d.Digest, Size: d.Size}}
		}
	}
	return found, nil
}

// charge counts a blob once, before the host keeps it.
func (s *Served) charge(key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.parts[key]; !p.charged && p.Size > s.Room-s.used {
		return errors.New("the images would be larger than the sandbox's disk; raise limits.disk")
	} else if !p.charged {
		s.parts[key], s.used = part{p.Descriptor, true}, s.used+p.Size
	}
	return nil
}

func (s *Served) serveBlob(w http.ResponseWriter, r *http.Request, reference name.Reference, d v1.Descriptor) error {
	if r.Method == http.MethodHead {
		send(w, r, d, nil)
		return nil
	}
	if err := s.charge(reference.Name()); err != nil {
		return err
	}
	session, err := s.connect(reference)
	if err != nil {
		return err
	}
	defer session.close()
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
