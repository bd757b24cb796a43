package image_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/image/imagetest"
)

// inProcess hands requests to a handler, as a sandbox's proxy does.
type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, r)
	response := recorder.Result()
	response.Request = r
	return response, nil
}

func TestADaemonPullsOnlyWhatIsAdmittedAndNeedsNoLogin(t *testing.T) {
	registry, docker := imagetest.StartFor(t, "builder:correct-horse"), t.TempDir()
	writeFiles(t, docker, map[string]string{"config.json": fmt.Sprintf(`{"auths": {%q: {"username": "builder", "password": "correct-horse"}}}`, registry.Address)})
	t.Setenv("DOCKER_CONFIG", docker)
	scratch, err := imagetest.Scratch("")
	must(t, err)
	img, err := imagetest.Build(scratch, imagetest.Layer{Files: imagetest.Files{"mark": "x"}})
	must(t, err)
	index, err := imagetest.Index(img)
	must(t, err)
	for _, tag := range []string{"library/base:1", "team/named:1", "team/named:2", "listed/deep/any:3"} {
		_, err := registry.Push(tag, index)
		must(t, err)
	}
	var refused []string
	served := &image.Served{Room: 1 << 20, Exact: []string{"team/named:1"}, Patterns: []string{"private.test/listed/**"}, Registries: image.Registries{
		Mirrors: map[string]string{"default": registry.Address, "private.test": registry.Address, "elsewhere.test": registry.Address},
		LogEgress: func(d egress.Decision) {
			if !d.Allowed {
				refused = append(refused, d.Destination)
			}
		},
	}}
	through := remote.WithTransport(inProcess{served})
	for written, want := range map[string]string{
		"base:1": "", "team/named:1": "", "private.test/listed/deep/any:3": "", "base:2": "MANIFEST_UNKNOWN",
		"team/named:2": "list team/named under microvm.images", "elsewhere.test/library/base:1": "microvm.images",
	} {
		reference, err := name.ParseReference(written)
		must(t, err)
		pulled, err := remote.Image(reference, through)
		if err == nil {
			err = validate.Image(pulled)
		}
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", written, err)
		}
	}
	if len(refused) != 2 {
		t.Errorf("the log has the refusals %q", refused)
	}
	for _, address := range []string{"/v2/listed/../team/named/manifests/2", "/v2/listed//x/manifests/3"} {
		answer := httptest.NewRecorder()
		if served.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "https://private.test"+address, nil)); !strings.Contains(answer.Body.String(), "NAME_INVALID") {
			t.Errorf("%s gives %.200s", address, answer.Body)
		}
	}
	_, err = registry.Push("library/base:1", scratch)
	must(t, err)
	if again, err := remote.Get(name.MustParseReference("base:1"), through); err != nil || !again.MediaType.IsIndex() {
		t.Errorf("the registry was asked again: %v", err)
	}
	cramped := remote.WithTransport(inProcess{&image.Served{Registries: served.Registries, Exact: served.Exact, Room: 10}})
	pulled, err := remote.Image(name.MustParseReference("team/named:1"), cramped)
	if must(t, err); !strings.Contains(fmt.Sprint(validate.Image(pulled)), "limits.disk") {
		t.Error("an image larger than the disk was pulled")
	}
	if err := remote.Write(name.MustParseReference("base:9"), img, through); !strings.Contains(fmt.Sprint(err), "cannot push") {
		t.Errorf("pushing: %v", err)
	}
}
