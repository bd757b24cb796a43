// Package conformance checks the sandbox guarantees against a driver. It serves
// both the tests and `caulk doctor --deep`, and connects only to servers of its own.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/caulk-project/caulk/internal/sandbox"
)

// Check tries one guarantee, or a part of one.
type Check struct {
	// Name is the guarantee's number and a word, as docs/security.md lists it.
	Name string
	// Claim is what holds if it passes.
	Claim string
	run   func(*lab)
}

// Checks lists all.
func Checks() []Check {
	return []Check{
		{"01-no-network", "without a policy, a live proxy or an engine there is no network", noPolicyMeansNoNetwork},
		{"01-containers", "a container in a virtual machine gets the sandbox's policy, and no more", containersGetTheSamePolicy},
		{"02-spelling", "no spelling of a name or address changes a verdict", spellingNeverChangesAVerdict},
		{"02-server-name", "a TLS server name must be the allowed name", serverNameMustMatch},
		{"03-one-lookup", "the address that was checked is the one dialled", checkedAddressIsDialled},
		{"03-upstream", "an upstream proxy gets its login, and the log says that it resolves", upstreamProxyDecidesByName},
		{"04-no-lookup", "a denied name is never looked up", deniedNameIsNeverLookedUp},
		{"05-closed-ranges", "closed ranges stay closed, a deny beats an allow, one port opens no other", closedRangesStayClosed},
		{"05-requests", "rules by method and path hold, with and without TLS", requestRulesHold},
		{"06-refusal", "a refusal says that it is policy, and names the setting", refusalNamesTheSetting},
		{"07-nothing-in", "no variable, home directory, .env, socket or terminal gets in", nothingOfTheHostGetsIn},
		{"07-dies-with-caulk", "the sandbox dies with caulk, also on SIGKILL, and leaves nothing", diesWithCaulk},
		{"07-many-users", "the root of an image build is confined too", manyUsersAreConfined},
		{"08-nothing-out", "the host follows no symlink, and takes back no .git, device or set-id file", hostTrustsNoFile},
		{"08-snapshots", "what one sandbox writes, no other sees", snapshotsKeepSandboxesApart},
		{"09-protected", "protected paths are judged on the resulting tree", protectedPathsAreJudgedOnTheTree},
		{"10-relay", "a relayed registry's credential goes nowhere else", relayKeepsItsCredential},
		{"10-registry", "a private registry's credential goes nowhere else", registryKeepsItsCredential},
		{"11-memory", "memory is bounded, and the limit is named", memoryIsBounded},
		{"11-processes", "processes are bounded, and the limit is named", processesAreBounded},
		{"11-disk", "disk is bounded, deleted files too, and the limit is named", diskIsBounded},
		{"11-output", "output is bounded, and the limit is named", outputIsBounded},
		{"11-time", "time is bounded, and the limit is named", timeIsBounded},
		{"11-daemon", "a daemon neither holds up its command nor dies with it", daemonOutlivesItsCommand},
		{"12-text", "outside text stays text", textStaysText},
	}
}

// Run makes the check with sandboxes like the manager's, in a directory of their own.
// It returns why the check does not apply, if so.
func (c Check) Run(ctx context.Context, manager *sandbox.Manager, level sandbox.Level) (skipped string, _ error) {
	scratch, discard, err := manager.Scratch(ctx)
	if err != nil {
		return "", err
	}
	l := &lab{ctx: ctx, level: level, manager: scratch, addresses: func(string) []string { return []string{publicAddress} }}
	l.server = l.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reached) }))
	var check sync.WaitGroup
	check.Go(func() { c.run(l) }) // it may end its goroutine
	check.Wait()
	for _, undo := range slices.Backward(l.cleanups) {
		undo()
	}
	return l.skipped, errors.Join(append(l.problems, discard())...)
}
