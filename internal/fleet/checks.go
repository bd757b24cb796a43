package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// verdict is what a commit's checks say so far.
type verdict struct {
	// state is Watching while they have not decided, and Repairing if some have failed by the change's fault.
	state  store.State
	reason string
	failed []forge.Check
}

func isRed(c forge.Check) bool { return c.State == forge.Failed || c.State == forge.Broken }

func namesOf(checks []forge.Check) string {
	names := make([]string, len(checks))
	for i, c := range checks {
		names[i] = text.Shorten(c.Name, 80)
	}
	return text.List(names, 5)
}

func those(checks []forge.Check, keep func(forge.Check) bool) []forge.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c forge.Check) bool { return !keep(c) })
}

// areTwins overlooks the event, which Gitea puts after a job's name.
func areTwins(a, b forge.Check) bool {
	bare := func(c forge.Check) string {
		return strings.TrimSuffix(strings.TrimSuffix(c.Name, "(push)"), "(pull_request)")
	}
	return bare(a) == bare(b)
}

// judgeChecks takes the checks of a pull request, some time after its push, and those of its base.
func judgeChecks(own, base []forge.Check, retried []string, waited time.Duration, patience config.CI) verdict {
	onBase := func(c forge.Check, state forge.CheckState) bool {
		return slices.ContainsFunc(base, func(other forge.Check) bool { return areTwins(c, other) && other.State == state })
	}
	mayStart, mayEnd := waited < time.Duration(patience.Start), waited < time.Duration(patience.Timeout)
	pending := those(own, func(c forge.Check) bool {
		return c.State != forge.Passed && c.State != forge.Skipped && (!isRed(c) || slices.Contains(retried, c.ID))
	})
	red := those(own, isRed)
	failed := those(red, func(c forge.Check) bool { return !onBase(c, forge.Failed) })
	// A quick check may pass before a slow one has appeared.
	isIncomplete := slices.ContainsFunc(base, func(c forge.Check) bool {
		return !slices.ContainsFunc(own, func(other forge.Check) bool { return areTwins(c, other) })
	})
	switch {
	case len(pending) > 0 && !mayEnd:
		return verdict{state: store.TimedOut, reason: fmt.Sprintf("%s did not end within %s", namesOf(pending), patience.Timeout)}
	case len(pending) > 0, mayEnd && slices.ContainsFunc(failed, func(c forge.Check) bool { return onBase(c, forge.Pending) }):
		return verdict{state: store.Watching}
	case len(failed) > 0:
		return verdict{state: store.Repairing, failed: failed}
	case isIncomplete && mayStart:
		return verdict{state: store.Watching}
	case len(red) > 0:
		return verdict{state: store.RedOnBase, reason: namesOf(red) + " failed on the base branch too, so this change is not the cause"}
	case slices.ContainsFunc(own, func(c forge.Check) bool { return c.State == forge.Passed }):
		return verdict{state: store.Green}
	case mayStart:
		return verdict{state: store.Watching}
	}
	return verdict{state: store.NoChecks, reason: fmt.Sprintf("no check ran within %s, so only caulk's proof speaks for it", patience.Start)}
}

var infrastructure = text.Pattern(`(?i)no space left on device|temporary failure (in name resolution|resolving)|could not resolve host|tls handshake timeout|` +
	`connection reset by peer|\b(ECONNRESET|ETIMEDOUT|EAI_AGAIN)\b|toomanyrequests|429 too many requests|50[234] (bad gateway|service (temporarily )?unavailable|gateway time-?out)|` +
	`runner has received a shutdown signal|lost communication with the server|job failed \(system failure\)|cannot connect to the docker daemon|` +
	`exceeded the maximum execution time|execution took longer than|dial tcp \S+ i/o timeout`)

// infrastructureIn returns the line that blames a check's failure on the machinery, or "". Only
// the log's end counts, since a build that got over such trouble has failed for another reason.
func infrastructureIn(check forge.Check, log string) string {
	const lastLines = 30
	if check.State == forge.Broken {
		return cmp.Or(text.Shorten(text.Line(check.Summary), 200), "the forge says that it could not run")
	}
	lines := strings.Split(strings.TrimSpace(log), "\n")
	// GitHub's runner tidies up at length after the step that failed.
	if end := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "##[error]") }); end >= 0 {
		lines = lines[:end+1]
	}
	for _, line := range append(lines[max(len(lines)-lastLines, 0):], check.Summary) {
		if infrastructure().MatchString(line) {
			return text.Shorten(secret.Redact(text.Line(text.WithoutColour(line))), 200)
		}
	}
	return ""
}
