package fleet

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/image/imagetest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func debianWith(t *testing.T, version string, made time.Time) v1.Image {
	img, err := imagetest.Build(nil, imagetest.Layer{Files: imagetest.Files{
		"etc/os-release": "ID=debian\nVERSION_ID=12\n", "var/lib/dpkg/status": "Package: zlib\nStatus: install ok installed\nVersion: " + version + "\n",
	}})
	must(t, err)
	img, err = mutate.CreatedAt(img, v1.Time{Time: made})
	must(t, err)
	return img
}

func (r *rig) adviseOnZlib(id, fixed string) {
	r.write("osv/Debian/"+id+".json", `{"id": "`+id+`", "database_specific": {"severity": "low"}, "affected": [{"package": {"ecosystem": "Debian:12", "name": "zlib"},
		"ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "`+fixed+`"}]}]}]}`)
}

func TestImagesAreReadOnceAndMatchedAgainFromTheDatabase(t *testing.T) {
	registry := imagetest.StartFor(t, "")
	r := newRig(t, fmt.Sprintf("  severity: critical\n  registries: [{host: %q, include: dated, latest: date}, {host: %[1]q, exclude: tools/*}]\n  sources: [{image: '*/team/*', repository: '$OWNER/{name}'}]", registry.Address))
	r.push("app", "main", "a v1.0.1")
	old, recent := debianWith(t, "1.1", time.Unix(1e9, 0)), debianWith(t, "1.2", time.Unix(2e9, 0))
	for tag, img := range map[string]v1.Image{"team/app:1.9": recent, "team/app:1.10": old, "dated:b": old, "dated:a": recent, "tools/x:1": old} {
		_, err := registry.Push(tag, img)
		must(t, err)
	}
	check := func(want ...string) {
		t.Helper()
		r.quietCycle()
		found, err := r.controller().Store.Findings(t.Context(), store.Search{Limit: 10})
		var got []string
		for _, s := range found {
			got = append(got, path.Base(s.In.Name)+" "+s.ID)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
	r.adviseOnZlib("DEB-1", "1.2")
	check("app DEB-1")
	if status, err := r.controller().Status(t.Context()); err != nil || len(status.Unmapped) != 1 || status.Unmapped[0].Version != "a" || status.Subjects["image"] != 2 {
		t.Fatalf("got %+v, %v", status, err)
	}
	pulled := registry.Pulled()
	r.adviseOnZlib("DEB-2", "1.3")
	if check("app DEB-1", "app DEB-2", "dated DEB-2"); registry.Pulled() != pulled {
		t.Error("a blob was pulled for new advisories")
	}
	_, err := registry.Push("team/app:1.11", debianWith(t, "1.3", time.Time{}))
	must(t, err)
	check("dated DEB-2")
}

func TestOrderOfTags(t *testing.T) {
	ordered := []string{"main", "1234567", "9", "v10", "3.0.0-rc1", "latest", "1.9.2", "1.10", "v1.10.0-alpine", "1.10.0", "2024.01.05"}
	rapid.Check(t, func(t *rapid.T) {
		if sorted := slices.SortedFunc(slices.Values(rapid.Permutation(ordered).Draw(t, "tags")), compareTags); !slices.Equal(sorted, ordered) {
			t.Fatalf("got %v", sorted)
		}
	})
}

func TestAnImageLeadsOnlyToTheOperatorsOwnRepositories(t *testing.T) {
	c := &Controller{Fleet: &Fleet{}, Forges: connect.Servers{{Name: "hub", URL: "https://github.com"}, {Name: "lab", URL: "https://git.example.com:8443"}}}
	c.Operator.Forges = map[string]config.Forge{"lab": {Kind: "gitlab"}}
	c.Settings.Organisations, c.Settings.Exclude = []string{"github.com/Acme"}, []string{"**/secret"}
	for addresses, want := range map[string]string{
		"https://github.com/nginx/docker git@github.com:ACME/Api.git#main": "github.com/acme/api",
		"github.com/acme/api/cmd/server":                                   "github.com/acme/api",
		"ssh://git@git.example.com:22/group/sub/api.git":                   "git.example.com:8443/group/sub/api",
		"https://user:password@github.com/acme/api":                        "github.com/acme/api",
		"github.com/acme-evil/api github.com.example.org/acme/api":         "",
		"github.com/acme/secret github.com/acme/../other github.com/acme":  "",
	} {
		var img store.Subject
		for address := range strings.FieldsSeq(addresses) {
			img.Clues = append(img.Clues, store.Clue{By: "label", Address: connect.NameOf(address)})
		}
		if got, why := c.sourceOf(img); got != want {
			t.Errorf("%s: got %q (%s), want %q", addresses, got, why, want)
		}
	}
}
