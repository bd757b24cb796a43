package preset

import (
	"context"
	"fmt"
	"os"
	"strings"
)

func loadAPK(_ context.Context, a *Access) error {
	list, err := os.ReadFile("/etc/apk/repositories")
	if err != nil {
		return fmt.Errorf("%w; name Alpine's mirror with --allow", err)
	}
	for source := range strings.FieldsSeq(string(list)) {
		if strings.HasPrefix(source, "http") {
			if err := a.allowConfigured(source, "apk"); err != nil {
				return err
			}
		}
	}
	return nil
}
