package guest

import (
	"os"

	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// The guest takes over as soon as its own packages are ready. Initialising the
// rest of caulk, the models' SDKs above all, would add a tenth to every sandbox's start.
func init() {
	if len(os.Args) > 1 && os.Args[1] == wire.GuestCommand {
		os.Exit(Main())
	}
}
