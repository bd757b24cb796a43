package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/text"
)

// acceptEngine tries a runsc the first time it is used. Some, Debian 12's among
// them, start well and then fail ls and stat; the version does not tell which.
func (s *Sandbox) acceptEngine() error {
	marker, accepted, err := s.manager.acceptance(s.spec.Level)
	if accepted || err != nil {
		return err
	}
	var complaint text.Excerpt
	status, err := s.Exec(Command{Args: Shell("{ ls -ld /usr; stat /usr; } >/dev/null"), Stdout: &complaint, Service: true})
	if err != nil {
		return err
	}
	if status != 0 {
		return fmt.Errorf("this runsc cannot run ls and stat: %s", text.Line(complaint.String()))
	}
	return disk.Write(marker, nil)
}

// acceptEngineForRoot has a runsc tried on the host's system before it runs
// another root, whose programs must not decide the verdict.
func (m *Manager) acceptEngineForRoot(ctx context.Context, spec Spec) error {
	if spec.Root.IsHost() {
		return nil
	}
	if _, accepted, err := m.acceptance(spec.Level); accepted || err != nil {
		return err
	}
	trial, err := m.Start(ctx, Spec{Level: spec.Level})
	if err != nil {
		return err
	}
	return trial.Close()
}

// acceptance returns the file that marks an engine as accepted, and whether it is.
func (m *Manager) acceptance(level Level) (marker string, accepted bool, _ error) {
	if level != GVisor {
		return "", true, nil
	}
	program, err := m.FindEngine(level)
	if err != nil {
		return "", false, err
	}
	info, err := os.Stat(program)
	if err != nil {
		return "", false, err
	}
	identity := sha256.Sum256(fmt.Append(nil, program, info.Size(), info.ModTime().UnixNano()))
	marker = filepath.Join(m.Dir, "accepted", fmt.Sprintf("%x", identity[:8]))
	_, err = os.Stat(marker)
	return marker, err == nil, nil
}
