package fixer

import "time"

// Cutoff is the latest that a version may have been published. The zero Cutoff takes all.
type Cutoff struct{ time.Time }

// Obstacle says why a version is too young, or "". An unknown date is the zero time.
func (c Cutoff) Obstacle(published func() (time.Time, error)) (string, error) {
	if c.IsZero() {
		return "", nil
	}
	switch at, err := published(); {
	case err != nil:
		return "", err
	case at.IsZero():
		return "has no date in the registry, which min_release_age needs", nil
	case at.After(c.Time):
		return "was published on " + at.UTC().Format(time.DateOnly) + ", and is younger than min_release_age", nil
	}
	return "", nil
}
