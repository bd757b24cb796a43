package dockerfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/fault"
)

func parse(t testing.TB, content string, args ...string) *File {
	t.Helper()
	given := map[string]string{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		given[name] = value
	}
	file, err := Parse([]byte(content), given, "linux/arm64")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestImages(t *testing.T) {
	file := parse(t, `ARG V=1.22 REPO
FROM --platform=$TARGETOS/amd64 ${REPO:-docker.example.com}/golang:$V AS Alpine
FROM unused AS other
from ALPINE as tools
RUN --mount=type=cache,target=/c --mount="type=bind,from=busybox:1,target=/b" true
FROM scratch
COPY --from=2 /a /a
copy --chown=1 \
  # a comment
  --from=nginx:1.25 /b /b
`)
	for target, want := range map[string]string{
		"":      "[docker.example.com/golang:1.22 linux/amd64 alpine:2 busybox:1  tools:5 nginx:1.25  3:8]",
		"OTHER": "[unused  other:3]",
	} {
		images, err := file.Images(target)
		var got []string
		for _, image := range images {
			got = append(got, fmt.Sprintf("%s %s %s:%d", image.Ref, image.Platform, image.Stage, image.Line))
		}
		if fmt.Sprint(got) != want || err != nil {
			t.Errorf("%q: got %v, %v; want %s", target, got, err, want)
		}
	}
	if _, err := file.Images("prod"); !fault.IsInput(err) || !strings.Contains(err.Error(), "alpine, other, tools") {
		t.Errorf("an unknown target: %v", err)
	}
}

func TestBadFilesAreRefusedWithTheLine(t *testing.T) {
	for content, want := range map[string]string{
		"FROM a\nRUN <<EOF\nx\n": "line 2: unterminated heredoc",
		"FROM a\n\nENV A":        "line 3: ENV must have two arguments",
		"# a\nFROM":              "line 2: FROM names no image",
		"F\x00R\x00":             "line 1: it holds a NUL byte",
		"FROM\u00a0a":            "line 1: it holds an invisible character",
		"ARG V\nFROM a:$V":       "line 2: \"FROM a:$V\" needs a build argument",
		"ARG V":                  "no FROM",
		"ARG A=aa\n" + strings.Repeat("ARG A=$A$A\n", 99): "expand to more than",
		strings.Repeat("FROM a\n", 999):                   "more than 512 stages",
		strings.Repeat("RUN a\n", 5000):                   "line 4097: there are more than 4096 instructions",
		strings.Repeat("#\n", MaxBytes):                   "the limit",
	} {
		file, err := Parse([]byte(content), nil, "")
		if err == nil {
			_, err = file.Images("")
		}
		if !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", content, err, want)
		}
	}
}

func TestBecome(t *testing.T) {
	for _, c := range []struct{ before, image, after string }{
		{"FROM a:1.2 AS b", "a:1.10", "FROM a:1.10 AS b"},
		{"ARG I=a:1\nFROM $I", "a:2", "ARG I=a:2\nFROM $I"},
		{"ARG V=\"1.22.3\"\nFROM go:${V}-slim", "go:1.22.30-slim", "ARG V=\"1.22.30\"\nFROM go:${V}-slim"},
		{"ARG V=9\nFROM a:$V", "a:19", "ARG V=19\nFROM a:$V"},
		{"ARG V=1.22 A=3.9\nFROM go:$V-alpine$A", "go:1.23-alpine3.20", "ARG V=1.23 A=3.20\nFROM go:$V-alpine$A"},
		{"ARG M=1.22\nARG V=$M.10\nFROM go:$V", "go:1.23.1", "ARG M=1.23\nARG V=$M.1\nFROM go:$V"},
		{"ARG V=v1.2\nFROM a:${V#v}", "a:1.3", "ARG V=v1.3\nFROM a:${V#v}"},
		{"ARG V\nFROM a:${V:-1}", "a:2", "ARG V\nFROM a:${V:-2}"},
		{"ARG T=1.9\nFROM a:$T@sha256:0a1b2c", "a:1.10@sha256:9f8e7d", "ARG T=1.10\nFROM a:$T@sha256:9f8e7d"},
		{"# escape=`\nFROM a:`\n1.2", "a:1.3", "# escape=`\nFROM a:`\n1.3"},
		{"ARG GIVEN=1\nFROM a:$GIVEN-x3", "a:7-x4", "ARG GIVEN=1\nFROM a:$GIVEN-x4"},
		{"ARG GIVEN=1\nFROM a:$GIVEN-x3", "a:77-x3", `"7" comes from a build argument`},
		{"FROM a:$TARGETARCH", "a:amd64", "comes from the platform"},
		{"ARG V=1\nFROM a$V:$V", "a1:2", "uses one variable twice"},
		{"FROM a:1", "a:$(id)", "would interpret"},
	} {
		edits, err := parse(t, c.before, "GIVEN=7").Stages[0].Base.Become(c.image)
		got, _ := Apply([]byte(c.before), edits)
		if err == nil && string(got) != c.after || err != nil && !strings.Contains(err.Error(), c.after) {
			t.Errorf("%q to %s: got %q, %v; want %q", c.before, c.image, got, err, c.after)
		}
	}
}

func TestOneVariableIsEditedOnce(t *testing.T) {
	file := parse(t, "ARG V=1.22.3\nFROM a:$V\nFROM b:v$V-slim\nARG V\nENV W $V\nADD https://example.com/v$W/x-${W}.tgz /\n")
	first, _ := file.Stages[0].Base.Become("a:1.22.5")
	second, _ := file.Stages[1].Base.Become("b:v1.22.5-slim")
	third, _ := replacing(file.Stages[1].Instructions[3].Args[0], "1.22.3", "1.22.5")
	got, err := Apply(file.Data, append(append(first, second...), third...))
	if want := strings.Replace(string(file.Data), "1.22.3", "1.22.5", 1); string(got) != want || len(third) != 1 {
		t.Errorf("got %q, %v, %v", got, third, err)
	}
	second, _ = file.Stages[1].Base.Become("b:v1.23.3-slim")
	if _, err := Apply(file.Data, append(first, second...)); err == nil || !strings.Contains(err.Error(), `line 1: one value would have to become both "1.22.5" and "1.23.3"`) {
		t.Errorf("two versions for one variable: %v", err)
	}
}

// replacing returns the edits that turn every from in v into to.
func replacing(v Value, from, to string) (edits []Edit, _ error) {
	for i := strings.Index(v.text, from); i >= 0; i = strings.Index(v.text, from) {
		more, err := v.Slice(i, i+len(from)).Become(to)
		if err != nil {
			return nil, err
		}
		edits, v = append(edits, more...), v.from(i+len(from))
	}
	return merge(edits)
}
