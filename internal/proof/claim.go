package proof

import "time"

// SubjectFile holds the ID of the bug or incident that the proof beside it is about.
const SubjectFile = "bug"

// Claim is a patch that is said to fix a bug or an incident. Only the diff's text comes from its author.
type Claim struct {
	Bug  string
	Diff []byte
	// Time is for fresh fuzzing.
	Time time.Duration
	// ByModel holds the diff to the rules for models.
	ByModel bool
	// Name, if set, names the challenger, so that a proof which is climbed again pays for no second one.
	Name string
	// Quick ends after the tests, and so proves nothing.
	Quick bool
}
