package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fix"
	"github.com/caulk-project/caulk/internal/fleet/pull"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

// pullFlags ask for a pull request.
type pullFlags struct {
	wanted bool
	base   string
	desk   pull.Desk
	// wasShown means that the run had ended before, so a person has had the chance to read its patch.
	wasShown bool
}

func addPullFlags(cmd *cobra.Command) *pullFlags {
	f := &pullFlags{}
	cmd.Flags().BoolVar(&f.wanted, "pr", false, "push the proven patch to origin, and open a pull request or update caulk's own")
	cmd.Flags().StringVar(&f.base, "base", "", "with --pr, the `branch` that it is for (default: the one checked out, or else the default branch)")
	return f
}

// usualForges need no settings: their own tools' variables hold the token.
var usualForges = []struct{ kind, host, variable string }{
	{"github", "github.com", "GITHUB_TOKEN"}, {"github", "github.com", "GH_TOKEN"}, {"gitlab", "gitlab.com", "GITLAB_TOKEN"},
}

// forgeOf reads the credentials of the one forge that has a repository.
func (a *app) forgeOf(ctx context.Context, name string) (connect.Place, error) {
	forges := maps.Clone(a.settings.Forges)
	maps.DeleteFunc(forges, func(_ string, f config.Forge) bool {
		_, err := connect.Servers{{URL: f.URL}}.Find(name)
		return err != nil
	})
	for _, usual := range usualForges {
		if len(forges) == 0 && strings.HasPrefix(connect.NameOf(name), usual.host+"/") {
			forges = map[string]config.Forge{}
			if os.Getenv(usual.variable) != "" {
				forges[usual.kind] = config.Forge{Kind: usual.kind, URL: "https://" + usual.host, Token: config.Credential{Env: usual.variable}}
			}
		}
	}
	servers, err := connect.Open(ctx, forges)
	if err != nil {
		return connect.Place{}, err
	}
	place, err := servers.Find(name)
	if err != nil {
		return place, fault.Input("--pr: origin, %s, is on none of the forges; add its server under forges in the settings, or set GITHUB_TOKEN or GITLAB_TOKEN for the public ones", name)
	}
	return place, nil
}

// preparePull finds out before the work whether its result could be offered.
func (a *app) preparePull(ctx context.Context, f *pullFlags, checkout git.Checkout, revision git.Revision, isNew bool) error {
	switch {
	case !f.wanted && f.base != "":
		return fault.Input("--base names the branch of a pull request; add --pr")
	case !f.wanted:
		return nil
	case revision.Commit == "":
		return fault.Input("--pr needs a git repository with a commit, and %s is not one; use --apply or the patch file", checkout.Root)
	case revision.Dirty:
		return fault.Input("--pr needs a clean checkout, since the proof must be of what is pushed; commit and push your changes, or stash them")
	}
	place, err := a.forgeOf(ctx, checkout.Name(ctx))
	if err != nil {
		return err
	}
	f.desk = pull.Desk{Place: place, Settings: a.settings.PullRequests, Base: cmp.Or(f.base, checkout.Branch(ctx))}
	return a.patiently(ctx, func() error {
		about, err := place.Read.Repository(ctx, place.Path)
		var head string
		if f.desk.Base = cmp.Or(f.desk.Base, about.DefaultBranch); err == nil {
			head, err = place.Read.Head(ctx, place.Path, f.desk.Base)
		}
		switch {
		case errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrDenied):
			return fault.Input("--pr: the branch %s of %s: %w; check %s, and name a pushed branch with --base", f.desk.Base, place, err, place.Read.Credential)
		case err == nil && isNew && head != revision.Commit:
			return fault.Input("--pr: the checkout is at %.12s, and %s on the forge at %.12s; pull or push first, or name another branch with --base", revision.Commit, f.desk.Base, head)
		}
		return err
	})
}

// patiently waits for a forge's rate limit, and then does the work again.
func (a *app) patiently(ctx context.Context, work func() error) error {
	const mostWaits, longest = 5, 65 * time.Minute
	for waits := 0; ; waits++ {
		err := work()
		limit, isLimit := errors.AsType[forge.RateLimit](err)
		if !isLimit || waits == mostWaits || time.Until(limit.Until) > longest {
			return err
		}
		a.emit().Warnf("%v; waiting", limit)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(limit.Until)):
		}
	}
}

// openPull returns nil if none is wanted, or there is nothing to offer.
func (a *app) openPull(ctx context.Context, f *pullFlags, request fix.Request, result report.Fix) (*pull.Outcome, error) {
	offer, found, err := pull.OfferOf(result, a.settings.PullRequests.DraftIncomplete)
	if !f.wanted || !found && err == nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if offer.ByModel() && a.settings.Fleet.Approval != config.ApproveNone && !f.wasShown {
		return nil, fault.Input("a model wrote part of %s, and CI would run that with its secrets; read it first", result.Patch)
	}
	f.desk.Judge = func(ctx context.Context, edits tree.Edits) (scan.Result, error) {
		library, err := a.library(filepath.Join(result.Run, "advisories"), true)
		if err != nil {
			return scan.Result{}, err
		}
		defer library.Close()
		scanner, files, err := a.openScanner(ctx, filepath.Join(request.Checkout.Root, request.Checkout.Scope), library)
		if err != nil {
			return scan.Result{}, err
		}
		return pull.JudgeBy(scanner, files)(ctx, edits)
	}
	var outcome pull.Outcome
	hasWritten := false
	f.desk.Announce = func(_ context.Context, action, _ string) error {
		hasWritten = hasWritten || action == "open"
		return nil
	}
	err = a.emit().Step("pull request", func() (string, error) {
		err := a.patiently(ctx, func() (err error) {
			outcome, err = f.desk.Propose(ctx, offer, hasWritten)
			return err
		})
		return string(outcome.Result), err
	})
	return &outcome, err
}

// openScanner returns a directory's files, and the scanner that the settings give for them.
func (a *app) openScanner(ctx context.Context, dir string, library *advisory.Library) (scan.Scanner, tree.Tree, error) {
	t, err := a.openTarget(ctx, []string{dir}, &targetFlags{})
	if err != nil {
		return scan.Scanner{}, tree.Tree{}, err
	}
	presets, err := a.presets(ctx, &egressFlags{})
	return a.scanner(t.options, library, presets), t.files, err
}

func showOutcome(t report.Terminal, o pull.Outcome) {
	t.Width = 0
	t.Blank()
	for _, other := range o.Others {
		o.URL += " " + other.URL
	}
	t.Textf(report.Bold, "%s: %s", map[pull.Result]string{
		pull.Opened: "Opened", pull.Updated: "Updated", pull.Unchanged: "Open already, and up to date",
		pull.Declined: "Not opened, since a person has closed one for the same findings", pull.Duplicate: "Not opened, since another has the fix",
		pull.Merged: "Merged already", pull.TakenOver: "Left as it is, since a person has committed to it",
	}[o.Result], o.URL)
	if o.Warning != "" {
		t.Textf(report.Yellow, "%s", o.Warning)
	}
}
