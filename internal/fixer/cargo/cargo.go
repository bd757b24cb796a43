// Package cargo raises versions in Cargo.lock.
package cargo

import (
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/scan/cargo"
)

// Manager implements language.Manager.
type Manager struct {
	language.Manager
	Reader  cargo.Reader
	Presets *preset.Source
}
