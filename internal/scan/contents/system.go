package contents

import (
	"cmp"
	"path"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan/purl"
	"github.com/caulk-project/caulk/internal/text"
)

// system is what an os-release file says.
type system struct {
	ID       string `json:"id"`
	Version  string `json:"version,omitempty"`
	Codename string `json:"codename,omitempty"`
}

// isOSRelease takes in the files that /etc/os-release may link to.
func isOSRelease(name string) bool { return strings.Contains(path.Base(name), "os-release") }

func parseOSRelease(in input) (file, error) {
	var s system
	_ = in.eachLine(func(line string) bool { // the name may be a manual page's
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if field := map[string]*string{"ID": &s.ID, "VERSION_ID": &s.Version, "VERSION_CODENAME": &s.Codename}[key]; field != nil {
			*field = text.Shorten(strings.Trim(value, `"' `), 64)
		}
		return true
	})
	if s.ID == "" {
		return file{}, nil
	}
	return file{System: &s}, nil
}

func (s system) ecosystem() string {
	// Debian gives a release its number only when it is stable.
	return advisory.Distribution(s.ID, cmp.Or(s.Version, purl.ReleaseNamed(s.Codename)))
}

// installs reports whether packages of this kind can be a distribution's own.
func installs(distribution string, kind finding.Kind) bool {
	own, isKnown := purl.KindIn(distribution)
	return !isKnown || kind == own
}

// installed gathers a database's packages. One for several architectures counts once.
type installed struct {
	list []entry
	seen map[entry]bool
}

func (p *installed) add(e entry) {
	e.Source, e.SourceVersion = cmp.Or(e.Source, e.Name), cmp.Or(e.SourceVersion, e.Version)
	if p.seen == nil {
		p.seen = map[entry]bool{}
	}
	if e.Name != "" && e.Version != "" && !p.seen[e] && len(p.list) <= maxListed {
		p.list, p.seen[e] = append(p.list, e), true
	}
}

func parseDpkg(in input) (file, error) {
	var packages installed
	var e entry
	var isGone bool
	finish := func() {
		if !isGone {
			packages.add(e)
		}
		e, isGone = entry{}, false
	}
	err := in.eachLine(func(line string) bool {
		key, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimSpace(value); strings.ToLower(key) {
		case "":
			finish()
		case "package":
			e.Name = value
		case "version":
			e.Version = value
		case "source":
			name, version, _ := strings.Cut(value, "(")
			e.Source, e.SourceVersion = strings.TrimSpace(name), strings.Trim(version, ") ")
		case "status": // in every other state, its files are there
			isGone = strings.HasSuffix(value, "not-installed") || strings.HasSuffix(value, "config-files")
		}
		return true
	})
	finish()
	return file{Packages: packages.list}, err
}

// parseDpkgFiles reads a package's list of paths, or of checksums and paths.
func parseDpkgFiles(in input) (f file, err error) {
	err = in.eachLine(func(line string) bool {
		if !strings.HasPrefix(line, "/") {
			_, line, _ = strings.Cut(line, "  ")
		}
		if line != "" {
			f.Owns.own(line)
		}
		return len(f.Owns) <= maxOwned
	})
	return f, err
}

func parseAPK(in input) (f file, err error) {
	var packages installed
	var e entry
	var dir string
	err = in.eachLine(func(line string) bool {
		switch key, value, _ := strings.Cut(line, ":"); key {
		case "":
			packages.add(e)
			e, dir = entry{}, ""
		case "P":
			e.Name = value
		case "V":
			e.Version = value
		case "o":
			e.Source = value
		case "F":
			dir = value[:min(len(value), maxPathBytes)]
		case "R":
			f.Owns.own(dir + "/" + value)
		}
		return len(f.Owns) <= maxOwned
	})
	packages.add(e)
	f.Packages = packages.list
	return f, err
}
