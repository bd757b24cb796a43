package doctor

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/doctor/conformance"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// checkGuarantees runs the conformance suite, and leaves out the checks that do not apply.
func (d Doctor) checkGuarantees(ctx context.Context, level sandbox.Level) []Check {
	suite := conformance.Checks()
	checks := make([]Check, len(suite))
	var running errgroup.Group
	running.SetLimit(min(runtime.NumCPU(), 4))
	end := d.Emit.Begin("guarantees at " + string(level) + " level")
	for i, guarantee := range suite {
		running.Go(func() error {
			check := Check{Name: string(level) + " " + guarantee.Name, Detail: guarantee.Claim}
			skipped, err := guarantee.Run(ctx, d.Manager, level)
			if check.OK = err == nil; !check.OK {
				check.Detail = "it does not hold that " + check.Detail
				check.Remedy = text.Shorten(text.Block(err.Error()), 1500) + "\nuse another level or driver, and report this"
			}
			if skipped == "" || err != nil {
				checks[i] = check
			}
			return err
		})
	}
	if running.Wait() == nil {
		end("passed", "")
	} else {
		end("failed", "")
	}
	return slices.DeleteFunc(checks, func(c Check) bool { return c.Name == "" })
}
