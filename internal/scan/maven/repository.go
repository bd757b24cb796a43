package maven

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxPOMBytes = 16 << 20
	maxPOMs     = 50_000
	maxFetches  = 16
	cacheFormat = "poms-1"
)

// ErrNotServed means that every repository answered, and none has the file.
var ErrNotServed = errors.New("none of your repositories serves it; add the one that does to ~/.m2/settings.xml")

// Repository reads the operator's repositories, and remembers what they said.
type Repository struct {
	reader Reader
	slots  chan struct{}

	mu    sync.Mutex
	files map[string]func() (*Element, error)
	// down keeps a network that fails from being waited for once for each file.
	down error
}

// Open returns a repository that asks nothing until it must.
func (r Reader) Open() *Repository {
	return &Repository{reader: r, slots: make(chan struct{}, maxFetches), files: map[string]func() (*Element, error){}}
}

// Versions returns the published versions of an artifact, the lowest first.
func (r *Repository) Versions(ctx context.Context, name string) ([]string, error) {
	dir, ok := folder(name)
	if !ok {
		return nil, fmt.Errorf("%q is not the name of an artifact", name)
	}
	metadata, err := r.file(ctx, dir+"/maven-metadata.xml")
	var versions []string
	for _, version := range metadata.All("versioning", "versions") {
		if isPlain(version.Text()) {
			versions = append(versions, version.Text())
		}
	}
	slices.SortFunc(versions, Compare)
	return slices.Compact(versions), err
}

func (r *Repository) pom(ctx context.Context, c Coordinates) (*Element, error) {
	dir, ok := folder(c.Name)
	if !ok || !isPlain(c.Version) {
		return nil, errors.New("its name or version is missing, or has a property that is not defined; define it")
	}
	stamped := c.Version
	if release, isSnapshot := strings.CutSuffix(c.Version, "-SNAPSHOT"); isSnapshot {
		metadata, _ := r.file(ctx, path.Join(dir, c.Version, "maven-metadata.xml"))
		if s := metadata.Child("versioning", "snapshot"); isPlain(s.Text("timestamp")) && isPlain(s.Text("buildNumber")) {
			stamped = release + "-" + s.Text("timestamp") + "-" + s.Text("buildNumber")
		}
	}
	return r.file(ctx, path.Join(dir, c.Version, path.Base(dir)+"-"+stamped+".pom"))
}

func (r *Repository) file(ctx context.Context, name string) (*Element, error) {
	r.mu.Lock()
	if r.files[name] == nil && len(r.files) < maxPOMs {
		r.files[name] = sync.OnceValues(func() (*Element, error) { return r.load(ctx, name) })
	}
	load := r.files[name]
	r.mu.Unlock()
	if load == nil {
		return nil, fmt.Errorf("more than %d POMs are needed; scan a smaller directory", maxPOMs)
	}
	return load()
}

// load trusts the cache for releases, which never change, and offline for anything.
func (r *Repository) load(ctx context.Context, name string) (*Element, error) {
	r.slots <- struct{}{}
	defer func() { <-r.slots }()
	cached := filepath.Join(r.reader.CacheDir, cacheFormat, filepath.FromSlash(name))
	var kept *Element
	if data, err := os.ReadFile(cached); err == nil && r.reader.CacheDir != "" {
		if root, problem := parseXML("", data); problem == nil {
			kept = root
		}
	}
	if kept != nil && preset.IsMavenRelease(name) {
		return kept, nil
	}
	data, err := r.fetch(ctx, name)
	if kept != nil && fault.IsOffline(err) {
		return kept, nil
	} else if err != nil {
		return nil, err
	}
	root, problem := parseXML("", data)
	if problem != nil || !slices.Contains([]string{"project", "model", "metadata"}, root.Name) {
		return nil, errors.New("the repository's answer is not Maven's XML; check its address in settings.xml")
	}
	if r.reader.CacheDir != "" && os.MkdirAll(filepath.Dir(cached), 0o700) == nil {
		_ = disk.Write(cached, data) // it can be fetched again
	}
	return root, nil
}

func (r *Repository) fetch(ctx context.Context, name string) ([]byte, error) {
	r.mu.Lock()
	down := r.down
	r.mu.Unlock()
	if down != nil {
		return nil, down
	}
	access, client, err := r.reader.Presets.Client(ctx, "maven")
	if err != nil {
		return nil, r.giveUp(err)
	}
	for _, repository := range access.MavenRepositories() {
		data, err := get(ctx, client, repository.JoinPath(name))
		if err != nil && !errors.Is(err, ErrNotServed) {
			data, err = get(ctx, client, repository.JoinPath(name))
		}
		if err == nil {
			return text.Decode(data), nil
		} else if !errors.Is(err, ErrNotServed) {
			return nil, r.giveUp(fmt.Errorf("asking %s: %w; check the network and Maven's settings.xml", repository.Host, err))
		}
	}
	return nil, ErrNotServed
}

// Published returns when a version's POM was last modified in the first repository that has it, or the zero time.
func (r *Repository) Published(ctx context.Context, name, version string) (time.Time, error) {
	access, client, err := r.reader.Presets.Client(ctx, "maven")
	if err != nil {
		return time.Time{}, err
	}
	group, artifact, _ := strings.Cut(name, ":")
	for _, repository := range access.MavenRepositories() {
		pom := repository.JoinPath(strings.ReplaceAll(group, ".", "/"), artifact, version, artifact+"-"+version+".pom")
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, pom.String(), nil)
		if err != nil {
			return time.Time{}, err
		}
		response, err := client.Do(request)
		if err != nil {
			return time.Time{}, fmt.Errorf("asking %s: %w", repository.Host, secret.WithoutURL(err))
		}
		if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
			at, _ := http.ParseTime(response.Header.Get("Last-Modified"))
			return at, nil
		}
	}
	return time.Time{}, nil
}

func (r *Repository) giveUp(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = err
	return err
}

// Failure returns what made the repositories unreachable, if anything did.
func (r *Repository) Failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.down
}

func get(ctx context.Context, client *http.Client, u *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, secret.WithoutURL(err)
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return io.ReadAll(io.LimitReader(response.Body, maxPOMBytes)) // one that is cut does not parse, which is no outage
	case http.StatusNotFound, http.StatusGone, http.StatusForbidden:
		return nil, ErrNotServed
	}
	return nil, fmt.Errorf("status %d", response.StatusCode)
}
