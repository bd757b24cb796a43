// Package pypi raises versions in pip requirements and the lockfiles of uv and Poetry.
package pypi

import (
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/scan/pypi"
)

// Manager implements language.Manager.
type Manager struct {
	language.Manager
	Reader  pypi.Reader
	Presets *preset.Source
}
