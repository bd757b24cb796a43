package preset

import "context"

func loadMaven(context.Context, *Access) error { return nil }
