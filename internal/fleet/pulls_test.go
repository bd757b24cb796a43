package fleet

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fleet/fleettest"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
)

func TestAClosedPullRequestStaysClosedUntilTheFindingsChange(t *testing.T) {
	r := newRig(t, "pull_requests: {labels: security, reviewers: nobody-at-all, branch: bots/security}")
	r.push("app", "main", "a v1.0.0", "b v1.0.0")
	opened := r.cycle(store.Watching)[0]
	if r.count("~/app/pulls/1", `"name":"security"`) != 1 || opened.Pull.Branch != "bots/security" {
		t.Errorf("the settings were not followed: %+v", opened.Pull)
	}
	r.quietCycle(store.Watching)
	r.api(http.MethodPatch, "~/app/pulls/1", `{"state": "closed"}`)
	r.quietCycle(store.Closed)

	// The forge remembers, if the database does not.
	must(t, os.RemoveAll(filepath.Join(r.dir, "fleet")))
	r.quietCycle(store.Closed)

	r.advise("GO-B", "example.com/b", "LOW")
	if second := r.cycle(store.Closed, store.Watching)[1]; len(second.Fix.Clears) != 2 || r.pulls() != 2 {
		t.Errorf("want a second pull request for both findings, got %+v", second.Fix)
	}
}

func TestAPersonsCommitIsNeverOverwritten(t *testing.T) {
	r := newRig(t, "  redo_after: 0s")
	r.push("app", "main", "a v1.0.0", "b v1.0.0")
	r.cycle(store.Watching)
	r.git("fetch", "origin", "caulk/fix")
	r.git("checkout", "FETCH_HEAD")
	r.write("app/notes", "mine")
	r.git("add", "notes")
	r.git("commit", "--amend", "--no-edit") // it keeps caulk's name and trailers
	r.git("push", "--force", "origin", "HEAD:caulk/fix")
	theirs := r.git("rev-parse", "HEAD")
	r.await("~/app/pulls/1", theirs)
	r.git("checkout", "main")
	r.push("app", "main")
	r.advise("GO-B", "example.com/b", "LOW")
	if change := r.quietCycle(store.Watching)[0]; !change.Pull.TakenOver {
		t.Errorf("the person was not noticed: %+v", change.Pull)
	}
	r.api(http.MethodPatch, "~/app/pulls/1", `{"state": "closed"}`)
	if next := r.cycle(store.Closed, store.Watching)[1]; next.Pull.Branch != "caulk/fix-2" || !strings.HasPrefix(r.git("ls-remote", "origin", "caulk/fix"), theirs) {
		t.Errorf("their branch was used again: %+v", next.Pull)
	}
}

func TestAMovedBaseIsFixedAgainAlsoWhereForceIsForbidden(t *testing.T) {
	r := newRig(t, "")
	r.write("app/.gitattributes", "*.bin filter=lfs -text\ngo.mod eol=crlf\n")
	r.write("app/large.bin", "version https://example.com/spec/v1\noid sha256:0\nsize 1\n")
	r.push("app", "main", "a v1.0.0")
	r.git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",sub")
	must(t, os.Mkdir(filepath.Join(r.dir, "app", "sub"), 0o700))
	r.push("app", "main")
	r.cycle(store.Watching)

	r.write("app/README", "unrelated")
	r.push("app", "main")
	r.quietCycle(store.Watching)

	for i, wantParents := range []int{1, 2} {
		r.push("app", "main", "a v1.0.0", fmt.Sprintf("c v1.%d.0", i))
		r.cycle(store.Watching)
		r.git("fetch", "origin", "caulk/fix")
		parents, changed := strings.Fields(r.git("log", "-1", "--format=%P", "FETCH_HEAD")), r.git("diff", "--numstat", "main", "FETCH_HEAD")
		if len(parents) != wantParents || parents[len(parents)-1] != r.git("rev-parse", "main") || changed != "1\t1\tgo.mod" || r.pulls() != 1 {
			t.Fatalf("round %d: the parents are %v, and it changes %q", i, parents, changed)
		}
		if i == 0 {
			r.api(http.MethodPost, "~/app/branch_protections", `{"rule_name": "caulk/*", "enable_push": true}`)
		}
	}

	r.push("app", "main", "a v1.0.1")
	r.cycle(store.Obsolete)
	if r.count("~/app/pulls/1", `"state":"closed"`) != 1 {
		t.Error("a pull request that nothing needs is still open")
	}
	r.push("app", "main", "a v1.0.0")
	r.cycle(store.Obsolete, store.Watching)
}

func TestAnotherBotsFixIsLinkedIfItsFilesHaveIt(t *testing.T) {
	r := newRig(t, "")
	r.push("app", "main", "a v1.0.0")
	for _, version := range []string{"v0.9.0", "v1.2.0"} {
		r.push("app", "bot/"+version, "a "+version)
		r.api(http.MethodPost, "~/app/pulls", `{"head": "bot/`+version+`", "base": "main", "title": "Bump example.com/a to v1.0.1"}`)
	}
	if change := r.quietCycle(store.Duplicate)[0]; len(change.Others) != 1 || !strings.HasSuffix(change.Others[0], "/pulls/2") {
		t.Errorf("it links %v", change.Others)
	}
	r.api(http.MethodPatch, "~/app/pulls/2", `{"state": "closed"}`)
	r.cycle(store.Watching)
}

func TestCommitsAreSigned(t *testing.T) {
	r := newRig(t, "pull_requests: {sign: {key: key}, author: {name: Fixer, email: fixer@example.com}}")
	must(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(r.dir, "key")).Run())
	public, err := os.ReadFile(filepath.Join(r.dir, "key.pub"))
	must(t, err)
	r.write("signers", "fixer@example.com "+string(public))
	r.push("app", "main", "a v1.0.0")
	r.cycle(store.Watching)
	r.git("fetch", "origin", "caulk/fix")
	r.git("-c", "gpg.ssh.allowedSignersFile=../signers", "verify-commit", "FETCH_HEAD")
}

func TestEachOutcomeOfCIIsSaidOnce(t *testing.T) {
	r := newRig(t, "  ci: {start: 1ms, retries: 1}")
	r.push("app", "main", "a v1.0.0")
	change := r.cycle(store.Watching)[0]
	r.quietCycle(store.NoChecks)

	r.status(change.Fix.Base, "old", "failure", "")
	r.status(change.Pull.Head, "old", "failure", "")
	r.cycle(store.RedOnBase)
	r.quietCycle(store.RedOnBase)

	const trouble = "no space left on device"
	r.status(change.Pull.Head, "test", "failure", trouble)
	retried := r.cycle(store.Watching)[0]
	r.await("~/app/pulls/1", retried.Pull.Head)
	r.status(retried.Pull.Head, "test", "failure", trouble)
	if given := r.cycle(store.NeedsPerson)[0]; retried.Pull.Head == change.Pull.Head || !strings.Contains(given.Reason, "not in the change") {
		t.Errorf("want one retry, and then a person: %+v", given)
	}

	r.status(retried.Pull.Head, "test", "success", "")
	r.cycle(store.Green)
	r.quietCycle(store.Green)
	if comments := r.count("~/app/issues/1/comments", `"body"`); comments != 2 || r.notices("green") != 1 || r.notices("red-on-base") != 1 {
		t.Errorf("%d comments, and %d notices of green", comments, r.notices("green"))
	}
	must(t, fleettest.Merge(t.Context(), r.gitea, r.owner+"/app", 1))
	r.await("~/app/branches/main", "Upgrade")
	r.quietCycle(store.Shipped)
}

func TestWithoutAModelAFailureGoesToAPerson(t *testing.T) {
	r := newRig(t, "")
	r.push("app", "main", "a v1.0.0")
	r.status(r.cycle(store.Watching)[0].Pull.Head, "@everyone", "failure", "app.go:3: undefined: a.Old ``` @builder")
	r.cycle(store.NeedsPerson)
	r.quietCycle(store.NeedsPerson)
	if comments := r.api(http.MethodGet, "~/app/issues/1/comments", ""); !strings.Contains(comments, "no model is set up") || !strings.Contains(comments, "````") || strings.Contains(comments, "@everyone") {
		t.Errorf("the comment lacks the diagnosis, or lets CI's words act: %s", comments)
	}
}

func TestWhatWasNeverPushedDoesNotCountAsThePullRequests(t *testing.T) {
	r := newRig(t, "")
	r.push("app", "main", "a v1.0.0", "b v1.0.0", "c v1.0.0")
	r.cycle(store.Watching)
	r.addSettings("  approval: all")
	r.advise("GO-B", "example.com/b", "LOW")
	r.quietCycle(store.Held)
	if refused, err := r.controller().Refuse(t.Context(), 1); err != nil || len(refused.Fix.Clears) != 1 {
		t.Fatalf("the refused fix is still the change's: %+v, %v", refused.Fix, err)
	}
	r.api(http.MethodPatch, "~/app/pulls/1", `{"state": "closed"}`)
	r.quietCycle(store.Closed, store.Held)
}

func TestARedoThatFailsIsNotRepeatedOnEveryCommit(t *testing.T) {
	r := newRig(t, "")
	r.push("app", "main", "a v1.0.0")
	r.cycle(store.Watching)
	var runs atomic.Int32
	r.before = func(context.Context, Task) error { runs.Add(1); return fault.Input("it does not build") }
	for i := range 2 {
		r.push("app", "main", "a v1.0.0", fmt.Sprintf("c v1.%d.0", i))
		r.cycle(store.NeedsPerson)
	}
	if runs.Load() != 1 {
		t.Errorf("%d runs", runs.Load())
	}
}

func TestAnIncompleteProofBecomesADraftOnlyIfAsked(t *testing.T) {
	r := newRig(t, "")
	r.push("app", "main", "a v1.0.0")
	r.after = func(_ Task, result *report.Fix) {
		result.Unfixed = []finding.Explained{{Finding: result.Fixed[0], Reason: "its tests need a database"}}
		result.Fixed, result.Patch, result.Candidate, result.Proof.Verdict = nil, "", result.Patch, proof.Incomplete
	}
	r.quietCycle(store.Unfixed)
	again := func(want string, drafts, labels int) {
		t.Helper()
		_, err := r.controller().Retry(t.Context(), 1)
		must(t, err)
		r.cycle(store.Watching)
		if r.count("~/app/pulls/1", want) != 1 || r.count("~/app/pulls/1", `"draft":true`) != drafts || r.count("~/app/pulls/1", `"name":"unproven"`) != labels {
			t.Fatalf("want %q, got %s", want, r.api(http.MethodGet, "~/app/pulls/1", ""))
		}
	}
	r.addSettings("pull_requests: {draft_incomplete: true}")
	again("This change is not proven", 1, 1)
	r.after = nil
	again("Proof: proven", 0, 0)
}

func TestSubmodulesAreCheckedOutOnlyFromTheFleetsOwnRepositories(t *testing.T) {
	r := newRig(t, "  submodules: true\n  exclude: $OWNER/private")
	r.push("app", "main", "a v1.0.0")
	var listed string
	for _, name := range []string{"lib", "private"} {
		r.push(name, "main", "a v1.0.1")
		r.git("update-index", "--add", "--cacheinfo", "160000,"+r.git("-C", "../"+name, "rev-parse", "HEAD")+","+name)
		must(t, os.Mkdir(filepath.Join(r.dir, "app", name), 0o700))
		listed += fmt.Sprintf("[submodule %q]\n\tpath = %[1]s\n\turl = ../%[1]s.git\n", name)
	}
	r.write("app/.gitmodules", listed)
	r.push("app", "main")
	var seen []string
	r.before = func(_ context.Context, task Task) (err error) {
		seen, err = fs.Glob(os.DirFS(task.Source), "*/go.mod")
		return err
	}
	r.cycle(store.Watching)
	r.git("fetch", "origin", "caulk/fix")
	if changed := r.git("diff", "--name-only", "main", "FETCH_HEAD"); changed != "go.mod" || !slices.Equal(seen, []string{"lib/go.mod"}) {
		t.Errorf("the fix saw %v, and changed %q", seen, changed)
	}
}
