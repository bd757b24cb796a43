package forge

import (
	"errors"
	"time"
)

// The failures that callers tell apart. Any other may pass by itself.
var (
	ErrNotFound = errors.New("the forge does not have it, or hides it from this credential")
	ErrExists   = errors.New("a pull request from this branch is open already")
	// ErrDenied means that the credential is wrong or lacks a right.
	ErrDenied = errors.New("the forge refused the credential")
	// ErrInvalid means that the forge refused what was asked, and would again.
	ErrInvalid     = errors.New("the forge refused the request")
	ErrUnsupported = errors.New("the forge cannot do that")
	ErrSignature   = errors.New("the webhook's signature is missing or wrong")
)

// RateLimit means that nothing was done, and nothing should be asked before Until.
type RateLimit struct{ Until time.Time }

func (r RateLimit) Error() string {
	return "the forge's rate limit holds until " + r.Until.UTC().Format(time.RFC3339)
}
