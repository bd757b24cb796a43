package build_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/image/build"
	"github.com/caulk-project/caulk/internal/image/imagetest"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const multiStage = `ARG BASE=small
ARG WHO=nobody
FROM no-such-image AS unused
FROM $BASE AS Small
ARG WHO
ARG WHAT=nothing
COPY . /src/
RUN mkdir /out && echo "$WHO $WHAT $TOOL_URL" >/out/made 2>/dev/null && chown 1234 /out
USER app
RUN echo $UID >/out/user 2>/dev/null && test -r $APT_CONFIG
FROM small AS last
FROM ${BASE}:latest AS final
COPY --from=SMALL /out /out
COPY --from=small /src /src
CMD ["sh"]
FROM no-such-image
`

func TestAMultiStageBuild(t *testing.T) {
	atEachLevel(t, func(l *lab) {
		l.Presets.Base.Env = []string{"TOOL_URL=http://it's.example/$x"}
		files := l.source("", "ci/app.Dockerfile", "\ufeff"+strings.ReplaceAll(multiStage, "\n", "\r\n"),
			"app/kept", "kept", "app/secret.key", "no", "app/.dockerignore", "\ufeff*.key\r\n", "outside", "no")
		built := l.build(files, config.ImageBuild{Dockerfile: "ci/app.Dockerfile", Context: "app", Target: "Final", Args: map[string]string{"WHAT": "a b"}}, nil)
		l.expect(built, map[string]string{
			"out/made": "0 644 nobody a b http://it's.example/$x", "out/user": "1234 644 1234", "mark": "0 755 first",
			"src/kept": "0 644 kept", "src/secret.key": "", "src/outside": "",
		})
		settings, err := built.Image.ConfigFile()
		must(l.T, err)
		lines, last := []int{0, 13, 14}, `CMD ["sh"]`
		if l.Level == sandbox.GVisor {
			lines, last = []int{0, 0}, "stage final"
		}
		if !slices.Equal(built.Lines, lines) || settings.History[len(settings.History)-1].CreatedBy != last || !slices.Equal(settings.Config.Cmd, []string{"sh"}) {
			l.Errorf("the lines are %v and the settings %+v", built.Lines, settings)
		}
		if len(built.Bases) != 2 || len(built.BaseLayers) != 1 || built.BaseLayers[0] != settings.RootFS.DiffIDs[0].String() || built.Version == "" {
			l.Errorf("got %+v", built)
		}
	})
}

func TestPinsReplayABuildAndPlatformsChoose(t *testing.T) {
	l := newLab(t, levels[0])
	const foreign = "riscv64"
	publish := func(mark string) string {
		index, err := imagetest.Index(l.system(foreign, "foreign"), l.system("", mark))
		must(t, err)
		l.push("team/both:1", index)
		digest, err := index.Digest()
		must(t, err)
		return digest.String()
	}
	old := publish("old")
	publish("new")
	files := l.source("FROM scratch\nCOPY --from=team/both:1 /mark /tagged\nCOPY --from=team/both:1@" + old + " /mark /pinned\n")
	l.expect(l.build(files, plain, nil), map[string]string{"tagged": "0 755 new", "pinned": "0 755 old"})
	replayed := l.build(files, plain, map[string]string{"team/both:1": old})
	if l.expect(replayed, map[string]string{"tagged": "0 755 old"}); replayed.Bases["team/both:1"] != old || replayed.BaseLayers == nil {
		t.Errorf("got %+v", replayed)
	}

	bare := l.build(l.source("FROM team/both:1@"+old), plain, nil)
	if l.expect(bare, map[string]string{"mark": "0 755 old"}); !slices.Equal(bare.Lines, []int{0}) {
		t.Errorf("the lines are %v", bare.Lines)
	}

	abroad := config.ImageBuild{Dockerfile: "Dockerfile", Platform: "linux/" + foreign}
	crossed := l.build(l.source("FROM --platform=$BUILDPLATFORM team/both:1 AS b\nARG TARGETARCH\nRUN echo $TARGETARCH >/for\nFROM team/both:1\nCOPY --from=b /for /\n"), abroad, nil)
	l.expect(crossed, map[string]string{"for": "0 644 " + foreign, "mark": "0 755 foreign"})
	if settings, _ := crossed.Image.ConfigFile(); settings.Architecture != foreign {
		t.Errorf("it is built for %s", settings.Architecture)
	}
	l.fail(l.source("FROM team/both:1\nRUN true\n"), abroad, fault.IsInput, "Dockerfile: line 1", foreign, runtime.GOARCH)
}

const buildKit = `# syntax=docker/dockerfile:1
FROM small AS parent
ARG NAME=world
FROM parent
RUN <<END
echo "hello $NAME" >whole
END
RUN <<END
#!/bin/bash -e
echo $- >shebang
END
RUN cat <<-'A' >first && cat <<B >second
	$NAME
	A
$NAME
B
COPY --chmod=755 <<END /expanded
"$NAME" in $HOME_OF
END
COPY --link --parents deep/./*/wanted /tree/
ADD --checksum=sha256:%x %s/dist/tool.tgz $HOME_OF/
RUN --mount=source=deep/a/wanted,target=here --mount=type=cache,target=/cache,sharing=private \
    --mount=type=secret,id=token,env=TOKEN --mount=from=small:latest,target=/other --network=none \
    cat /srv/here /other/mark >mounted
HEALTHCHECK --start-interval=1s CMD true
`

func TestBuildKitsLanguageBuilds(t *testing.T) {
	l := newLab(t, levels[0])
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "tool") }))
	defer server.Close()
	download := fmt.Sprintf("FROM scratch\nADD --checksum=sha256:%x %s/tool /\n", sha256.Sum256([]byte("other")), server.URL)
	l.fail(l.source(download), plain, sandbox.IsFailure, "Dockerfile:2", "--allow")

	l = newLab(t, levels[0])
	l.allow(server.Listener.Addr().String())
	l.fail(l.source(download), plain, sandbox.IsFailure, "has the checksum")
	built := l.build(l.source(fmt.Sprintf(buildKit, sha256.Sum256([]byte("tool")), server.URL), "deep/a/wanted", "a", "deep/a/other", "no"), plain, nil)
	l.expect(built, map[string]string{
		"srv/whole": "0 644 hello world", "srv/shebang": "0 644 ehB", "srv/first": "0 644 $NAME", "srv/second": "0 644 world", "expanded": `0 755 "world" in /srv`,
		"tree/a/wanted": "0 644 a", "tree/a/other": "", "srv/tool.tgz": "0 600 tool", "srv/mounted": "0 644 afirst",
	})
	if want := []int{0, 5, 8, 12, 17, 20, 21, 22}; !slices.Equal(built.Lines, want) {
		t.Errorf("the lines are %v, want %v", built.Lines, want)
	}
}

func TestFailuresSayWhoseTheyAre(t *testing.T) {
	l := newLab(t, levels[0])
	l.fail(l.source("FROM small AS a\n\nRUN echo fine\nRUN echo the' 'cause; exit 7\nFROM small\nCOPY --from=a /mark /\n"), plain, sandbox.IsFailure, "Dockerfile:4: RUN echo", "the cause\nexit", " 7")
	l.fail(l.source("FROM scratch\nCOPY absent /\n"), plain, sandbox.IsFailure, "Dockerfile:2", "absent")
	for dockerfile, words := range map[string]string{
		"FROM absent":    "docker login",
		"":               "line 1",
		"ARG X\nFROM $X": "build argument",
		"FROM small\nRUN --security=insecure true":                    "line 2",
		"FROM small\nRUN --mount=type=secret,id=a,required=true true": "requires a secret",
	} {
		l.fail(l.source(dockerfile), plain, fault.IsInput, "Dockerfile: ", words)
	}
	l.fail(l.source("FROM small"), config.ImageBuild{Dockerfile: "Dockerfile", Context: "../.."}, fault.IsInput, "context")
	l.fail(l.source("FROM small"), config.ImageBuild{Dockerfile: "Dockerfile", Platform: "windows/amd64"}, fault.IsInput, "platform")

}

func TestABuildNeedsTimeAndBuildah(t *testing.T) {
	l := newLab(t, sandbox.Container)
	l.Limits.Timeout = 5 * time.Second
	l.fail(l.source("FROM small\nRUN cat /dev/ptmx\n"), plain, func(err error) bool { return errors.As(err, &sandbox.LimitError{}) }, "timeout")
	t.Setenv("PATH", t.TempDir())
	l.fail(l.source("FROM small"), plain, fault.IsInput, "--with buildah")
}

func TestABuildReadsDownloadedModules(t *testing.T) {
	l := newLab(t, levels[0])
	l.Presets.Base.Env = []string{"GOPROXY=http://next.test", "GONOPROXY=corp.test"}
	for name, content := range map[string]string{"corp.test/lib/@v/v1.0.0.mod": "module corp.test/lib", "open.test/lib/@v/list": "v1.0.0"} {
		must(t, disk.Write(filepath.Join(l.Manager.CachePath("go"), "mod/cache/download", name), []byte(content)))
	}
	files, recipe := build.Only("small", "")
	out, err := l.Probe(t.Context(), files, recipe, nil, get+`echo $GONOPROXY ${GOPROXY#*,}; proxy=${GOPROXY#http://}
for name in corp.test/lib/@v/v1.0.0.mod corp.test/lib/@v/v2.0.0.mod open.test/lib/@v/list; do path=/go/$name; get ${proxy%%/*}; done`, &l.log)
	if want := `(?s)^none http://next.test\n.*200 OK.*module corp.test/lib.*403 Forbidden.*404 Not Found`; err != nil || !regexp.MustCompile(want).Match(out) {
		t.Errorf("got %s and %v", out, err)
	}
}

func TestProbe(t *testing.T) {
	l := newLab(t, levels[0])
	files, recipe := build.Only("small", "")
	if out, err := l.Probe(t.Context(), files, recipe, nil, "cat /mark; echo noise >&2", &l.log); string(out) != "first" || err != nil {
		t.Errorf("got %q and %v\n%s", out, err, &l.log)
	}
	if _, err := l.Probe(t.Context(), files, recipe, nil, "cat /absent", &l.log); !sandbox.IsFailure(err) {
		t.Errorf("got %v", err)
	}
}
