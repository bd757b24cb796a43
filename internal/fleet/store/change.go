package store

import (
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
)

// State is how far a change has come. docs/fleet.md explains each.
type State string

// The states before a pull request, or before its next commit.
const (
	Queued State = "queued"
	Fixing State = "fixing"
	Held   State = "held"
	Ready  State = "ready"
)

// The states of an open pull request.
const (
	Watching    State = "watching"
	Repairing   State = "repairing"
	Green       State = "green"
	RedOnBase   State = "red-on-base"
	NoChecks    State = "no-checks"
	TimedOut    State = "ci-timed-out"
	NeedsPerson State = "needs-person"
)

// The states with no open pull request.
const (
	Unfixed   State = "unfixed"
	Duplicate State = "duplicate"
	Refused   State = "refused"
	Closed    State = "closed"
	Obsolete  State = "obsolete"
	Merged    State = "merged"
	Shipped   State = "shipped"
)

// States names them all, in the order of a change's life.
func States() (names []string) {
	for _, s := range []State{Queued, Fixing, Held, Ready, Watching, Repairing, Green, RedOnBase, NoChecks, TimedOut, NeedsPerson, Merged, Shipped, Unfixed, Duplicate, Refused, Closed, Obsolete} {
		names = append(names, string(s))
	}
	return names
}

// The groups of states in which a change needs a person.
const (
	Waiting = "waiting"
	Stuck   = "stuck"
)

// StatesNamed returns the state of that name, or those of the group.
func StatesNamed(name string) []State {
	switch name {
	case "":
		return nil
	case Waiting:
		return []State{Held, Green, NoChecks}
	case Stuck:
		return []State{NeedsPerson, RedOnBase, TimedOut, Unfixed}
	}
	return []State{State(name)}
}

// In reports whether s is one of states.
func (s State) In(states ...State) bool { return slices.Contains(states, s) }

// Change is the work on one repository's findings, from the queue to a clean image.
type Change struct {
	ID         int64  `json:"id"`
	Repository string `json:"repository"`
	State      State  `json:"state"`
	Urgency    int64  `json:"urgency"`
	// Revision counts the saves, so that one from an old copy is refused.
	Revision int64 `json:"-"`
	Progress
}

// Progress is the rest of a change.
type Progress struct {
	Created time.Time `json:"created"`
	// Since is when it got its state, for the Reason given.
	Since  time.Time `json:"since"`
	Reason string    `json:"reason,omitempty"`
	// Wanted stands for the findings that it was last queued for.
	Wanted string `json:"wanted"`
	// Attempt counts its fix runs, and Misses those in a row that came to nothing. Unlucky means that the last was not the repository's fault.
	Attempt int  `json:"attempt"`
	Misses  int  `json:"misses,omitempty"`
	Unlucky bool `json:"unlucky,omitempty"`
	// Tried is when the last ended, on the commit TriedOn.
	Tried   time.Time `json:"tried,omitzero"`
	TriedOn string    `json:"tried_on,omitempty"`
	// Run is the artifact of the last run.
	Run  string `json:"run,omitempty"`
	Fix  *Fix   `json:"fix,omitempty"`
	Pull *Pull  `json:"pull,omitempty"`
	// Others are the pull requests that have the fix already.
	Others []string `json:"others,omitempty"`
	CI     CI       `json:"ci,omitzero"`
	// Handover is why a person is needed, until the pull request says so.
	Handover string `json:"handover,omitempty"`
	// Told stands for the last notice about it.
	Told string `json:"told,omitempty"`
}

// Fix sums up an offer.
type Fix struct {
	// Offer is its artifact, Run that of the run that proved it, and Diff its diff's digest.
	Run   string `json:"run"`
	Offer string `json:"offer"`
	Diff  string `json:"diff"`
	Title string `json:"title"`
	// Clears holds a package and an ID for each finding.
	Clears  [][2]string `json:"clears"`
	ByModel bool        `json:"by_model,omitempty"`
	Draft   bool        `json:"draft,omitempty"`
	// Approved is the digest of the last diff that a person has let through.
	Approved string `json:"approved,omitempty"`
	// Base is the commit that it is proven on. Its files are unchanged up to the commit Fits.
	Base string `json:"base"`
	Fits string `json:"fits"`
	// Touched stands for the files that it changes, as Base has them.
	Touched string `json:"touched"`
}

// Pull is a change's pull request.
type Pull struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Branch string `json:"branch"`
	// Head is the commit that CI is watched on, since Pushed.
	Head   string    `json:"head"`
	Pushed time.Time `json:"pushed"`
	Opened time.Time `json:"opened"`
	Ended  time.Time `json:"ended,omitzero"`
	// Fix, Run and Wanted are the change's as they were last pushed.
	Fix    *Fix   `json:"fix"`
	Run    string `json:"run"`
	Wanted string `json:"wanted"`
	// TakenOver means that a person has committed to it, or given it another base. caulk then only watches.
	TakenOver bool `json:"taken_over,omitempty"`
	// Images are the digests of the repository's images while it was open.
	Images map[string]string `json:"images,omitempty"`
}

// CI is what has been done about a pull request's checks.
type CI struct {
	// Retries counts by a check's name, and Retried lists the runs of checks that were asked to go again.
	Retries map[string]int `json:"retries,omitempty"`
	Retried []string       `json:"retried,omitempty"`
	Rounds  int            `json:"rounds,omitempty"`
	// Failed are the checks that a repair is for. Flaky means that they are to run again instead.
	Failed []forge.Check `json:"failed,omitempty"`
	Flaky  bool          `json:"flaky,omitempty"`
	// Judged stands for the checks that the state was decided on.
	Judged string `json:"judged,omitempty"`
	// Mended holds, by a check's name, what a repair has changed for it.
	Mended map[string]string `json:"mended,omitempty"`
	// Story has a line for each retry and repair.
	Story []string `json:"story,omitempty"`
}

// IsOpen reports whether the change has an open pull request.
func (c Change) IsOpen() bool { return c.Pull != nil && c.Pull.Ended.IsZero() }

// DropUnpushed makes the change's fix that of its pull request again.
func (c *Change) DropUnpushed() {
	if c.Fix.Offer != c.Pull.Fix.Offer {
		c.Fix, c.Run, c.CI.Mended = c.Pull.Fix, c.Pull.Run, nil
	}
}

// Become sets the state.
func (c *Change) Become(state State, reason string) {
	if c.State != state {
		c.Since = time.Now().UTC()
	}
	c.State, c.Reason = state, reason
}
