package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/image/imagetest"
)

// fleetServers is a registry and a Gitea that only have what a survey reads, since filling real
// ones would take an hour. Each image is one base and a small layer. Clones are served by real git.
type fleetServers struct {
	*httptest.Server
	host           string
	names          []string
	blobs          map[string][]byte
	manifests      map[string][]byte
	pulled, writes atomic.Int64
}

func (b *bench) startFleetServers(size int, base v1.Image) (*fleetServers, error) {
	dir, err := os.MkdirTemp(b.scratch, "repository-")
	if err != nil {
		return nil, err
	}
	err = disk.Write(filepath.Join(dir, "package-lock.json"), []byte(`{"lockfileVersion": 3, "packages": {"": {}, "node_modules/example": {"version": "1.0.0"}}}`))
	made, gitErr := execute(dir, nil, false, "sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first && git rev-parse HEAD")
	program, findErr := exec.LookPath("git")
	if err = errors.Join(err, gitErr, findErr); err != nil {
		return nil, err
	}
	s, routes := &fleetServers{blobs: map[string][]byte{}, manifests: map[string][]byte{}}, http.NewServeMux()
	s.routeRegistry(routes)
	s.routeForge(routes, strings.TrimSpace(string(made.stdout)), &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}})
	s.Server = httptest.NewUnstartedServer(routes)
	s.host = s.Listener.Addr().String()
	for i := 0; i < size && err == nil; i++ {
		s.names = append(s.names, fmt.Sprintf("acme/app%05d", i))
		err = s.addImage(s.names[i], base)
	}
	s.Start()
	return s, err
}

func (s *fleetServers) addImage(name string, base v1.Image) error {
	img, err := imagetest.Build(base, imagetest.Layer{Instruction: "COPY . /app", Files: imagetest.Files{"app/name": name}})
	if err == nil {
		img, err = mutate.Config(img, v1.Config{Labels: map[string]string{"org.opencontainers.image.source": "http://" + s.host + "/" + name}})
	}
	if err != nil {
		return err
	}
	layers, layersErr := img.Layers()
	settings, settingsErr := img.RawConfigFile()
	s.manifests[name], err = img.RawManifest()
	s.blobs[digestOf(settings)] = settings
	for _, layer := range layers {
		if digest, _ := layer.Digest(); s.blobs[digest.String()] == nil && err == nil {
			var content io.ReadCloser
			if content, err = layer.Compressed(); err == nil {
				s.blobs[digest.String()], err = io.ReadAll(content)
			}
		}
	}
	return errors.Join(layersErr, settingsErr, err)
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

func (s *fleetServers) routeRegistry(routes *http.ServeMux) {
	routes.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /v2/_catalog", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string][]string{"repositories": s.names})
	})
	routes.HandleFunc("GET /v2/acme/{name}/tags/list", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"tags": ["0.9.0", "1.0.0"]}`) })
	routes.HandleFunc("GET /v2/acme/{name}/manifests/{reference}", func(w http.ResponseWriter, r *http.Request) {
		manifest := s.manifests["acme/"+r.PathValue("name")]
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		w.Header().Set("Docker-Content-Digest", digestOf(manifest))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(manifest))
	})
	routes.HandleFunc("GET /v2/acme/{name}/blobs/{digest}", func(w http.ResponseWriter, r *http.Request) {
		s.pulled.Add(1)
		_, _ = w.Write(s.blobs[r.PathValue("digest")])
	})
}

func (s *fleetServers) routeForge(routes *http.ServeMux, head string, git http.Handler) {
	describe := func(name string) string { return fmt.Sprintf(`{"full_name": %q, "default_branch": "main"}`, name) }
	routes.HandleFunc("GET /api/v1/orgs/acme/repos", func(w http.ResponseWriter, r *http.Request) {
		const pageSize = 50
		page, _ := strconv.Atoi(r.FormValue("page"))
		var listed []string
		for _, name := range s.names[min((page-1)*pageSize, len(s.names)):min(page*pageSize, len(s.names))] {
			listed = append(listed, describe(name))
		}
		if w.Header().Set("X-Total-Count", strconv.Itoa(len(s.names))); page*pageSize < len(s.names) {
			w.Header().Set("Link", fmt.Sprintf(`<%s%s?page=%d>; rel="next"`, s.URL, r.URL.Path, page+1))
		}
		fmt.Fprintf(w, "[%s]", strings.Join(listed, ","))
	})
	routes.HandleFunc("GET /api/v1/repos/acme/{name}", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, describe("acme/"+r.PathValue("name"))) })
	routes.HandleFunc("GET /api/v1/repos/acme/{name}/branches/main", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"commit": {"id": %q}}`, head) })
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_, rest, isGit := strings.Cut(r.URL.Path, ".git/")
		if r.Method != http.MethodGet && rest != "git-upload-pack" {
			s.writes.Add(1)
		}
		if r.URL.Path = "/.git/" + rest; isGit {
			git.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	})
}
