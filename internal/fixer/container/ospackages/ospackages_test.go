package ospackages

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/text"
)

// In every distribution here, libssl and openssl come from one source, which is
// vulnerable at old and fixed at fixed. The base has libssl, and the repositories newest.
type distribution struct {
	kind                        finding.Kind
	manager, old, fixed, newest string
	answer                      string
}

var (
	debian = distribution{finding.Deb, "apt", "3.0.9-1", "3.0.10-1", "3.0.11-1~deb12u2",
		"Package: libssl\nSource: openssl\nVersion: 3.0.9-1\n\nPackage: libssl\nSource: openssl\nVersion: NEW\n\nPackage: openssl\nVersion: NEW\n\nPackage: curl\nVersion: 7.88-2\n\n"}
	alpine = distribution{finding.APK, "apk-tools", "3.1.2-r0", "3.1.4-r0", "3.1.7-r1",
		"libssl policy:\n  3.1.2-r0:\n    lib/apk/db/installed\n  NEW:\n    https://mirror.example.com/main\n  3.3.0-r0:\n    @edge https://mirror.example.com/edge\nopenssl policy:\n  NEW:\n    https://mirror.example.com/main\n"}
	fedora  = distribution{finding.RPM, "dnf", "1:3.0.7-2.el9", "1:3.0.7-9.el9", "1:3.0.8-1.el9", "Installed Packages\nlibssl.x86_64 1:3.0.7-2.el9 @System\nAvailable Packages\nlibssl.x86_64\n    NEW base\nopenssl.x86_64 NEW base\n"}
	minimal = distribution{finding.RPM, "microdnf", "1:3.0.7-2.el9", "1:3.0.7-9.el9", "1:3.0.8-1.el9", "Downloading metadata...\nlibssl-NEW.x86_64\nlibssl-1:3.0.7-2.el9.x86_64\nopenssl-NEW.x86_64\n"}
	suse    = distribution{finding.RPM, "zypper", "3.0.7-1.1", "3.0.7-2.1", "3.0.8-1.1", "v | libssl | package | NEW | x86_64 | main\n  | openssl | package | NEW | x86_64 | main\n"}
)

func (d distribution) subject(content, installed string) Subject {
	return Subject{
		Path: "Dockerfile", Data: []byte(content),
		Base: Base{Packages: []finding.Package{{Name: d.manager, Ecosystem: "OS:1"}, {Name: "libssl", Source: "openssl", Version: installed}}},
		Probe: func(context.Context, string, string) ([]byte, error) {
			return []byte(indexMark + "\n" + strings.ReplaceAll(d.answer, "NEW", d.newest)), nil
		},
	}
}

func (d distribution) findings() []finding.Finding {
	return []finding.Finding{{ID: "A", Ecosystem: "OS:1", Package: "openssl", Version: d.old, FixedIn: d.fixed, Image: &finding.InImage{Kind: d.kind, Binaries: []string{"libssl", "openssl"}}}}
}

// sides reads a change that is written as «before→after».
func sides(change string) (before, after string) {
	for part := range strings.SplitSeq(change, "»") {
		same, changed, _ := strings.Cut(part, "«")
		from, to, _ := strings.Cut(changed, "→")
		before, after = before+same+from, after+same+to
	}
	return before, after
}

const aptRun = "RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends --only-upgrade libssl"
const aptClean = aptRun + " && rm -rf /var/lib/apt/lists/*\n"

func TestUpgrades(t *testing.T) {
	for _, c := range []struct {
		distribution
		user, change string
	}{
		{debian, "", "FROM a AS build\nRUN apt-get update && apt-get install -y gcc\nFROM a\n«→" + aptClean + "»USER app\n"},
		{debian, "app:app", "FROM a\n«→USER 0\n" + aptClean + "USER app:app\n»COPY . .\n"},
		{debian, "app", "FROM a\nCOPY . .\nUSER root\n«→" + aptClean + "»USER app\n"},
		{debian, "", "FROM a\nUSER $U\nENV https_proxy=x\n«→USER 0\n" + aptClean + "USER $U\n»"},
		{debian, "", "FROM a\nRUN apt-get update && apt-get install -y curl\nCOPY s /etc/apt/sources.list.d/«→\n" + aptRun + " && rm -rf /var/lib/apt/lists/*»"},
		{debian, "", "FROM a\n«→" + aptRun + "\n»RUN apt-get install -y curl\n"},
		{debian, "", "FROM a\n«→" + aptClean + "»RUN apt-get update && if [ -f x ]; then apt-get install -y curl; fi\n"},
		{debian, "", "FROM a AS b\nrun apt update; apt -o a=b install $PKGS curl«→ libssl» -y # tools\nFROM b\n"},
		{debian, "", "FROM a\nRUN apt-get update && apt-get install -y \\\n\tcurl \\\n«→\tlibssl \\\n» && true\n"},
		{debian, "", "FROM a\nRUN <<EOF\napt-get update\napt-get install -y curl«→ libssl»\nEOF\n"},
		{debian, "", "ARG V=«3.0.9-1→3.0.11-1~deb12u2»\nFROM a\nARG V\nRUN apt-get update && apt-get install openssl=$V \"libssl:amd64=${V}\"\n"},
		{debian, "", "FROM a\nRUN apt-get update && apt-get install openssl=3.0.«9→11»* curl=7.88-«1→2 libssl»\n"},
		{debian, "", "FROM a AS b\n«→" + aptClean + "»FROM scratch\nCOPY --from=b / /\n"},
		{alpine, "", "FROM a\nRUN apk add --no-cache openssl=3.1.«2-r0→7-r1 'libssl>=3.1.4-r0'»\n"},
		{alpine, "", "FROM a\nRUN apk -U add libssl~=3.1«→.7» 'openssl>=3.1.«0→7-r1»'\n"},
		{alpine, "", "FROM a\n«→RUN apk add --no-cache 'libssl>=3.1.4-r0'\n»RUN apk add --no-cache -t .build gcc && apk del .build\n"},
		{fedora, "", "FROM a\n«→RUN dnf upgrade -y libssl && dnf clean all\n»RUN dnf install -y java-1.8.0-openjdk openssl-3.0.«7-2→8-1».el9.x86_64\n"},
		{fedora, "", "FROM a\nRUN yum install -y libssl-3.0.«7→8»\n"},
		{fedora, "", "FROM a\nRUN dnf -y update curl«→ libssl»\n"},
		{minimal, "", "FROM a\n«→RUN microdnf update -y libssl && microdnf clean all\n»"},
		{suse, "", "FROM a\nRUN zypper -n in openssl=3.0.«7-1.1→8-1.1 libssl»\n"},
	} {
		for _, change := range []string{c.change, text.BOM + strings.ReplaceAll(c.change, "\n", "\r\n")} {
			before, want := sides(change)
			s := c.subject(before, c.old)
			s.Base.User = c.user
			plan, err := Plan(t.Context(), s, c.findings())
			if err != nil || len(plan.Proposals) != 1 || plan.Proposals[0][0].To != c.newest || !plan.Proposals[0][0].IsFor(c.findings()[0]) {
				t.Errorf("%q: %+v, %v", before, plan, err)
				continue
			}
			if got, _, err := Apply(t.Context(), s, fixer.Best(plan.Proposals), c.findings()); string(got) != want {
				t.Errorf("got  %q, %v\nwant %q", got, err, want)
			}
		}
	}
}

func TestOnANewBaseThatHasTheFix(t *testing.T) {
	for _, c := range []struct {
		distribution
		change string
	}{
		{debian, "FROM a\n"},
		{debian, "FROM a\n«USER 0\n" + aptClean + "USER app\n→»COPY . .\n"},
		{debian, "FROM a\nUSER 0\n«" + aptClean + "→»USER other\n"},
		{debian, "FROM a\n" + aptRun + " && useradd x\n"},
		{debian, "FROM a\nRUN apt-get update && apt-get install \\\n«  libssl=3.0.9-1 \\\n→»  curl=7.88-«1→2» \\\n  openssl=«3.0.9-1→3.0.11-1~deb12u2» unknown=1\n"},
		{debian, "FROM a\nENV V=«3.0.9-1→3.0.11-1~deb12u2»\nRUN apt-get update && apt-get install curl libssl=$V\n"},
		{debian, "FROM a\nRUN echo deb x >/etc/apt/sources.list.d/x.list && apt-get update && apt-get install curl=9\n"},
		{alpine, "FROM a\nRUN apk add --no-cache curl« 'libssl>=3.1.4-r0'→»\n"},
		{alpine, "FROM a\nRUN apk upgrade --no-cache libssl && adduser x\n"},
		{fedora, "FROM a\n«RUN dnf upgrade -y libssl && dnf clean all\n→»"},
	} {
		before, want := sides(c.change)
		plan, _ := Plan(t.Context(), c.subject("FROM a", c.old), c.findings())
		s := c.subject(before, c.newest)
		s.BaseChanged, s.Base.User = true, "app"
		got, notes, err := Apply(t.Context(), s, fixer.Best(plan.Proposals), c.findings())
		if string(got) != want || len(notes) > 0 != (before != want) {
			t.Errorf("got  %q, %q, %v\nwant %q", got, notes, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, spoil := range map[string]func(*Subject, *finding.Finding){
		"a has no package manager":                        func(s *Subject, _ *finding.Finding) { s.Base.Packages = s.Base.Packages[1:] },
		"no fixed version is known":                       func(_ *Subject, f *finding.Finding) { f.FixedIn = "" },
		"fixed in 3.2-r0, but the repositories of a have": func(_ *Subject, f *finding.Finding) { f.FixedIn = "3.2-r0" },
		"the repositories of a do not have x":             func(_ *Subject, f *finding.Finding) { f.Image.Binaries = []string{"x"} },
		"neither the base image nor a pin":                func(_ *Subject, f *finding.Finding) { f.Image.Binaries = []string{"openssl"} },
		"Dockerfile:2 holds libssl below 3.1.3":           func(s *Subject, _ *finding.Finding) { s.Data = []byte("FROM a\nRUN apk add 'libssl<3.1.3'") },
		"\"3.1.2-r0\" comes from a build argument": func(s *Subject, _ *finding.Finding) {
			s.Data, s.Args = []byte("FROM a\nARG V\nRUN apk add libssl=$V"), map[string]string{"V": "3.1.2-r0"}
		},
		"cannot fetch its package index": func(s *Subject, _ *finding.Finding) {
			s.Probe = func(context.Context, string, string) ([]byte, error) { return []byte("404\n" + noIndexMark), nil }
		},
	} {
		s, findings := alpine.subject("FROM a\n", alpine.old), alpine.findings()
		spoil(&s, &findings[0])
		if plan, err := Plan(t.Context(), s, findings); err != nil || len(plan.Proposals) > 0 || len(plan.Unfixable) != 1 || !strings.Contains(plan.Unfixable[0].Reason, want) {
			t.Errorf("got %+v, %v; want %s", plan, err, want)
		}
	}
}

func TestNamesFromAnImageStayOutOfShellLines(t *testing.T) {
	s, findings := debian.subject("FROM a\nCOPY s /etc/apt/sources.list\n", debian.old), debian.findings()
	findings[0].Image.Binaries, s.Base.Packages[1].Name = []string{"a;b", "-y", "openssl"}, "a;b"
	probe := s.Probe
	s.Probe = func(ctx context.Context, image, line string) ([]byte, error) {
		if !strings.Contains(line, "apt-cache show openssl;") {
			t.Error(line)
		}
		return probe(ctx, image, line)
	}
	if plan, _ := Plan(t.Context(), s, findings); len(plan.Unfixable) != 1 || !strings.Contains(plan.Unfixable[0].Reason, "is no package name") {
		t.Errorf("%+v", plan)
	}
}

func TestPinsAreListedAndRepaired(t *testing.T) {
	before, want := sides("FROM b AS build\nRUN apt-get install curl=7.88-«1→2» gcc\nFROM a\nARG V=3.0.9-1\nCOPY --from=build /x /x\nRUN apt-get install libssl=$V\n")
	s := debian.subject(before, debian.old)
	if pins, err := Pins(s); fmt.Sprint(pins) != "[{deb curl 7.88-1 false} {deb libssl 3.0.9-1 true}]" {
		t.Errorf("%v, %v", pins, err)
	}
	got, notes, err := Apply(t.Context(), s, nil, nil)
	if string(got) != want || !slices.Equal(notes, []string{"Dockerfile:2: curl 7.88-1 is no longer served, so the pin is now 7.88-2"}) {
		t.Errorf("%q, %q, %v", got, notes, err)
	}
}

// Whatever a package manager prints, what it offers as newest is among its versions.
func FuzzAnswers(f *testing.F) {
	for _, d := range []distribution{debian, alpine, fedora, minimal, suse} {
		f.Add(strings.ReplaceAll(d.answer, "NEW", d.newest))
	}
	f.Fuzz(func(t *testing.T, answer string) {
		for _, m := range managers() {
			for name, o := range m.read(answer, m.order) {
				if !slices.Contains(o.versions, o.newest) {
					t.Errorf("%s: %s: %+v", m.name, name, o)
				}
			}
		}
	})
}
