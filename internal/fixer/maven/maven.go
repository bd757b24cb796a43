// Package maven raises versions in Maven's POMs.
package maven

import (
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/scan/maven"
)

// Manager implements language.Manager.
type Manager struct {
	language.Manager
	Reader  maven.Reader
	Presets *preset.Source
}
