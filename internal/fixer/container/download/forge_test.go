package download

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	toolPath   = "example.com/acme/tool"
	dependency = "example.com/dep"
)

// specimen is a real Go program that links v1.0.0 of the dependency.
var specimen = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "specimen")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	_ = os.MkdirAll(filepath.Join(dir, "vendor", dependency), 0o755)
	for name, content := range map[string]string{
		"go.mod":                           "module " + toolPath + "\ngo 1.22\nrequire " + dependency + " v1.0.0\n",
		"main.go":                          "package main\nimport _ \"" + dependency + "\"\nfunc main() {}\n",
		"vendor/modules.txt":               "# " + dependency + " v1.0.0\n## explicit\n" + dependency + "\n",
		"vendor/" + dependency + "/dep.go": "package dep\n",
	} {
		_ = os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)
	}
	build := exec.Command("go", "build", "-mod=vendor", "-buildvcs=false", "-ldflags=-s -w", "-o", "tool")
	build.Dir, build.Env = dir, append(build.Environ(), "GOOS=linux", "GOWORK=off")
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	return os.ReadFile(filepath.Join(dir, "tool"))
})

// judge knows three advisories, by the dependency's minor version.
func judge(_ context.Context, packages []finding.Package) ([]finding.Finding, error) {
	var found []finding.Finding
	for _, p := range packages {
		for _, a := range [][3]string{{"A", "v1.0.0", "v1.1.0"}, {"B", "v1.0.0", "v1.2.0"}, {"C", "v1.3.0", "v1.4.0"}} {
			if p.Name == dependency && a[1] <= p.Version && p.Version < a[2] {
				found = append(found, finding.Finding{ID: a[0], Package: p.Name, Version: p.Version, FixedIn: a[2], Path: "Dockerfile"})
			}
		}
	}
	return found, nil
}

func findingsIn(file string) []finding.Finding {
	found, _ := judge(context.Background(), []finding.Package{{Name: dependency, Version: "v1.0.0"}})
	for i := range found {
		found[i].Image = &finding.InImage{Kind: finding.GoBinary, File: file, Program: toolPath, ProgramPath: toolPath, ProgramVersion: "(devel)"}
	}
	return found
}

// forge serves releases of the tool: by GitHub's and Gitea's APIs, as a directory index and as a module proxy.
type forge struct {
	*httptest.Server
	t *testing.T
	// releases gives each version's minor version of the dependency.
	releases map[string]int
	// manifests adds to a version's go.mod, and overrides answers for a path; an empty one is a 404.
	manifests, overrides map[string]string
	limited              bool
	downloads            []string
}

func newForge(t *testing.T, releases map[string]int) *forge {
	f := &forge{t: t, releases: releases, manifests: map[string]string{}, overrides: map[string]string{}}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

// RoundTrip sends every request to the test's server, whichever host it names.
func (f *forge) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Host, r.URL.Scheme, r.URL.Host = r.URL.Host, "http", f.Listener.Addr().String()
	return f.Client().Transport.RoundTrip(r)
}

func (f *forge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, version := path.Base(r.URL.Path), versionPattern().FindString(r.URL.Path)
	api, isAPI := strings.CutPrefix(r.URL.Path, "/api/v1/repos/acme/tool/releases")
	if strings.HasSuffix(r.Host, "github.com") {
		api, isAPI = strings.CutPrefix(r.Host+r.URL.Path, "api.github.com/repos/acme/tool/releases")
	}
	_, exists := f.releases[version]
	override, isOverridden := f.overrides[r.URL.Path]
	switch {
	case override == "hang up":
		panic(http.ErrAbortHandler)
	case isOverridden && override != "":
		fmt.Fprint(w, override)
	case isAPI && f.limited:
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.WriteHeader(http.StatusForbidden)
	case isAPI && api == "":
		f.list(w, r)
	case isAPI && exists:
		_ = json.NewEncoder(w).Encode(release{Tag: name, Assets: []attachment{{"checksums.txt"}, {"checksums.txt.sig"}}})
	case r.URL.Path == "/proxy/"+toolPath+"/@v/list", r.URL.Path == "/dist/":
		for version := range f.releases {
			fmt.Fprintf(w, map[string]string{"list": "v%[1]s\n", "dist": `<a href="/dist/%[1]s/">%[1]s</a>`}[name], version)
		}
	case isOverridden || !exists:
		http.NotFound(w, r)
	case path.Ext(name) == ".mod":
		fmt.Fprintf(w, "module %s\nrequire %s v1.%d.0\n%s\n", toolPath, dependency, f.releases[version], f.manifests[version])
	case name == "checksums.txt":
		for _, arch := range []string{"amd64", "arm64"} {
			fmt.Fprintf(w, "%x  tool-%s\n", sha256.Sum256(f.file(version, "tool-"+arch)), arch)
		}
	case regexp.MustCompile(`^(tool|other).*(amd64|x86_64|arm64|armv7|sparc)(\.[a-z.]+)?$`).MatchString(name) && !isCompanion(name):
		f.downloads = append(f.downloads, version+"/"+name)
		_, _ = w.Write(f.file(version, name))
	default:
		http.NotFound(w, r)
	}
}

// list answers newest first, in pages smaller than were asked for, as a server may.
func (f *forge) list(w http.ResponseWriter, r *http.Request) {
	const size = 4
	var all []release
	for _, version := range slices.Backward(slices.SortedFunc(maps.Keys(f.releases), compare)) {
		all = append(all, release{Tag: "v" + version, Prerelease: f.manifests[version] == "prerelease"})
	}
	page, _ := strconv.Atoi(r.URL.Query().Get("page"))
	if page*size < len(all) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.Path, page+1))
	}
	_ = json.NewEncoder(w).Encode(all[min(len(all), (page-1)*size):min(len(all), page*size)])
}

// file returns a release's file, packed as its name says.
func (f *forge) file(version, name string) []byte {
	program, err := specimen()
	if err != nil {
		f.t.Error(err)
	}
	stem := regexp.MustCompile(`(\.[a-z]+)*$`).ReplaceAllString(name, "")
	program = fmt.Append(bytes.ReplaceAll(program, []byte("\tv1.0.0\t"), fmt.Appendf(nil, "\tv1.%d.0\t", f.releases[version])), version, stem)
	if strings.HasPrefix(name, "other") {
		program = []byte(version + stem)
	}
	var out bytes.Buffer
	var packer io.WriteCloser
	switch path.Ext(name) {
	case ".zip":
		archive := zip.NewWriter(&out)
		member, _ := archive.CreateHeader(&zip.FileHeader{Name: "tool"})
		_, _ = member.Write(program)
		_ = archive.Close()
		return out.Bytes()
	case ".gz":
		packer, _ = gzip.NewWriterLevel(&out, gzip.NoCompression)
	case ".xz":
		packer, _ = xz.WriterConfig{DictCap: 4096}.NewWriter(&out)
	default:
		return program
	}
	archive := tar.NewWriter(packer)
	_ = archive.WriteHeader(&tar.Header{Name: "README"})
	_ = archive.WriteHeader(&tar.Header{Name: "tool-" + version + "/tool", Size: int64(len(program)), Mode: 0o755})
	_, _ = archive.Write(program)
	_, _ = archive.Close(), packer.Close()
	return out.Bytes()
}

// fill turns a template into a file for one version: {V}, {URL}, and {sha256 FILE} with the other kinds of sum.
func (f *forge) fill(template, version string) string {
	template = strings.NewReplacer("{V}", version, "{URL}", f.URL+"/acme/tool/releases/download", "{HOST}", f.URL).Replace(template)
	return regexp.MustCompile(`\{(sha|SHA|md)\d+ [^}]+}`).ReplaceAllStringFunc(template, func(call string) string {
		words := strings.Fields(strings.Trim(call, "{}"))
		data := f.file(append(words, version)[2], words[1])
		switch words[0] {
		case "md5":
			return fmt.Sprintf("%x", md5.Sum(data))
		case "sha1":
			return fmt.Sprintf("%x", sha1.Sum(data))
		case "sha512":
			return fmt.Sprintf("%x", sha512.Sum512(data))
		case "SHA256":
			return fmt.Sprintf("%X", sha256.Sum256(data))
		}
		return fmt.Sprintf("%x", sha256.Sum256(data))
	})
}

// subject takes templates of names and contents, in turn.
func (f *forge) subject(version string, files ...string) Subject {
	edits := tree.Edits{}
	for i := 0; i < len(files); i += 2 {
		edits[f.fill(files[i], version)] = tree.NewFile(tree.Regular, []byte(f.fill(files[i+1], version)))
	}
	all, _ := tree.Tree{}.With(edits)
	proxy, _ := url.Parse(f.URL + "/proxy")
	return Subject{
		Files: all, Path: "Dockerfile", Platform: "linux/amd64", Judge: judge, Web: &Web{Client: &http.Client{Transport: f}},
		Modules: gotool.Modules{Env: gotool.Env{ModCache: f.t.TempDir(), Proxies: []gotool.Proxy{{URL: proxy}}}, CacheDir: f.t.TempDir()},
	}
}

// plan returns the plan for /usr/bin/tool, and an outline of it.
func (f *forge) plan(s Subject) (fixer.Plan, string) {
	f.t.Helper()
	plan, err := Plan(f.t.Context(), s, findingsIn("usr/bin/tool"))
	if err != nil {
		f.t.Fatal(err)
	}
	var outline []string
	for _, bump := range slices.Concat(plan.Proposals...) {
		outline = append(outline, fmt.Sprint(bump.To, " ", bump.Clears))
	}
	for _, left := range plan.Unfixable {
		outline = append(outline, left.ID+": "+left.Reason)
	}
	return plan, strings.Join(outline, "; ")
}
