package preset

import (
	"context"
	"net/url"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// APTSettings is the file of Access.Home with what apt must know about the host's mirrors.
const APTSettings = ".config/apt.conf"

func loadAPT(ctx context.Context, a *Access) error {
	// Given the host's lists, apt-get would spend most of a second reading them.
	sources, err := ask(ctx, nil, "apt-get", "-o", "Dir::State::Lists=/nonexistent", "-o", "Dir::State::Status=/dev/null", "-o", "Dir::Cache::PkgCache=", "-o", "Dir::Cache::SrcPkgCache=",
		"indextargets", "--no-release-info", "--format", "$(REPO_URI)")
	if err != nil {
		return err
	}
	for source := range strings.FieldsSeq(sources) {
		if strings.HasPrefix(source, "http") {
			if err := a.allowConfigured(source, "apt"); err != nil {
				return err
			}
		}
	}
	// A mirror that is a snapshot needs these.
	settings, err := ask(ctx, nil, "apt-config", "dump", "Acquire::Check-Valid-Until", "Acquire::Check-Date")
	if settings != "" {
		a.addHomeFile(APTSettings, []byte(settings+"\n"))
	}
	return err
}

var sourceURL = text.Pattern(`https?://[A-Za-z0-9.-]+(:\d+)?`)

// sourcesIn finds the servers in a package manager's list of sources.
func sourcesIn(list string) (found []string) {
	for line := range strings.Lines(list) {
		line, _, _ = strings.Cut(line, "#")
		found = append(found, sourceURL().FindAllString(line, -1)...)
	}
	return found
}

// AllowSources opens the servers in a trusted image's list of package sources,
// but only at public addresses.
func (a *Access) AllowSources(list string) {
	for _, source := range sourcesIn(list) {
		if u, err := url.Parse(source); err == nil {
			_ = a.allow(u, "base image", false) // a malformed one stays closed
		}
	}
}
