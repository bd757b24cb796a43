package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/secret"
)

func (a *app) policyCommand() *cobra.Command {
	return group("policy", "Ask about the egress policy, or learn one", a.explainCommand(), a.learnCommand())
}

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain HOST[:PORT]|URL",
		Short: "Say whether a sandbox could reach a destination, and why",
		Long: `Say whether a sandbox could reach a destination, and why, by asking the code that
enforces it. The exit status is 0 if it could, and 1 if not.`,
		Example: "  caulk policy explain example.com:443 --allow '*.example.com:443'\n  caulk policy explain --method PUT https://example.com/lib --allow 'GET https://example.com'",
		Args:    cobra.ExactArgs(1),
	}
	flags, format := addEgressFlags(cmd), formatFlag(cmd)
	resolve := cmd.Flags().Bool("resolve", false, "also look an allowed name up, and judge its addresses")
	method := cmd.Flags().String("method", http.MethodGet, "the `method` of the request for a URL")
	controller := cmd.Flags().Bool("controller", false, "ask about caulk's own connections, not a sandbox's")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		d, u, err := parseDestination(args[0])
		if err != nil {
			return fault.Input("%w", err)
		}
		access, err := flags.access(ctx, a.settings.Egress)
		if err != nil {
			return err
		}
		decision := access.Policy.Decide(d)
		if u != nil {
			decision = access.Policy.DecideRequest(strings.ToUpper(*method), u)
		}
		if *controller {
			decision, err = egress.ExplainOwn(ctx, d)
		} else if *resolve || a.offline {
			decision, err = egress.NewGate(access.Policy, egress.HostNetwork(), nil).Check(ctx, d, decision)
		}
		if err != nil {
			return fmt.Errorf("%s is allowed by name, but: %w", d, err)
		}
		return a.presentDecision(decision, format)
	})
	return cmd
}

// parseDestination returns no URL for HOST:PORT.
func parseDestination(written string) (d egress.Destination, u *url.URL, err error) {
	if !strings.Contains(written, "://") {
		d, err = egress.ParseDestination(written, 443)
	} else if u, _, err = secret.SplitURL(written); err == nil {
		d, err = egress.DestinationOf(u)
	}
	return d, u, err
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
