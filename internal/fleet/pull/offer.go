package pull

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/secret"
)

// UnprovenLabel marks a draft.
const UnprovenLabel = "unproven"

// Offer is a change that may become a pull request. Its base is Revision.Commit.
type Offer struct {
	// Format is run.Format, once it is stored.
	Format int `json:"format"`
	report.Fix
	Diff []byte `json:"diff"`
	// Amendment is the message of a commit that adds to an earlier offer.
	Amendment string `json:"amendment,omitempty"`
}

// OfferOf returns what a run has to offer, or false. With drafts, that may be a change whose proof is incomplete.
func OfferOf(result report.Fix, drafts bool) (Offer, bool, error) {
	o, file := Offer{Fix: result}, result.Patch
	if file == "" && drafts && result.Proof.Verdict == proof.Incomplete {
		o.Fix, file = result.AsDraft(), result.Candidate
	}
	if file == "" || len(o.Fixed) == 0 {
		return Offer{}, false, nil
	}
	var err error
	o.Diff, err = os.ReadFile(file)
	return o, err == nil, err
}

// IsDraft reports whether CI must judge what the proof could not.
func (o Offer) IsDraft() bool { return o.Proof.Verdict != proof.Proven }

// vet is the last check before a push, since an offer may have been stored meanwhile.
func (o Offer) vet(settings config.PullRequests) error {
	isVetted := slices.ContainsFunc(o.Proof.Steps, func(s proof.Step) bool { return s.Name == proof.Vet && s.Status == proof.Passed })
	switch {
	case proof.DigestOf(o.Diff) != o.Proof.Inputs.Diff:
		return fault.Input("the change is not the one that its proof names; fix the repository again")
	case !isVetted || o.IsDraft() && (!settings.DraftIncomplete || o.Proof.Verdict != proof.Incomplete):
		return fault.Input("the change is not proven, and is not pushed")
	}
	return nil
}

// Fingerprint is the same for the same vulnerabilities in the same packages.
func Fingerprint(findings []finding.Finding) string {
	names := make([]string, len(findings))
	for i, f := range findings {
		names[i] = f.Package + " " + f.ID
	}
	slices.Sort(names)
	return short(strings.Join(slices.Compact(names), "\n"))
}

func short(content string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(content))) }

// A description begins with a mark, which is all that caulk has to remember about a pull request.
const markStart = "<!-- caulk:1 "

func (o Offer) findingsMark() string { return markStart + "findings=" + Fingerprint(o.Fixed) + " " }

func (o Offer) mark() string {
	return o.findingsMark() + "change=" + short(fmt.Sprint(o.Revision.Commit, o.Proof.Inputs.Diff, o.IsDraft(), len(o.Unfixed))) + " -->"
}

func (o Offer) content(settings config.PullRequests) forge.Content {
	const cut = "\n\n(The rest is in the run's `summary.md`.)\n"
	body := o.mark() + "\n" + secret.Redact(o.PullRequest())
	if len(body) > forge.MaxBody {
		body = body[:strings.LastIndex(body[:forge.MaxBody-len(cut)], "\n")] + cut
	}
	return forge.Content{Title: titled(settings, o.Title()), Body: body, Draft: o.IsDraft()}
}

func titled(settings config.PullRequests, title string) string {
	return strings.Replace(settings.Title, config.TitleSlot, title, 1)
}
