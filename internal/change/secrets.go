package change

import (
	"bytes"
	"fmt"
	"path"
	"strings"

	"github.com/caulk-project/caulk/internal/secret"
)

// addedSecret never quotes what it found: its answer ends up in logs and summaries.
func addedSecret(e edit) string {
	if base := strings.ToLower(path.Base(e.name)); e.old == nil && (base == ".env" || base == ".netrc") {
		return "such a file holds secrets"
	}
	had := map[string]bool{}
	for line := range bytes.Lines(e.before) {
		had[string(line)] = true
	}
	number := 0
	for line := range bytes.Lines(e.after) {
		if number++; !had[string(line)] && secret.IsIn(line) {
			return fmt.Sprintf("line %d holds what looks like a secret", number)
		}
	}
	return ""
}
