package build

import (
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/caulk-project/caulk/internal/sandbox"
)

// modules is a Go proxy for what a fix has downloaded and checked. It spares a
// build the downloads, and gives it private modules without their git host.
type modules struct {
	cache string
	// private are the patterns of modules that no other proxy may be asked for.
	private string
}

const (
	modulesPath = "/go/"
	// goCache and goDownloads are where package gobox has go keep modules.
	goCache, goDownloads = "go", "mod/cache/download"
)

// ahead returns env with this proxy before the others, if env has any.
func (m *modules) ahead(env []string) []string {
	valueOf := func(name string) string {
		for _, entry := range slices.Backward(env) {
			if value, found := strings.CutPrefix(entry, name+"="); found {
				return value
			}
		}
		return ""
	}
	proxies := valueOf("GOPROXY")
	if proxies == "" {
		return env
	}
	m.private = valueOf("GONOPROXY")
	replaced := func(entry string) bool {
		return strings.HasPrefix(entry, "GOPROXY=") || strings.HasPrefix(entry, "GONOPROXY=")
	}
	env = append(slices.DeleteFunc(slices.Clone(env), replaced), "GOPROXY="+sandbox.HandlerURL+modulesPath+","+proxies)
	if m.private != "" {
		env = append(env, "GONOPROXY=none")
	}
	return env
}

func (m *modules) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, modulesPath)
	// A list of versions would hold only those that were downloaded.
	if strings.Contains(name, "/@v/") && slices.Contains([]string{".info", ".mod", ".zip"}, path.Ext(name)) && m.send(w, name) {
		return
	}
	escaped, _, _ := strings.Cut(name, "/@")
	if wanted, _ := module.UnescapePath(escaped); module.MatchPrefixPatterns(m.private, wanted) {
		// Any status but 404 and 410 keeps go from asking the next proxy.
		http.Error(w, "a build gets only the private modules that `caulk fix` has downloaded for a go.mod", http.StatusForbidden)
		return
	}
	http.NotFound(w, r)
}

func (m *modules) send(w io.Writer, name string) bool {
	file, err := os.OpenInRoot(m.cache, path.Join(goDownloads, path.Join("/", name)))
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return false
	}
	_, _ = io.Copy(w, file) // go checks what it gets
	return true
}
