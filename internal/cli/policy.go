package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/secret"
)

func (a *app) policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain HOST[:PORT]|URL",
		Short: "Say whether a sandbox could reach a destination, and why",
		Long: `Say whether a sandbox could reach a destination, and why, by asking the code that
enforces it. The exit status is 0 if it could, and 1 if not.`,
		Example: "  caulk policy explain example.com:443 --allow '*.example.com:443'",
		Args:    cobra.ExactArgs(1),
	}
	flags, format := addEgressFlags(cmd), formatFlag(cmd)
	resolve := cmd.Flags().Bool("resolve", false, "also look an allowed name up, and judge its addresses")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		d, err := parseDestination(args[0])
		if err != nil {
			return fault.Input("%w", err)
		}
		access, err := flags.access(ctx, a.settings.Egress)
		if err != nil {
			return err
		}
		decision := access.Policy.Decide(d)
		if *resolve {
			if decision, err = egress.NewGate(access.Policy, egress.HostNetwork(), nil).Check(ctx, d); err != nil {
				return fmt.Errorf("%s is allowed by name, but: %w", d, err)
			}
		}
		return a.presentDecision(decision, format)
	})
	return group("policy", "Ask about the egress policy", cmd)
}

func parseDestination(written string) (egress.Destination, error) {
	if !strings.Contains(written, "://") {
		return egress.ParseDestination(written, 443)
	}
	u, _, err := secret.SplitURL(written)
	if err != nil {
		return egress.Destination{}, err
	}
	return egress.DestinationOf(u)
}

func (a *app) presentDecision(decision egress.Decision, format *choice) error {
	verdict, status := report.Cell{Style: report.Red, Text: "refused by policy"}, exitFindings
	if decision.Allowed {
		verdict, status = report.Cell{Style: report.Green, Text: "allowed"}, exitClean
	}
	err := a.present(format, struct {
		schema
		egress.Decision
	}{currentSchema, decision}, func(t report.Terminal) {
		t.Line("", report.Cell{Style: report.Bold, Text: decision.Destination}, report.Cell{Text: "is"}, verdict)
		t.Line("  ", report.Cell{Text: decision.Reason})
		for _, addr := range decision.Addresses {
			t.Line("  ", report.Cell{Text: "at " + addr.String()})
		}
	})
	if err != nil {
		return err
	}
	return status
}
