package download

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	plain = "FROM a\nARG V={V}\nADD {URL}/v$V/tool-amd64 /usr/bin/tool\n"

	perPlatform = `FROM a
ENV TOOL_VERSION={V} OTHER_VERSION=1.0.0
RUN set -eux; \
	case "$(dpkg --print-architecture)" in \
		amd64) url='{URL}/v{V}/tool-amd64'; sum='{sha256 tool-amd64}' ;; \
		# 1.0.0 was the first for ARM.
		arm64) url='{URL}/v{V}/tool-arm64'; sum='{SHA256 tool-arm64}' ;; \
		*) exit 1 ;; \
	esac; \
	wget -O /usr/bin/tool.asc "$url.asc"; wget -qO /usr/bin/tool "$url"; \
	gpg --recv-keys 0123456789ABCDEF0123456789ABCDEF01234567; \
	echo "$sum */usr/bin/tool" | sha256sum -c -
`
)

// Each case is a template: the fix must turn the files for 1.0.0 into those for 1.0.2, byte for byte.
func TestTheVersionMovesWithEveryChecksum(t *testing.T) {
	for name, files := range map[string][]string{
		"no checksum":        {"Dockerfile", plain},
		"case arms":          {"Dockerfile", perPlatform},
		"as Windows saves":   {"Dockerfile", text.BOM + strings.ReplaceAll(perPlatform, "\n", "\r\n")},
		"on GitHub":          {"Dockerfile", strings.ReplaceAll(perPlatform, "{URL}", "https://github.com/acme/tool/releases/download")},
		"a directory index":  {"Dockerfile", "FROM a\nRUN curl -L {HOST}/dist/{V}/tool-$(uname -m).tar.xz | tar -xJC /usr/bin --strip-components=1 tool-{V}/tool"},
		"a published check":  {"Dockerfile", "FROM a\nWORKDIR /usr/bin\nRUN curl -O {URL}/v{V}/tool-amd64 -O {URL}/v{V}/checksums.txt && sha256sum -c checksums.txt && mv tool-amd64 tool"},
		"the unpacked file":  {"Dockerfile", "FROM a\nRUN wget {URL}/v{V}/tool-amd64.zip && unzip tool-amd64.zip -d /usr/bin && [ \"$(md5sum </usr/bin/tool)\" = '{md5 tool-amd64}  -' ]"},
		"a stage per target": {"Dockerfile", "ARG V=v{V}\nFROM scratch AS t-amd64\nARG V\nADD --checksum=sha256:{sha256 tool-amd64} {URL}/$V/tool-amd64 /t\nFROM scratch AS t-arm64\nARG V\nADD --checksum=sha256:{sha256 tool-arm64} {URL}/$V/tool-arm64 /t\nFROM t-$TARGETARCH AS t\nFROM a:1.0.0\nCOPY --from=t /t /usr/bin/tool"},
		"arguments, a heredoc and a later stage": {"Dockerfile", `ARG V=v{V}
FROM a AS get
ARG V TARGETARCH TARGETVARIANT
ARG SUM_amd64={sha512 tool_{V}_amd64.tar.gz} SUM_armv7={sha512 tool_{V}_armv7.tar.gz}
run <<EOF
arch=$TARGETARCH$TARGETVARIANT; cd /tmp
curl -fsSLo t.tgz "{URL}/$V/tool_${V#v}_$arch.tar.gz"
eval "sum=\$SUM_$arch"
EOF
RUN sum=SUM_${TARGETARCH}${TARGETVARIANT} && sha512sum -c <<<"${!sum}  /tmp/t.tgz" && tar xf /tmp/t.tgz && install -m 755 tool-{V}/tool /out/
FROM b
COPY --from=get /out /usr/bin
`},
		"an argument for the processor": {"Dockerfile", `FROM a
ARG ARCH=amd64
RUN if [ $ARCH = amd64 ]; then s={sha1 tool-amd64}; else s={sha1 tool-arm64}; fi \
 && curl {URL}/v{V}/tool-$ARCH >/usr/bin/tool && echo "$s  /usr/bin/tool" | sha1sum -c`},
		"another download beside it": {"Dockerfile", `FROM a
RUN curl -o /usr/bin/tool {URL}/v{V}/tool-amd64 && echo "{sha256 tool-amd64}  /usr/bin/tool" | sha256sum -c \
 && curl -O {HOST}/x/1.0.0/other-amd64 && echo "{sha256 other-amd64 1.0.0}  other-amd64" | sha256sum -c && mv other-amd64 other-1.0.0`},
		"another download of the same variable": {"Dockerfile", plain + "ADD --checksum=sha256:{sha256 other-amd64} {HOST}/x/$V/other-amd64 /"},
		"a list in the repository": {
			"Dockerfile", "FROM a\nCOPY ci/*SUMS /\nRUN wget {URL}/v{V}/tool-{V}-amd64 && sha256sum --ignore-missing -c tool-{V}-SUMS && cp tool-{V}-* /usr/bin/tool",
			"ci/tool-{V}-SUMS", "{sha256 tool-{V}-amd64}  tool-{V}-amd64\r\n{sha256 tool-{V}-sparc} *tool-{V}-sparc\r\n{sha256 other-amd64 1.0.0}  other-1.0.0\r\n",
			"docs/SHA256SUMS", "{sha256 tool-1.0.0-amd64 1.0.0}  tool-1.0.0-amd64\n",
		},
		"go install": {"Dockerfile", "FROM golang:1.22 AS b\nARG V=v{V}\nRUN go install -ldflags='-s -w' example.com/acme/tool@$V\nFROM a\nCOPY --from=b /go/bin/ /usr/bin/"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newForge(t, map[string]int{"0.9.0": 0, "1.0.0": 0, "1.0.1": 1, "1.0.2": 2})
			if name == "a directory index" {
				f.overrides["/proxy/"+toolPath+"/@v/list"] = ""
				delete(f.releases, "1.0.1")
			}
			s := f.subject("1.0.0", files...)
			plan, outline := f.plan(s)
			if outline != "1.0.2 [A B]" {
				t.Fatal(outline)
			}
			edits, _, err := Apply(t.Context(), s, fixer.Best(plan.Proposals))
			got, _ := s.Files.With(edits)
			wrong, _ := got.EditsTo(f.subject("1.0.2", files...).Files)
			for _, name := range wrong.Paths() {
				data, _ := got.Read(name, 1<<20)
				t.Errorf("%s is wrong (%v):\n%s", name, err, data)
			}
		})
	}
}

func TestChoice(t *testing.T) {
	for want, releases := range map[string]map[string]int{
		"1.1.0 [A B]; 1.0.1 [A]":   {"1.0.1": 1, "1.0.2": 1, "1.1.0": 2, "1.2.0": 4, "2.0.0": 4},
		"1.0.9 [A B]":              {"1.0.9": 2, "1.1.0": 0, "1.1.1": 0, "1.1.2": 2},
		"1.0.3 [A B]":              {"1.0.1": 1, "1.0.2": 3, "1.0.3": 4, "1.0.4": 4},
		"2.0.0 [A B]":              {"1.0.1": 0, "1.1.0-rc1": 2, "1.7.7": 2, "2.0.0": 2},
		"1.0.1 [A]; B: no release": {"1.0.1": 1, "1.1.0": 1},
		"A: no release of example.com/acme/tool without it can be used: 1.0.1 brings in C": {"1.0.1": 3},
		"A: 1.0.0 is the latest release": {},
	} {
		releases["1.0.0"] = 0
		f := newForge(t, releases)
		f.manifests["1.7.7"] = "prerelease"
		_, got := f.plan(f.subject("1.0.0", "Dockerfile", strings.ReplaceAll(plain, "{URL}", "https://example.com/acme/tool/releases/download")))
		if got != want && (!strings.Contains(want, ":") || !strings.HasPrefix(got, want)) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFewOfManyReleasesAreDownloaded(t *testing.T) {
	releases := map[string]int{}
	for minor := range 100 {
		releases[fmt.Sprintf("1.%d.0", minor)] = min(2, minor/21)
	}
	f := newForge(t, releases)
	s := f.subject("1.0.0", "Dockerfile", perPlatform)
	plan, outline := f.plan(s)
	_, notes, err := Apply(t.Context(), s, fixer.Best(plan.Proposals))
	if outline != "1.42.0 [A B]" || len(f.downloads) > 11 || len(slices.Compact(slices.Sorted(slices.Values(f.downloads)))) < len(f.downloads) {
		t.Errorf("%s after %v", outline, f.downloads)
	}
	if err != nil || len(notes) != 1 || !strings.HasSuffix(notes[0], "renewed 2 checksums from the downloaded files, which agree with the release's checksums.txt") {
		t.Errorf("notes %q, %v", notes, err)
	}
}

func TestRefusals(t *testing.T) {
	const next, install = "/acme/tool/releases/download/v1.0.2/", "FROM golang:1.22\nRUN GOBIN=/usr/bin go install example.com/acme/tool@v{V}"
	for want, c := range map[string]struct {
		dockerfile string
		prepare    func(*forge, *Subject)
	}{
		"matches no file of":           {strings.Replace(perPlatform, "*) exit 1", "sparc) sum={sha256 tool-sparc}", 1), nil},
		"tool-arm64 does not exist":    {perPlatform, func(f *forge, _ *Subject) { f.overrides[next+"tool-arm64"] = "" }},
		"that checksums.txt gives":     {perPlatform, func(f *forge, _ *Subject) { f.overrides[next+"tool-arm64"] = "tampered" }},
		"1.0.2 has no file tool-amd64": {plain, func(f *forge, _ *Subject) { f.overrides[next+"tool-amd64"] = "" }},
		"1.0.2 no longer holds tool":   {plain, func(f *forge, _ *Subject) { f.overrides[next+"tool-amd64"] = "#!/bin/sh" }},
		"\"1.0.0\" comes from a build": {plain, func(_ *forge, s *Subject) { s.Args = map[string]string{"V": "1.0.0"} }},
		"cannot be renewed here": {"FROM a\nARG S\nADD --checksum=$S {URL}/v{V}/tool-amd64 /usr/bin/tool", func(f *forge, s *Subject) {
			s.Args = map[string]string{"S": f.fill("sha256:{sha256 tool-amd64}", "1.0.0")}
		}},
		"names no version number":       {"FROM a\nADD {HOST}/acme/tool/releases/latest/download/tool-amd64 /usr/bin/tool", nil},
		"Dockerfile:2 names no version": {strings.Replace(install, "v{V}", "latest", 1), nil},
		"rate limit":                    {plain, func(f *forge, s *Subject) { f.limited, s.Modules.Env.Proxies = true, nil }},
		"tool-amd64 cannot be fetched":  {"FROM a\nADD http://me:hunter2@example.com/v{V}/tool-amd64?key=hunter2 /usr/bin/tool", func(f *forge, _ *Subject) { f.overrides["/v1.0.0/tool-amd64"] = "hang up" }},
		"need a newer Go":               {install, func(f *forge, _ *Subject) { f.manifests["1.0.2"] = "go 1.23.0" }},
		"which go install refuses":      {install, func(f *forge, _ *Subject) { f.manifests["1.0.2"] = "replace a => ./a" }},
		"is the latest release":         {install, func(f *forge, _ *Subject) { f.manifests["1.0.2"] = "retract v1.0.2" }},
	} {
		f := newForge(t, map[string]int{"1.0.0": 0, "1.0.2": 2})
		s := f.subject("1.0.0", "Dockerfile", c.dockerfile)
		if c.prepare != nil {
			c.prepare(f, &s)
		}
		if plan, got := f.plan(s); len(plan.Proposals) > 0 || len(plan.Unfixable) != 2 || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTrace(t *testing.T) {
	const get = "FROM a AS get\nRUN curl -L https://example.com/v1.0/x.tgz | tar xzC /opt\nRUN curl -LO https://example.com/v1.0/tool_linux.tgz && tar xf tool_linux.tgz\n"
	for _, c := range [][2]string{
		{"fetched 3", get + "FROM b\nCOPY --from=get /tool /usr/bin/"},
		{"", get + "FROM b"},
		{"built 5", get + "WORKDIR /src\nRUN go build -o out/app .\nFROM b\nCOPY --from=0 /src/out/app /usr/bin/tool"},
		{"from-image 4", get + "COPY --from=c:1 /bin/tool /usr/bin"},
		{"from-context 4", get + "COPY bin /usr/bin"},
		{"", "FROM a\nCOPY . /\nRUN apt-get install tool"},
		{"", "FROM a\nRUN curl https://example.com/1.0/x.tgz | tar xz && make\nFROM b\nCOPY --from=0 /out/app /usr/bin/tool"},
		{"fetched 2", "FROM a\nRUN wget -P /tmp https://example.com/1.0/x.gz && gunzip /tmp/x.gz && ln /tmp/x /usr/bin/tool"},
		{"", "FROM a AS a\nCOPY --from=b / /\nFROM b AS b\nCOPY --from=a / /"},
	} {
		origin, err := Trace(newForge(t, nil).subject("", "Dockerfile", c[1], "bin/tool", ""), *findingsIn("usr/bin/tool")[0].Image)
		got := string(origin.Way)
		if origin.Instruction != nil {
			got += fmt.Sprint(" ", origin.Instruction.Line)
		}
		if got != c[0] || err != nil {
			t.Errorf("%s:\ngot %q, %v; want %q", c[1], got, err, c[0])
		}
	}
}
