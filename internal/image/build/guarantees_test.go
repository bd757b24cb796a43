package build_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/caulk-project/caulk/internal/image/build"
	"github.com/caulk-project/caulk/internal/image/imagetest"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// get is a shell function that prints what a server on loopback answers, through the proxy with a second argument.
const get = `get() { (
	to=${2:-$1}; to=${to#http://}; exec 3<>/dev/tcp/${to%:*}/${to##*:}
	printf 'GET http://%s%s HTTP/1.0\r\nHost: %s\r\n\r\n' "$1" "$path" "$1" >&3; cat <&3
) 2>&1; }; path=/
`

func TestABuildHasNoLoginNoOtherHostAndLeavesNothing(t *testing.T) {
	atEachLevel(t, func(l *lab) {
		var strayed atomic.Bool
		listed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
		defer listed.Close()
		unlisted := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
		defer unlisted.Close()
		l.allow(listed.Listener.Addr().String())
		l.Presets.Base.Env = []string{"TOOL_URL=only-while-building"}
		l.push("library/unnamed:latest", l.system("", "other"))
		files := l.source(fmt.Sprintf(`FROM small
RUN <<END
%s{
	get %s
	get %[3]s; get %[3]s $http_proxy
	get %[4]s; get %[4]s $http_proxy
	path=/v2/library/unnamed/manifests/latest; get %[5]s
	export; cat /proc/*/cmdline /proc/*/environ /run/.containerenv /dev/shm/.caulk/*
} 2>&1 || true
END
`, get, listed.Listener.Addr(), unlisted.Listener.Addr(), l.registry.Address, strings.TrimPrefix(sandbox.HandlerURL, "http://")))
		built := l.build(files, plain, nil)

		seen := l.log.String()
		if strayed.Load() || !strings.Contains(seen, "reached") || strings.Count(seen, "403 Forbidden") != 2 || !strings.Contains(seen, "404 Not Found") || !strings.Contains(seen, "only-while-building") {
			l.Errorf("the build saw %s", seen)
		}
		if strings.Contains(seen, password) || strings.Contains(seen, base64.StdEncoding.EncodeToString([]byte("builder:"+password))) {
			l.Error("the build saw the registry's login")
		}
		settings, err := built.Image.RawConfigFile()
		must(l.T, err)
		for _, trace := range []string{"only-while-building", "_proxy=http", "authorities.pem", "/base0"} {
			if strings.Contains(string(settings), trace) {
				l.Errorf("the image keeps %q in %s", trace, settings)
			}
		}
		l.expect(built, map[string]string{"dev/shm/.caulk": ""})
		mounts, _ := os.ReadFile("/proc/self/mountinfo")
		live, _ := filepath.Glob(filepath.Join(l.Manager.Dir, "live", "*"))
		if len(live) > 0 || strings.Contains(string(mounts), l.Manager.Dir) {
			l.Errorf("%v or a mount is left", live)
		}
	})
}

func TestOnlyAnOfficialBaseOpensItsSourcesAndOnlyPublicOnes(t *testing.T) {
	l := newLab(t, sandbox.Container)
	scratch, err := imagetest.Build(nil, imagetest.Layer{Files: imagetest.Files{
		"etc/apt/sources.list.d/a.sources": "# http://comment.test/\nURIs: http://packages.test/debian http://" + l.registry.Address + "/\n",
	}})
	must(t, err)
	system := l.system("", "first")
	layers, err := system.Layers()
	must(t, err)
	img, err := mutate.AppendLayers(scratch, layers...)
	must(t, err)
	l.push("library/distribution:latest", img)
	l.push("someone/distribution:latest", img)
	// The guest gives an allowed name an address, and asks nobody. Port 9 of it is closed, so nothing is dialled.
	line := get + `for name in packages.test comment.test; do case $(get $name:9) in *refused*) echo $name ;; esac; done; get ` + l.registry.Address + " $http_proxy"
	for reference, want := range map[string]string{"distribution": "packages.test\nHTTP/1.0 403", "someone/distribution": "HTTP/1.0 403"} {
		files, recipe := build.Only(reference, "")
		if out, err := l.Probe(t.Context(), files, recipe, nil, line, &l.log); err != nil || !strings.HasPrefix(string(out), want) {
			t.Errorf("%s: got %q and %v, want %q\n%s", reference, out, err, want, &l.log)
		}
	}
}
