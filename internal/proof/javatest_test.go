package proof

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSurefireResultsAreReadInItsOldAndNewForm(t *testing.T) {
	got := resultsOfOutput(`
Running a.Old
Tests run: 3, Failures: 0, Errors: 1, Skipped: 1, Time elapsed: 0.8 sec <<< FAILURE!
good(a.Old)  Time elapsed: 0.02 sec
bad(a.Old)  Time elapsed: 0.1 sec  <<< ERROR!
later(a.Old) skipped
[INFO] Running a.New
[INFO] Running a.Brief
[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! -- in a.New
[INFO] a.New.good -- Time elapsed: 0.01 s
[ERROR] a.New.bad -- Time elapsed: 0.01 s <<< FAILURE!
[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 0.1 s - in a.Brief
[ERROR] Tests run: 7, Failures: 1, Errors: 1, Skipped: 1
`)
	if diff := cmp.Diff(Results{
		"a.Old": Failed, "a.Old good": Passed, "a.Old bad": Failed, "a.Old later": Skipped,
		"a.New": Failed, "a.New good": Passed, "a.New bad": Failed, "a.Brief": Passed,
	}, got); diff != "" {
		t.Error(diff)
	}
}
