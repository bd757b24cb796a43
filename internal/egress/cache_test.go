package egress

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func TestOnlyWholeImmutableFilesAreKept(t *testing.T) {
	var asked atomic.Int64
	origin := serverFor(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		w.Header().Set("Content-Type", "application/java-archive")
		switch r.URL.Path {
		case "/repo/missing.jar":
			w.WriteHeader(http.StatusNotFound)
		case "/repo/cut.jar":
			w.Header().Set("Content-Length", "100")
		case "/repo/sign-in.jar":
			w.Header().Set("Content-Type", "text/html")
		case "/repo/huge.jar":
			fmt.Fprint(w, strings.Repeat("x", 200))
		}
		fmt.Fprint(w, "content")
	})
	relay := Relay{Name: "test", URL: mustURL(origin + "/repo"), Immutable: func(name string) bool { return strings.HasSuffix(name, ".jar") }}
	dir := t.TempDir()
	// Each read has a gate of its own, as each sandbox has.
	read := func(method, name, token string) (answer string, fetched bool) {
		relay.Credential = bearer(token)
		g := guestOf(t, Policy{Relays: []Relay{relay}, CacheDir: dir})
		g.cache.limit = 800
		before := asked.Load()
		response := g.ask(method, relay.Address()+name)
		g.Close()
		return response, asked.Load() > before
	}
	read("HEAD", "/lib.jar", token)
	for name, kept := range map[string]bool{"/lib.jar": true, "/metadata.xml": false, "/missing.jar": false, "/cut.jar": false, "/sign-in.jar": false, "/huge.jar": false} {
		first, _ := read("GET", name, token)
		again, fetched := read("GET", name, token)
		whole := strings.HasSuffix(first, "200 content") && strings.HasSuffix(again, "200 content") && strings.Contains(again, "java-archive")
		if fetched == kept || kept && !whole {
			t.Errorf("%s gave %s, then %s; fetched again: %t", name, first, again, fetched)
		}
	}
	if _, fetched := read("GET", "/lib.jar", "another-login"); !fetched {
		t.Error("one login got another's file")
	}
	for i := range 40 {
		read("GET", fmt.Sprintf("/%d.jar", i), token)
	}
	if files, _ := os.ReadDir(dir + "/" + cacheFormat); len(files) != 800/len("application/java-archive\ncontent") {
		t.Errorf("%d files are left", len(files))
	}
}
