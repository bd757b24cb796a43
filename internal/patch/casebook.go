package patch

import (
	"context"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/tree"
)

// Dir holds what models have written for a run's flaws.
const Dir = "patches"

// Flaw is a confirmed bug or incident. Patch is its proven one, if it has one.
type Flaw struct{ ID, Title, Patch string }

// Case is all that a flaw's patcher needs.
type Case struct {
	// Files have the flaw.
	Files tree.Tree
	Brief string
	Place func(context.Context) (agent.Place, error)
}

// Casebook is the claimed run of a hunt, in crashes or in logs.
type Casebook interface {
	Team() *agent.Team
	// Choose returns the flaw whose ID starts with id, or if that is empty all that are the target's to mend.
	Choose(id string) ([]Flaw, error)
	Case(ctx context.Context, id string) (Case, error)
	Verify(ctx context.Context, claim proof.Claim) (report.Verified, error)
	// Settle records a proven patch. It returns the flaws that were taken for the same, and that the diff does not mend.
	Settle(ctx context.Context, id string, mended Case, diff []byte, patchFile string) ([]Flaw, error)
	// Deliver writes a patch into the directory that was hunted.
	Deliver(id string, patch []byte) error
	// Close brings the run's summaries up to date, and returns its headline.
	Close() (string, error)
}
