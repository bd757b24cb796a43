package finding

// Package is one piece of software that an image, an SBOM or a project holds.
type Package struct {
	// Ecosystem is OSV's name, with the release for a distribution, such as "Debian:12".
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
	Version   string `json:"version"`
	// Source and SourceVersion are what a distribution built it from, and files its advisories under.
	Source        string `json:"source,omitempty"`
	SourceVersion string `json:"source_version,omitempty"`
	// Distributed means that it is part of a distribution's package, whose advisories judge it.
	Distributed bool `json:"distributed,omitempty"`
	// Path is the file that records it.
	Path  string   `json:"path"`
	Image *InImage `json:"image,omitempty"`
}

// InImage says where in a container image a package lies.
type InImage struct {
	Kind Kind `json:"kind"`
	// File is the package database, program or metadata file, from the image's root.
	File string `json:"file"`
	// Layer is the diff ID of the layer that brought this version, and LayerIndex its position from 0.
	Layer      string `json:"layer"`
	LayerIndex int    `json:"layer_index"`
	// Instruction made that layer, as far as the image's history or the Dockerfile says.
	Instruction string `json:"instruction,omitempty"`
	// FromBase is nil if nothing says where the base image ends.
	FromBase *bool `json:"from_base"`
	// Binaries are the installed packages that a distribution built from a finding's source package.
	Binaries []string `json:"binaries,omitempty"`
	// Program and ProgramVersion are the main module of a Go binary, and ProgramPath its main package.
	Program        string `json:"program,omitempty"`
	ProgramVersion string `json:"program_version,omitempty"`
	ProgramPath    string `json:"program_path,omitempty"`
}

// Kind is how a package got into an image.
type Kind string

// The kinds of package.
const (
	Deb      Kind = "deb"
	APK      Kind = "apk"
	RPM      Kind = "rpm"
	GoBinary Kind = "go-binary"
	// Library is a package of npm, PyPI, Maven or another language's registry.
	Library Kind = "library"
)

// IsOS reports whether a distribution's package manager installed it.
func (k Kind) IsOS() bool { return k == Deb || k == APK || k == RPM }
