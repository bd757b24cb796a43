// Package fault says whose failure an error is. An error that is not marked
// here is the machine's.
package fault

import (
	"errors"
	"fmt"
)

type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// Input reports wrong usage, settings or input: something the user can correct.
func Input(format string, args ...any) error {
	return inputError{fmt.Errorf(format, args...)}
}

// IsInput reports whether err, or an error it wraps, came from Input.
func IsInput(err error) bool {
	_, ok := errors.AsType[inputError](err)
	return ok
}

// IsOffline reports whether err is that --offline keeps caulk from a public address.
func IsOffline(err error) bool {
	var refusal interface{ Offline() bool }
	return errors.As(err, &refusal) && refusal.Offline()
}
