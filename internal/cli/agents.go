package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/external"
	"github.com/caulk-project/caulk/internal/agent/role"
)

// modelFlags say which model works on a run, and for how much.
type modelFlags struct {
	agent.Choice
	none bool
}

func addModelFlags(cmd *cobra.Command) *modelFlags {
	f := &modelFlags{}
	cmd.Flags().StringVar(&f.Model, "model", "", "the model for every role: a `name` in the settings, anthropic/MODEL or openai/MODEL")
	cmd.Flags().BoolVar(&f.none, "no-model", false, "use no model, whatever the settings say")
	cmd.Flags().Var(&f.MaxCost, "max-cost", "the most that the run's agents may cost in all, by the model's price")
	cmd.Flags().Var(&f.MaxTokens, "max-tokens", "the most tokens for the run's agents in all (default 50M)")
	cmd.MarkFlagsMutuallyExclusive("model", "no-model")
	return f
}

// agency lays the flags over what a run has recorded, and opens the models of the roles that a command can use.
func (a *app) agency(ctx context.Context, f *modelFlags, recorded *agent.Choice, roles []role.Definition) (agent.Agency, error) {
	if f != nil {
		if *recorded = f.Or(*recorded); f.none {
			recorded.Model = agent.NoModel
		}
	}
	bounds, err := a.given.rules(a.settings.Egress)
	if err != nil {
		return agent.Agency{}, err
	}
	return agent.NewAgency(ctx, a.settings, bounds, *recorded, roles, external.New)
}

// modelFailure makes a result that a model's failure left open count as the environment's fault.
func modelFailure(message string) error {
	if message == "" {
		return nil
	}
	return exitMachine
}
