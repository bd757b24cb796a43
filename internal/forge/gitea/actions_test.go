package gitea

import (
	"testing"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/caulk-project/caulk/internal/forge"
)

// The Gitea of the contract test lists no steps, and its API cannot cancel.
func TestWhatAJobAddsToItsStatus(t *testing.T) {
	steps := []*sdk.ActionWorkflowStep{{Name: "checkout", Conclusion: "success"}, {Name: "compile", Conclusion: "failure"}}
	for conclusion, want := range map[string]forge.Check{
		"failure":   {ID: "job/1/2/3", State: forge.Failed, Summary: "Ended\nFailed step: compile", Workflow: "ci.yml"},
		"cancelled": {ID: "job/1/2/3", State: forge.Broken, Summary: "Ended", Workflow: "ci.yml"},
	} {
		status := &sdk.Status{ID: 3, State: sdk.StatusFailure, Description: "Ended"}
		check := (&client{}).fromStatus(status, "abc")
		job{&sdk.ActionWorkflowJob{RunID: 1, ID: 2, Conclusion: conclusion, Steps: steps}, "ci.yml"}.describe(&check, status)
		if check != want {
			t.Errorf("got %+v, want %+v", check, want)
		}
	}
}
