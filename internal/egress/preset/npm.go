package preset

import (
	"context"
	"slices"
)

func loadNPM(ctx context.Context, a *Access) error {
	setting, err := ask(ctx, []string{"npm_config_update_notifier=false"}, "npm", "config", "get", "registry")
	if err != nil {
		return err
	}
	registry, err := a.allowConfigured(setting, "npm")
	if err != nil {
		return err
	}
	a.Env = append(slices.Clip(a.Env), "npm_config_registry="+registry.String())
	return nil
}
