package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/fault"
)

// egressFlags add to the operator's egress settings.
type egressFlags struct{ config.Egress }

func addEgressFlags(cmd *cobra.Command) *egressFlags {
	f := &egressFlags{}
	cmd.Flags().StringArrayVar(&f.Allow, "allow", nil, "let sandboxes reach `HOST:PORT`; also *.DOMAIN:PORT, CIDR:PORT, and 'GET,HEAD https://HOST/PATH' (repeatable)")
	cmd.Flags().StringArrayVar(&f.Deny, "deny", nil, "refuse `HOST[:PORT]`, or some requests, whatever allows it (repeatable)")
	cmd.Flags().StringSliceVar(&f.Presets, "preset", nil, "allow the registries that a `tool` is set up to use: "+strings.Join(preset.Names(), ", "))
	cmd.Flags().BoolVar(&f.Inspect, "inspect", false, "end sandboxes' TLS, log each request, and let them only read the presets' registries")
	return f
}

// ruleList is one setting's rules, and where they go.
type ruleList struct {
	source string
	rules  []string
	parse  func(rule, source string) (egress.Rule, error)
	into   *[]egress.Rule
}

func parseRules(lists ...ruleList) error {
	for _, list := range lists {
		for _, written := range list.rules {
			rule, err := list.parse(written, list.source)
			if err != nil {
				return fault.Input("%s: %w", list.source, err)
			}
			*list.into = append(*list.into, rule)
		}
	}
	return nil
}

// rules returns the policy without the presets, which have to ask tools.
func (f *egressFlags) rules(settings config.Egress) (egress.Policy, error) {
	policy := egress.Policy{Inspect: f.Inspect || settings.Inspect}
	err := parseRules(
		ruleList{"--allow", f.Allow, egress.ParseAllow, &policy.Allow}, ruleList{"egress.allow", settings.Allow, egress.ParseAllow, &policy.Allow},
		ruleList{"--deny", f.Deny, egress.ParseDeny, &policy.Deny}, ruleList{"egress.deny", settings.Deny, egress.ParseDeny, &policy.Deny},
	)
	return policy, err
}

// access builds the one policy that both sandboxes and `policy explain` use.
func (f *egressFlags) access(ctx context.Context, settings config.Egress) (access preset.Access, err error) {
	if access.Policy, err = f.rules(settings); err != nil {
		return access, err
	}
	// A mirror that go is set up to use counts as named, however it is allowed.
	if configured := (preset.Access{}); access.Policy.HasNameRule() && configured.Add(ctx, "go") == nil {
		access.Policy.Named = configured.Policy.Named
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(settings.Presets, f.Presets)))) {
		if err := access.Add(ctx, name); err != nil {
			return access, err
		}
	}
	return access, nil
}

func (a *app) enforcePerimeter() error {
	own, perimeter := a.settings.Egress.Controller, egress.Perimeter{Offline: a.offline}
	if slices.ContainsFunc(slices.Concat(own.Allow, own.Deny), func(rule string) bool { return strings.Contains(rule, "://") }) {
		return fault.Input("egress.controller takes no URL; write each rule as HOST:PORT, *.DOMAIN:PORT or CIDR:PORT")
	}
	err := parseRules(
		ruleList{"egress.controller.allow", own.Allow, egress.ParseAllow, &perimeter.Allow},
		ruleList{"egress.controller.deny", own.Deny, egress.ParseDeny, &perimeter.Deny},
	)
	perimeter.Enforce()
	return err
}
