package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

// Machine is what a worker's own machine can do, set up by the operator's settings. It gets no forge's credential.
type Machine interface {
	Library() (*advisory.Library, error)
	Registries(ctx context.Context) (image.Registries, error)
	// LayerCache is the directory that keeps what image layers hold.
	LayerCache() string
	// Open returns a checkout's files, and the scanner for them.
	Open(ctx context.Context, dir string, library *advisory.Library) (scan.Scanner, tree.Tree, error)
	// Trace scans a checkout, and says what its code calls.
	Trace(ctx context.Context, dir string, library *advisory.Library) (scan.Result, error)

	// Fix goes on with the task's run, if there is one.
	Fix(ctx context.Context, task Task) (report.Fix, error)
	// RepairCI returns ErrNoModel without one.
	RepairCI(ctx context.Context, task Task, breakage fix.Breakage) (fix.CIRepair, error)
	Hunt(ctx context.Context, task Task, length time.Duration) (report.Hunt, error)
}

// ErrNoModel means that no model serves the role that a task needs.
var ErrNoModel = errors.New("no model is set up to repair it")

// Task is one run of a pipeline.
type Task struct {
	// Name is the repository's, Source its checkout, and Run the run's directory.
	Name, Source, Run string
	Severity          finding.Severity
	// Lessons are added to every agent's instructions.
	Lessons string
	Agents  agent.Choice
	Show    run.Emit
}
