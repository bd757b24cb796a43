package image_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/image/imagetest"
)

// withHistory takes steps as "CREATED BY;COMMENT". Those with CMD or ENV have no layer.
func withHistory(t *testing.T, annotations map[string]string, steps ...string) v1.Image {
	t.Helper()
	layers := make([]imagetest.Layer, len(steps))
	for i, step := range steps {
		if layers[i].Instruction, _, _ = strings.Cut(step, ";"); !strings.Contains(step, "CMD") && !strings.Contains(step, "ENV") {
			layers[i].Files = imagetest.Files{"step": step}
		}
	}
	img, err := imagetest.Build(nil, layers...)
	must(t, err)
	settings, err := img.ConfigFile()
	must(t, err)
	for i, step := range steps {
		_, settings.History[i].Comment, _ = strings.Cut(step, ";")
	}
	img, err = mutate.ConfigFile(img, settings)
	must(t, err)
	return mutate.Annotations(img, annotations).(v1.Image)
}

// sides has a letter for each layer: b for the base's, o for the image's own.
func sides(origins []image.Origin) (letters string) {
	for _, origin := range origins {
		switch {
		case origin.FromBase == nil:
			letters += "?"
		case *origin.FromBase:
			letters += "b"
		default:
			letters += "o"
		}
	}
	return letters
}

func TestWhereTheBaseEnds(t *testing.T) {
	const baseName, buildKit = "org.opencontainers.image.base.name", ";buildkit.dockerfile.v0"
	for _, test := range []struct {
		want string
		img  v1.Image
	}{
		{"bboo", withHistory(t, nil, "ADD a", `/bin/sh -c #(nop)  CMD ["sh"]`, "RUN b", `CMD ["python"]`, "ENV a=b", "COPY c", "RUN d", "CMD app")},
		{"bo", withHistory(t, nil, "# debian.sh;debuerreotype 0.15", "RUN a"+buildKit, "CMD app"+buildKit)},
		{"??", withHistory(t, nil, "ADD a", "RUN b", "CMD sh")},
		{"boo", withHistory(t, map[string]string{baseName: "base:1"}, "ADD a", "RUN b;FROM base:1", "CMD app", "COPY c")},
		{"oo", withHistory(t, map[string]string{baseName: ""}, "ADD a", "CMD app", "COPY c")},
	} {
		if got := sides(image.Image{Image: test.img}.Origins(nil)); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
	img := image.Image{Image: withHistory(t, nil, "ADD a", "CMD sh", "RUN b", "RUN c")}
	ids, err := img.DiffIDs()
	must(t, err)
	if got := fmt.Sprintln(sides(img.Origins(ids[:2])), sides(img.Origins([]string{})), sides(img.Origins(ids[1:]))); got != "bbo ooo ???\n" {
		t.Error(got)
	}
}

func TestAnAnnotatedBaseIsLookedUpInTheSameRegistryOnly(t *testing.T) {
	newRoots(t)
	server, other, base := newRegistry(t), newRegistry(t), withHistory(t, nil, "ADD a", "RUN b")
	other.answer(func(_ http.ResponseWriter, r *http.Request) bool { t.Errorf("%s was requested", r.URL); return false })
	reference := server.push(t, base).Image
	digest, err := base.Digest()
	must(t, err)
	for want, name := range map[string]string{"bbo": reference, "???": other.address + "/base:1"} {
		server.push(t, withHistory(t, map[string]string{"org.opencontainers.image.base.name": name, "org.opencontainers.image.base.digest": digest.String()}, "ADD a", "RUN b", "RUN c"))
		img, err := image.Registries{}.Naming(reference).Naming(name).Open(t.Context(), reference, "")
		must(t, err)
		if got := sides(img.Origins(nil)); got != want || img.BaseName() != name+"@"+digest.String() {
			t.Errorf("%s: got %s, want %s", img.BaseName(), got, want)
		}
		img.Close()
	}
}

func TestInstructionsReadAsInADockerfile(t *testing.T) {
	for createdBy, want := range map[string]string{
		"/bin/sh -c #(nop) COPY file:ab in /app ":         "COPY file:ab in /app",
		"/bin/sh -c apt-get update \t&& apt-get install":  "RUN apt-get update && apt-get install",
		"RUN /bin/sh -c make # buildkit":                  "RUN make",
		"RUN |1 TOKEN=hunter2 /bin/sh -c make # buildkit": "RUN make",
		"|2 A=b c TOKEN=hunter2 /bin/bash -c make":        "RUN make",
		"RUN |1 TOKEN=hunter2 make # buildkit":            "RUN",
	} {
		if got := (image.Image{Image: withHistory(t, nil, createdBy)}).Origins(nil)[0].Instruction; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
