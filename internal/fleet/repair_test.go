package fleet

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

// fail reports a red check on a change's head, once the forge shows that.
func (r *rig) fail(change store.Change) {
	r.await("~/app/pulls/1", change.Pull.Head)
	r.status(change.Pull.Head, "test", "failure", "the port is in use")
}

func TestAFlakyCheckIsRunAgainUntilTheRoundsAreUsedUp(t *testing.T) {
	r := newRig(t, "  ci: {rounds: 2}")
	r.push("app", "main", "a v1.0.0")
	var told []fix.Breakage
	r.ciRepairer = func(_ Task, b fix.Breakage) fix.CIRepair {
		told = append(told, b)
		return fix.CIRepair{Diagnosis: role.Diagnosis{Verdict: role.Flaky, Evidence: b.Checks[0].Summary, Change: role.Change{Summary: "Two tests share a port."}}}
	}
	r.fail(r.cycle(store.Watching)[0])
	r.fail(r.cycle(store.Watching)[0])
	r.fail(r.cycle(store.Watching)[0])
	given := r.cycle(store.NeedsPerson)[0]
	if len(told) != 2 || len(told[1].Earlier) != 1 || !strings.Contains(given.Reason, "2 rounds of repair") {
		t.Errorf("the model was told %+v, and the person %q", told, given.Reason)
	}
	if commits, accounts := r.count("~/app/pulls/1/commits", `"parents"`), r.count("~/app/issues/1/comments", "Two tests share a port"); commits != 3 || accounts != 2 {
		t.Errorf("%d commits, and %d accounts of a retry", commits, accounts)
	}
}

func TestAModelsRepairIsPushedOnlyWhenApproved(t *testing.T) {
	r := newRig(t, "")
	r.push("app", "main", "a v1.0.0")
	var result report.Fix
	r.after = func(_ Task, made *report.Fix) { result = *made }
	r.ciRepairer = func(task Task, b fix.Breakage) fix.CIRepair {
		result.Patch = filepath.Join(task.Run, "patch.diff")
		diff, err := os.ReadFile(result.Patch)
		diff = fmt.Appendf(diff, "diff --git a/%d.go b/%[1]d.go\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]d.go\n@@ -0,0 +1 @@\n+package app\n", b.Round)
		if err := cmp.Or(err, disk.Write(result.Patch, diff)); err != nil {
			t.Error(err)
		}
		result.Proof.Inputs.Diff, result.Repairs = proof.DigestOf(diff), []report.Repair{{Agent: "ci-repairer"}}
		return fix.CIRepair{Diagnosis: role.Diagnosis{Verdict: role.Changed}, Fix: result}
	}
	r.fail(r.cycle(store.Watching)[0])
	held, c := r.quietCycle(store.Held)[0], r.controller()
	_, err := c.Approve(t.Context(), held.ID, ShortDiff(*held.Fix))
	must(t, err)
	pushed := r.cycle(store.Watching)[0]

	// An approval is for one diff, and a refusal leaves what was pushed.
	r.fail(pushed)
	r.quietCycle(store.Held)
	_, err = c.Refuse(t.Context(), held.ID)
	must(t, err)
	left := r.quietCycle(store.NeedsPerson)[0]
	r.git("fetch", "origin", "caulk/fix")
	if files := r.git("diff", "--name-only", "main", "FETCH_HEAD"); files != "1.go\ngo.mod" || left.Fix.Diff != pushed.Fix.Diff || left.Run != pushed.Run {
		t.Errorf("the branch changes %q, and the change is %+v", files, left)
	}
}

func TestModelsStopAtTheDaysCap(t *testing.T) {
	r := newRig(t, `  caps: {daily_cost: 5}
models: {only: {provider: openai, model: any, url: "http://127.0.0.1:9", price: {input: 1, output: 1}}}
agents: {limits: {run: {cost: 3}}}`)
	for _, name := range []string{"app", "second", "third"} {
		r.push(name, "main", "a v1.0.0")
	}
	var mu sync.Mutex
	var granted []string
	r.after = func(task Task, _ *report.Fix) {
		mu.Lock()
		defer mu.Unlock()
		granted = append(granted, cmp.Or(task.Agents.Model, fmt.Sprint(float64(task.Agents.MaxCost))))
		spent := agent.Record{Role: "repairer", End: agent.Submitted, Spent: agent.Spent{Cost: float64(task.Agents.MaxCost)}}
		if err := cmp.Or(disk.WriteJSON(path.Join(task.Run, "run.json"), run.Manifest{Format: run.Format}), disk.WriteJSON(path.Join(task.Run, "agents/one/agent.json"), spent)); err != nil {
			t.Error(err)
		}
	}
	r.ciRepairer = func(Task, fix.Breakage) fix.CIRepair {
		t.Error("a model was asked past the cap")
		return fix.CIRepair{}
	}
	day := time.Now()
	r.fail(r.cycle(store.Watching, store.Watching, store.Watching)[0])
	r.quietCycle(store.Repairing, store.Watching, store.Watching)
	spent, err := r.controller().Store.Spent(t.Context(), day)
	if got := strings.Join(granted, " "); got != "3 2 "+agent.NoModel || spent != 5 || err != nil {
		t.Errorf("the fixes were granted %s, and %v is spent; %v", got, spent, err)
	}
}
