// Package npm raises versions in the lockfiles of npm, pnpm and Yarn.
package npm

import (
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/scan/npm"
)

// Manager implements language.Manager.
type Manager struct {
	language.Manager
	Reader  npm.Reader
	Presets *preset.Source
}
