package ospackages

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/text"
)

// offer is what the repositories have of one package.
type offer struct {
	versions []string
	// newest is what an upgrade takes, and source the version of the source package behind it.
	newest, source string
}

type shelf struct {
	offers map[string]offer
	err    error
}

const (
	indexMark   = "caulk: the index follows"
	noIndexMark = "caulk: no index"
)

// shelf asks an image once about every package that matters on it.
func (j *job) shelf(ctx context.Context, image string, m manager) (map[string]offer, error) {
	if _, asked := j.shelves[image]; !asked {
		offers, err := j.ask(ctx, image, m)
		j.shelves[image] = shelf{offers, err}
	}
	return j.shelves[image].offers, j.shelves[image].err
}

func (j *job) ask(ctx context.Context, image string, m manager) (map[string]offer, error) {
	line := fmt.Sprintf("export LC_ALL=C; if %s 2>&1; then echo %s; { %s; } 2>/dev/null; else echo %s; fi; true",
		m.refresh, indexMark, withNames(m.query, j.namesOn(image)), noIndexMark)
	output, err := j.Probe(ctx, image, line)
	if err != nil {
		return nil, err
	}
	log, answer, fetched := strings.Cut(string(output), indexMark+"\n")
	if !fetched {
		log, _, _ = strings.Cut(log, noIndexMark)
		lines := strings.Split(strings.TrimSpace(log), "\n")
		cause := strings.Join(lines[max(0, len(lines)-2):], " ")
		return nil, fixer.Refuse("%s cannot fetch its package index; its release may have ended, or the network policy may not allow its repositories: %s", image, text.Shorten(text.Line(cause), 300))
	}
	return m.read(answer, m.order), nil
}

func (j *job) namesOn(image string) []string {
	var names []string
	for _, call := range j.calls {
		for _, it := range call.items {
			if call.image() == image && (it.bound != free || call.upgradeOnly) {
				names = append(names, it.name)
			}
		}
	}
	for _, src := range j.sources {
		if image == j.image {
			names = append(names, j.binariesOf(src)...)
		}
	}
	return slices.DeleteFunc(distinct(names), func(name string) bool { return !isName(name) })
}

// isName guards shell lines against an image's package database.
func isName(s string) bool {
	return s != "" && dockerfile.IsPlain(s) && !strings.ContainsAny(s[:1], "-+~.") && !strings.ContainsAny(s, "/=@:^%") && !strings.HasSuffix(s, "-")
}

func record(offers map[string]offer, name, version string, order advisory.Order) {
	o := offers[name]
	if o.versions = append(o.versions, version); o.newest == "" || order(version, o.newest) > 0 {
		o.newest, o.source = version, version
	}
	offers[name] = o
}

// readRecords reads apt-cache show. A package's last record is the one that apt would install.
func readRecords(output string, _ advisory.Order) map[string]offer {
	offers := map[string]offer{}
	for paragraph := range strings.SplitSeq(output, "\n\n") {
		fields := map[string]string{}
		for line := range strings.Lines(paragraph) {
			key, value, _ := strings.Cut(line, ":")
			fields[key] = strings.TrimSpace(value)
		}
		if name, version := fields["Package"], fields["Version"]; version != "" {
			_, source, _ := strings.Cut(strings.TrimSuffix(fields["Source"], ")"), "(")
			offers[name] = offer{append(offers[name].versions, version), version, cmp.Or(source, version)}
		}
	}
	return offers
}

// readPolicy reads apk policy: a package, its versions, and where each is. Only a tag reaches a tagged repository.
func readPolicy(output string, order advisory.Order) map[string]offer {
	offers := map[string]offer{}
	var name, version string
	for line := range strings.Lines(output) {
		switch line = strings.TrimSpace(line); {
		case strings.HasSuffix(line, " policy:"):
			name, version = strings.TrimSuffix(line, " policy:"), ""
		case strings.HasSuffix(line, ":"):
			version = strings.TrimSuffix(line, ":")
		case version != "" && line != "" && line[0] != '@':
			record(offers, name, version, order)
		}
	}
	return offers
}

// readList reads dnf's and yum's rows of NAME.ARCH VERSION REPOSITORY, which a long name breaks in two.
func readList(output string, order advisory.Order) map[string]offer {
	offers := map[string]offer{}
	words := strings.Fields(output)
	for i := 0; i+1 < len(words); i++ {
		if name, arch := cutArch(words[i]); arch != "" && isDigit(words[i+1][0]) && strings.Contains(words[i+1], "-") {
			record(offers, name, words[i+1], order)
		}
	}
	return offers
}

// readRepoquery reads lines of NAME-VERSION-RELEASE.ARCH.
func readRepoquery(output string, order advisory.Order) map[string]offer {
	offers := map[string]offer{}
	for word := range strings.FieldsSeq(output) {
		word, arch := cutArch(word)
		if parts := strings.Split(word, "-"); arch != "" && len(parts) > 2 {
			record(offers, strings.Join(parts[:len(parts)-2], "-"), strings.Join(parts[len(parts)-2:], "-"), order)
		}
	}
	return offers
}

// readTable reads zypper's rows of STATUS | NAME | TYPE | VERSION | ARCH | REPOSITORY.
func readTable(output string, order advisory.Order) map[string]offer {
	offers := map[string]offer{}
	for line := range strings.Lines(output) {
		if cells := strings.Split(line, "|"); len(cells) > 4 && strings.TrimSpace(cells[2]) == "package" {
			record(offers, strings.TrimSpace(cells[1]), strings.TrimSpace(cells[3]), order)
		}
	}
	return offers
}

func cutArch(word string) (rest, arch string) {
	i := strings.LastIndexByte(word, '.')
	if i < 0 || !slices.Contains([]string{"noarch", "x86_64", "x86_64_v2", "aarch64", "i686", "i586", "ppc64le", "s390x", "riscv64", "armv7hl"}, word[i+1:]) {
		return word, ""
	}
	return word[:i], word[i+1:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
