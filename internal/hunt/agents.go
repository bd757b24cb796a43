package hunt

import (
	"cmp"
	"context"
	"errors"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/run"
)

// Roles are those that a hunt can use.
func Roles() []role.Definition {
	return append([]role.Definition{role.Recon().Definition, role.Harness().Definition, role.Seeder().Definition, role.Finder().Definition}, ReportRoles()...)
}

// ReportRoles are those that work on bugs that are confirmed.
func ReportRoles() []role.Definition {
	return []role.Definition{role.Judge().Definition, role.Reporter().Definition, role.Grader().Definition}
}

// errPaused ends a run for a person to read the focus areas.
var errPaused = errors.New("paused")

// searchWithAgents fuzzes in three stages. The first gives agents a coverage
// to start from, and the last takes up the inputs that they leave.
func (j *job) searchWithAgents(ctx, working context.Context) error {
	desk := j.openDesk(working)
	err := j.stages(ctx, working)
	if err != nil && !errors.Is(err, errPaused) {
		desk.abandon()
	}
	if j.team.AtWork() > 0 && err == nil {
		return j.emit.Step("explain", func() (string, error) { return "", desk.close() })
	}
	return cmp.Or(err, desk.close())
}

func (j *job) stages(ctx, working context.Context) (err error) {
	if len(detect(j.target(j.source))) == 0 {
		err = j.recon(working, nil)
	} else if !j.dir.Has(focusFile) {
		err = j.searchUntil(ctx, working, j.Time/4, func(ctx context.Context, s *scout) error { return j.recon(ctx, s.build) })
	}
	if err = cmp.Or(err, working.Err()); err != nil {
		return err
	}
	if err := j.pauseBefore("first"); err != nil {
		return err
	}
	if err := j.writeHarnesses(working); err != nil {
		return err
	}
	if len(detect(j.target(j.source))) == 0 {
		return cmp.Or(j.team.Failure(), fault.Input("%s has no harness, and no agent wrote one that could be kept; see why in %s, or write one with `caulk init --harness FUNCTION`", j.Dir, j.dir.File("agents")))
	}
	// Finders wait for a recon that was cut short, or else their work would be done twice.
	surveyed := j.dir.Has(focusFile) || !j.team.Has(role.Recon().Definition) || j.team.IsOver(reconID)
	if surveyed && (j.team.Has(role.Finder().Definition) || j.team.Has(role.Seeder().Definition)) {
		if err := j.searchUntil(ctx, working, j.Time*3/4, func(ctx context.Context, s *scout) error { return s.waves(ctx) }); err != nil {
			return err
		}
	}
	return j.searchUntil(ctx, working, j.Time, nil)
}

// pauseBefore stops the run once before a wave, if the request asks for that.
func (j *job) pauseBefore(wave string) error {
	mark := "paused-before-" + wave + "-wave"
	if !j.Pause || j.dir.Has(mark) || !j.dir.Has(focusFile) {
		return nil
	}
	j.emit.Notef("paused before the %s wave of finders; edit %s if you wish, and resume", wave, j.dir.File(focusFile))
	return cmp.Or(j.dir.Write(mark, nil), errPaused)
}

// isStop reports whether a run ends because somebody asked for that.
func isStop(working context.Context, err error) bool {
	return errors.Is(context.Cause(working), run.ErrStopped) || errors.Is(err, errPaused)
}
