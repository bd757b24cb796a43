package preset

import (
	"context"
	"strings"
)

func loadAPT(ctx context.Context, a *Access) error {
	sources, err := ask(ctx, nil, "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
	if err != nil {
		return err
	}
	for source := range strings.FieldsSeq(sources) {
		if strings.HasPrefix(source, "http") {
			if _, err := a.allowConfigured(source, "apt"); err != nil {
				return err
			}
		}
	}
	return nil
}
